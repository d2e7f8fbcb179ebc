"""What every export does: its arguments, its check, its folder, and what it must not hold."""

import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from samples import annotations
from sweeps import contents

import perspray
from perspray.api.export import export
from perspray.runs.corpus import corpus_of_run
from perspray.serving.result import ExportResult


def test_the_command_prints_its_check_and_the_card_has_the_runs_figures(hostile_run, cli, tmp_path):
    status, out, _ = cli("export", hostile_run.folder, "--format", "onnx", "--out", tmp_path)
    winner, card = hostile_run.summary["winner"], (tmp_path / "README.md").read_text()
    assert status == 0 and "on 80 validation items" in out and "predictions.csv" in out and "cross_entropy" in out
    assert next(line for line in card.splitlines() if "`macro_f1`" in line).endswith(
        f"| {winner['test']['macro_f1']:.3f} |"
    )
    assert f"**{perspray.load(hostile_run.folder).threshold:.6g}**" in card
    assert "| validation | 80 | 560 |" in card and "by 12 annotators" in card
    assert "<script>" not in card.replace("`<script>window.hit=1</script>`", "") and "\x1b" not in card


def test_the_result_is_tables_in_a_notebook_and_quiet_prints_nothing(pairs_run, tmp_path, capsys):
    assert export(pairs_run, "onnx", tmp_path, quiet=True)._repr_html_().count("<table") == 2
    assert capsys.readouterr() == ("", "")


def test_changed_labels_and_a_large_loss_that_passes_are_said_in_words(tmp_path):
    moved = pd.DataFrame({"mean": [0.003, 0.025], "largest": [0.02, 1]}, ["probabilities", "label"])
    scores = pd.DataFrame({"loss": [0.025, 0.001], "allowed": [0.034, 0.005]}, ["macro_f1", "cross_entropy"])
    shown = str(ExportResult(tmp_path, ["model.onnx"], "80 validation items", moved, scores, []))
    assert "another label to 2.5% of them" in shown
    assert "macro_f1 is worse by 0.025" in shown and "cross_entropy is worse" not in shown


@pytest.mark.parametrize(("format", "int8"), [("onnx", False), ("onnx", True), ("transformers", False)])
def test_an_export_holds_no_annotator_text_or_path_and_anybody_may_read_it(pairs_run, tmp_path, format, int8):
    export(pairs_run, format, tmp_path, int8, quiet=True)
    corpus = corpus_of_run(pairs_run)
    secrets = [*corpus.annotators, *corpus.items[:-1], "you fool", "onerror", "the weather", str(pairs_run.parent)]
    assert [each for each in secrets if any(each.encode() in file for file in contents(tmp_path).values())] == []
    assert {path.stat().st_mode for path in tmp_path.iterdir()} == {(tmp_path / "README.md").stat().st_mode}


def test_a_perspective_of_one_annotator_is_neither_named_nor_output(small_sweep, run_card, tmp_path):
    table = annotations(200)
    table["camp"] = table["camp"].mask(table["annotator"] == "synthetic-1", "only synthetic-1")
    run = small_sweep(table, groupings="traits", training__layout="joint", search__max_selected=0)
    model, result = perspray.load(run), export(run, "onnx", tmp_path, quiet=True)
    assert "camp: only synthetic-1" in model.perspectives and "could single somebody out" in result.notes[0]
    assert not any(b"synthetic-1" in file for file in contents(tmp_path).values())

    texts = [(text, "") for text in table["text"][:50]]
    got = run_card(tmp_path, texts)
    names = json.loads(got["session"].get_modelmeta().custom_metadata_map["perspectives"])
    # With all three, the rest of everyone's view would be that annotator's.
    assert len(names) == 2
    probabilities, _, views = got["session"].run(None, got["inputs"])
    np.testing.assert_allclose(probabilities, model.predict_proba(texts), atol=1e-5)
    np.testing.assert_allclose(views[:, :, 1], model.predict_table(texts)[[f"p_rude[{n}]" for n in names]], atol=1e-5)


@pytest.mark.parametrize("int8", [False, True])
def test_without_its_data_a_model_is_checked_on_synthetic_texts_and_says_so(release, pairs_run, tmp_path, int8):
    alone = shutil.copytree(pairs_run / "model", tmp_path / "alone")
    for stored, advice in (alone, "give the run folder"), (release / "run", "--data"):
        result = export(stored, "onnx", tmp_path / f"from-{stored.name}", int8, quiet=True)
        assert "synthetic texts" in result.checked_on and result.scores is None and advice in result.notes[0]
        assert result.checked_on in (result.folder / "README.md").read_text()
        with pytest.raises(perspray.InputError, match="--data"):
            export(stored, "transformers", tmp_path / "out")


def test_a_run_of_format_1_takes_its_data_as_a_file_or_a_frame(release, tmp_path):
    frame = pd.read_csv(release / "labels.csv", dtype=str)
    for name, data in {"file": release / "labels.csv", "frame": frame}.items():
        result = export(release / "run", "onnx", tmp_path / name, data=data, quiet=True)
        assert result.checked_on == "62 validation items" and result.moved["largest"]["predictions.csv"] < 1e-4
    with pytest.raises(perspray.InputError, match="could not be read again"):
        export(release / "run", "onnx", tmp_path / "other", data=frame[:100])


@pytest.mark.parametrize(("stored", "message"), [("", "Noise explains a loss of"), ("alone", "KL divergence")])
def test_quantising_that_ruins_the_model_is_refused(pairs_run, cli, tmp_path, monkeypatch, stored, message):
    monkeypatch.setattr("perspray.serving.int8._LARGEST_EMBEDDING", 0.1)
    run = shutil.copytree(pairs_run / "model", tmp_path / stored) if stored else pairs_run
    status, _, err = cli("export", run, "--format", "onnx", "--int8", "--out", tmp_path / "out")
    assert status == 1 and message in err and not (tmp_path / "out").exists()


def test_an_fp32_graph_that_is_slightly_wrong_is_refused(pairs_run, tmp_path, monkeypatch):
    monkeypatch.setattr("perspray.serving.encoders._ACTIVATIONS", {"gelu": ("Relu", {})})
    with pytest.raises(perspray.SweepError, match=r"should be within 0\.0001"):
        export(pairs_run, "onnx", tmp_path, quiet=True)
    assert list(tmp_path.iterdir()) == []


def test_an_export_replaces_nothing(pairs_run, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    for out, message in (tmp_path, "already holds README.md"), (tmp_path / "README.md", "is a file"):
        with pytest.raises(perspray.InputError, match=message):
            export(pairs_run, "onnx", out)
    with pytest.raises(perspray.InputError, match="cannot be written to"):
        export(pairs_run, "onnx", tmp_path / "README.md/below")
    assert contents(tmp_path) == {"README.md": b"mine"}


def test_wrong_arguments_and_a_missing_library_say_what_to_do(pairs_run, cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    for options, message in {
        ("--format", "gguf"): '"onnx", "transformers"',
        ("--format", "transformers", "--int8"): "--int8 is for --format onnx",
        ("--format", "onnx"): "pip install 'perspray[onnx]'",
    }.items():
        status, _, err = cli("export", pairs_run, "--out", tmp_path, *options)
        assert status == 2 and message in err
    with pytest.raises(perspray.InputError, match="is not a model"):
        export(tmp_path / "nothing", "transformers", tmp_path)
