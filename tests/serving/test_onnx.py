"""An ONNX export, run by the lines of its own model card."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from samples import annotations, save_encoder
from tokenizers import Tokenizer

import perspray
from perspray.api.export import export
from perspray.ensembles.rules import RULES
from perspray.runs.corpus import corpus_of_run
from perspray.runs.sheets import read_csv
from perspray.serving.texts import as_inputs, texts_in
from perspray.training.tokens import tokenize

TEXTS = [(text, "") for text in ["", "zebra " * 200, *annotations(60)["text"].unique()]]


def outputs(variables):
    session = variables["session"]
    return {each.name: session.run([each.name], variables["inputs"])[0] for each in session.get_outputs()}


def assert_answers_as_the_model(variables, model, texts):
    got, table = outputs(variables), model.predict_table(texts)
    assert [model.classes[index] for index in got["label"]] == table["label"].tolist()
    np.testing.assert_allclose(got["probabilities"], table[[f"p_{name}" for name in model.classes]], atol=1e-5)
    np.testing.assert_allclose(got["disagreement"], table["disagreement"], atol=1e-5)
    assert json.loads(variables["session"].get_modelmeta().custom_metadata_map["perspectives"]) == model.perspectives
    positive = model.definition.positive
    columns = [f"p_{model.classes[positive]}[{name}]" for name in model.perspectives]
    np.testing.assert_allclose(got["perspectives"][:, :, positive], table[columns], atol=1e-5)


@pytest.mark.parametrize("name", ["pairs_run", "ratings_run", "selected_run"])
def test_with_only_onnxruntime_and_tokenizers_it_gives_predictions_csv(
    name, request, run_card, run_card_alone, tmp_path
):
    run = request.getfixturevalue(name)
    export(run, "onnx", tmp_path, quiet=True)
    model, texts = perspray.load(run), texts_in(corpus_of_run(run), "validation", "test", "unlabelled")
    columns = [f"p_{name}" for name in model.classes]
    expected = read_csv(run / "predictions.csv", columns).query("split != 'other'")
    labels, probabilities = run_card_alone(tmp_path, texts)
    np.testing.assert_allclose(probabilities, expected[columns], atol=1e-4)
    assert labels == expected["label"].tolist() and len(set(labels)) > 1
    assert_answers_as_the_model(run_card(tmp_path, texts + TEXTS), model, texts + TEXTS)


def test_two_encoders_have_a_tokenizer_each_and_a_shared_trunk_is_written_once(selected_run, tmp_path):
    import onnx

    winner = json.loads((selected_run / "summary.json").read_text())["winner"]
    assert (winner["rule"], len(winner["encoder"]), winner["fine_tunes"]) == ("selected", 2, 4)
    assert export(selected_run, "onnx", tmp_path, quiet=True).files[2:] == ["tokenizer.json", "tokenizer_2.json"]
    graph = onnx.load(tmp_path / "model.onnx").graph
    names = "input_ids", "attention_mask", "token_type_ids", "input_ids_2", "attention_mask_2"
    assert tuple(each.name for each in graph.input) == names
    # The two tokenizers cut a text into different numbers of tokens.
    axes = [each.type.tensor_type.shape.dim[1].dim_param for each in graph.input]
    assert axes == ["tokens"] * 3 + ["tokens_2"] * 2
    # Two trunks of one layer, and four fine-tunes of one.
    assert sum(node.op_type == "Gelu" for node in graph.node) == 6


@pytest.mark.parametrize("stored", ["run", "run/model"])
def test_a_model_of_format_1_gives_the_releases_predictions(release, run_card, tmp_path, stored):
    export(release / stored, "onnx", tmp_path / "out", quiet=True)
    expected = pd.read_csv(release / "predicted.csv")
    got = outputs(run_card(tmp_path / "out", [(text, "") for text in expected["text"]]))
    np.testing.assert_allclose(got["probabilities"], expected[["p_fine", "p_rude"]], atol=1e-4)
    np.testing.assert_allclose(got["perspectives"][:, :, 1], expected.filter(like="["), atol=1e-4)


@pytest.mark.parametrize("rule", RULES)
def test_the_papers_rules_vote_as_they_do_in_the_model(release, changed_model, run_card, tmp_path, rule):
    model = changed_model(release / "run", rule=rule, weights=[], threshold=None)
    export(model, "onnx", tmp_path / "out", quiet=True)
    assert_answers_as_the_model(run_card(tmp_path / "out", TEXTS), perspray.load(model), TEXTS)


def test_the_label_follows_the_threshold_that_the_model_has_now(release, changed_model, run_card, tmp_path):
    model = changed_model(release / "run", threshold=0.125)
    export(model, "onnx", tmp_path / "out", quiet=True)
    got = run_card(tmp_path / "out", TEXTS)
    np.testing.assert_array_equal(got["label"], got["probabilities"][:, 1] >= 0.125)
    assert got["label"].sum() > perspray.load(release / "run").predict(TEXTS).count("rude")
    assert got["session"].get_modelmeta().custom_metadata_map["threshold"] == "0.125"
    assert "**0.125**" in (tmp_path / "out/README.md").read_text()


@pytest.mark.parametrize(("kind", "pooling"), [("distilbert", "first"), ("mpnet", "mean")])
def test_other_encoders_export_in_both_precisions(small_sweep, run_card, tmp_path, kind, pooling):
    """MPNet is not of the BERT family, so PyTorch's own exporter writes it."""
    encoder = save_encoder(tmp_path / "encoder", kind, num_hidden_layers=1)
    run = small_sweep(annotations(200), encoders=[str(encoder)], groupings="everyone", training__pooling=pooling)
    export(run, "onnx", tmp_path / "fp32", quiet=True)
    assert_answers_as_the_model(run_card(tmp_path / "fp32", TEXTS), perspray.load(run), TEXTS)
    assert b"site-packages" not in (tmp_path / "fp32/model.onnx").read_bytes()
    assert 0 < export(run, "onnx", tmp_path / "int8", True, quiet=True).moved["mean"]["probabilities"] < 0.01


