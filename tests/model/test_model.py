import io
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from samples import annotations

import perspray
from perspray.experiment import load_experiment
from perspray.runs.sheets import read_csv

EXTRA = " <img src=x onerror=window.hit=1>"
RUDE, FINE = "=1+1", "<script>window.hit=1</script>"


@pytest.fixture
def held_out():
    table = annotations(400).query("split == 'test'").sort_values("item")
    return table.assign(text=table["text"] + EXTRA, context="the weather")


def test_a_moved_model_gives_the_runs_predictions_with_no_ray_network_or_cache(hostile_run, held_out, tmp_path):
    shutil.copytree(hostile_run.folder / "model", tmp_path / "elsewhere")
    held_out.drop_duplicates("item").to_csv(tmp_path / "in.csv", index=False)
    code = "import sys; sys.modules['ray'] = None; from perspray.cli import main; main()"
    command = [sys.executable, "-c", code, "predict", "elsewhere", "in.csv", "--out", "out.jsonl"]
    subprocess.run(
        command, cwd=tmp_path, check=True, env=os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    )
    got = pd.read_json(tmp_path / "out.jsonl", lines=True)
    expected = read_csv(hostile_run.folder / "predictions.csv", [f"p_{RUDE}"]).query("split == 'test'")
    np.testing.assert_allclose(got[f"p_{RUDE}"], expected[f"p_{RUDE}"], atol=1e-4)
    assert got["label"].tolist() == expected["label"].tolist() and set(got["label"]) == {RUDE, FINE}
    assert list(got)[:8] == ["item", "annotator", "input_label", "text", "camp", "split", "context", "label"]


def test_the_model_holds_no_pickle_annotator_or_text(hostile_run):
    files = [path for path in (hostile_run.folder / "model").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".safetensors"}
    assert not any(secret in path.read_bytes() for path in files for secret in (b"synthetic-", b"you fool", b"/tmp"))


def test_perspectives_disagree_more_on_a_topic_than_on_an_insult(hostile_run, held_out):
    model = perspray.load(hostile_run.folder)
    texts = [(text + EXTRA, "the weather") for text in ("Let us discuss the pizza today.", "the traffic, you fool.")]
    table = model.predict_table([*texts, ("zebra quagga", "")])
    gaps = model.predict_table(zip(held_out["text"], held_out["context"], strict=True))["disagreement"].to_numpy()
    insult = held_out["text"].str.contains(",").to_numpy()
    assert gaps[~insult].mean() > gaps[insult].mean() + 0.1
    assert len(table.filter(like="[").columns) == len(model.perspectives) > 1
    assert model.predict(texts) == table["label"][:2].tolist()
    np.testing.assert_allclose(model.predict_proba([*texts, ("zebra quagga", "")]).sum(1), 1)
    with pytest.raises(perspray.InputError, match="trained on pairs"):
        model.predict(texts[0])
    assert model.predict([]) == []
    with pytest.raises(TypeError, match="a list of texts"):
        model.predict("one text")


def test_predict_keeps_rows_across_chunks_and_writes_no_formula(hostile_run, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("perspray.corpus.chunks.ROWS_AT_ONCE", 2)
    (tmp_path / "in.csv").write_text("id;Text;context\n007;=cmd();\n-5;;\n9;NA;\n")
    table = pd.read_csv(
        io.StringIO(cli("predict", hostile_run.folder, tmp_path / "in.csv")[1]), dtype=str, na_filter=False
    )
    assert table[["id", "Text"]].to_numpy().tolist() == [["007", "'=cmd()"], ["-5", ""], ["9", "NA"]]
    assert (table["label"] == "").tolist() == (table["disagreement"] == "").tolist() == [False, True, False]
    cli("predict", hostile_run.folder, tmp_path / "in.csv", "--out", tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["Text"].tolist() == ["=cmd()", "", "NA"]


def test_predict_refuses_half_a_pair_and_its_own_input(hostile_run, cli, tmp_path):
    (tmp_path / "in.csv").write_text("text\nhello\n")
    command = "predict", hostile_run.folder, tmp_path / "in.csv"
    assert "reads pairs" in cli(*command)[2]
    status, _, err = cli(*command, "--set", "data.text=text")
    assert status == 0 and f"at least {perspray.load(hostile_run.folder).threshold:.4g}" in err
    assert "is the input" in cli(*command, "--out", tmp_path / "in.csv")[2]


def test_evaluate_on_the_test_labels_gives_the_runs_scores(hostile_run, held_out, cli, tmp_path):
    labels = held_out.assign(label=held_out["label"].map({"rude": RUDE, "fine": FINE}))
    labels.to_csv(tmp_path / "labels.csv", index=False)
    scores = json.loads(cli("evaluate", hostile_run.folder, tmp_path / "labels.csv", "--json")[1])["test"]
    expected = hostile_run.summary["winner"]["test"]
    assert [scores[key] for key in ("macro_f1", "cross_entropy")] == pytest.approx(
        [expected["macro_f1"], expected["cross_entropy"]], abs=1e-4
    )
    gold = held_out.groupby(["item", "text", "context"])["label"].agg(lambda each: each.mode()[0]).reset_index()
    gold.to_csv(tmp_path / "gold.csv", index=False)
    out = cli("evaluate", hostile_run.folder, tmp_path / "gold.csv", "--json", "--set", "data.positive=rude")[1]
    assert json.loads(out)["all"]["macro_f1"] == pytest.approx(expected["macro_f1"])


def test_winner_yaml_fixes_the_winners_settings(hostile_run):
    winner, fixed = hostile_run.summary["winner"], load_experiment(hostile_run.folder / "winner.yaml")
    assert fixed.groupings == [winner["grouping"]]
    assert fixed.training.learning_rate == [winner["settings"]["learning_rate"]]


def test_unlabelled_and_cross_domain_items_are_predicted_and_only_the_latter_scored(hostile_run):
    splits = set(pd.read_csv(hostile_run.folder / "predictions.csv")["split"])
    assert splits == {"validation", "test", "other", "unlabelled"}
    assert set(hostile_run.scores["split"]) == splits - {"unlabelled"}


@pytest.mark.parametrize("kind", ["AutoModel", "AutoModelForSequenceClassification", "BertModel"])
def test_transformers_does_not_take_a_fine_tune_for_a_stock_model(hostile_run, kind):
    import transformers

    with pytest.raises((OSError, ValueError)):
        getattr(transformers, kind).from_pretrained(hostile_run.folder / "model/fine-tune-1")