@pytest.mark.parametrize("name", ["pairs_run", "selected_run"])
def test_int8_stays_close_and_a_texts_answer_does_not_depend_on_its_batch(name, request, run_card, tmp_path):
    import onnx

    run = request.getfixturevalue(name)
    result = export(run, "onnx", tmp_path, int8=True, quiet=True)
    texts = texts_in(corpus_of_run(run), "validation")
    together = run_card(tmp_path, texts)["probabilities"]
    gaps = np.abs(together - perspray.load(run).predict_proba(texts))
    assert 1e-5 < gaps.mean() < 0.01
    assert result.moved.loc["probabilities"].tolist() == pytest.approx([gaps.mean(), gaps.max()], abs=1e-4)
    np.testing.assert_allclose(run_card(tmp_path, texts[:1])["probabilities"], together[:1], atol=1e-4)
    assert onnx.TensorProto.INT8 in {each.data_type for each in onnx.load(tmp_path / "model.onnx").graph.initializer}


def test_weights_that_one_file_cannot_hold_go_beside_it(release, run_card, tmp_path, monkeypatch):
    monkeypatch.setattr("perspray.serving.graph._MOST_BYTES_IN_ONE_FILE", 1000)
    assert "model.onnx.data" in export(release / "run", "onnx", tmp_path / "out", quiet=True).files
    assert_answers_as_the_model(run_card(tmp_path / "out", TEXTS), perspray.load(release / "run"), TEXTS)


@pytest.fixture(scope="module")
def tokenizers(pairs_run, tmp_path_factory):
    """The export's, and the model's."""
    folder = export(pairs_run, "onnx", tmp_path_factory.mktemp("export"), quiet=True).folder
    return [Tokenizer.from_file(str(each / "tokenizer.json")) for each in (folder, pairs_run / "model/fine-tune-1")]


WORDS = st.sampled_from(["the ", "pizza ", "fool", "[SEP]", "[PAD]", " ", "\r\n", "\x1c", "é😀", "you " * 45])
TEXT = st.lists(WORDS, max_size=12).map("".join)


@given(TEXT, TEXT)
@example("the " * 70, "you " * 70)
@example("the " * 5000, "you " * 90)
@example("x" * 12_799 + " the pizza", " ")
def test_the_tokenizer_file_gives_the_models_own_tokens(tokenizers, first, second):
    exported, own = tokenizers
    encoding = exported.encode_batch(as_inputs([(first, second)]))[0]
    expected = tokenize(own, *([each.strip().replace("\r\n", "\n")] for each in (first, second)), 128)
    assert (encoding.ids, encoding.type_ids) == (expected.ids.tolist(), expected.types.tolist())
