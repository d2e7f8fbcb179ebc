"""A saved threshold, in the model and in every file that depends on it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import BINARY
from sweeps import contents

import perspray
from perspray import InputError
from perspray.ensembles.ensemble import Ensemble
from perspray.ensembles.rules import RULES
from perspray.report.rewrite import keeping_saved_threshold
from perspray.runs.publish import publishing
from perspray.runs.record import Record
from perspray.runs.sheets import read_csv

RUN = Path("runs/labels")
TRAINING = {"learning_rate": 1e-2, "focal_gamma": 0, "epochs": 8, "patience": 8, "precision": "fp32"}
CHANGED = {"model/model.json", "predictions.csv", "summary.json", "report.html", "run.json"}


def winner(run):
    return json.loads((run / "summary.json").read_text())["winner"]


@pytest.mark.parametrize("rule", RULES)
def test_a_threshold_decides_under_the_papers_rules_and_at_one_half_changes_nothing(rule):
    members = np.random.default_rng(0).dirichlet([1, 1], (3, 200))
    labels, probabilities = Ensemble(rule).predict(members, BINARY)
    assert (Ensemble(rule, threshold=0.5).predict(members, BINARY).labels == labels).all()
    stricter = Ensemble(rule, threshold=0.7).predict(members, BINARY).labels
    assert (stricter == (probabilities[:, 1] >= 0.7)).all() and (stricter != labels).any()


def test_the_model_the_predictions_the_scores_and_the_report_agree(examples, cli):
    before, old = contents(RUN), winner(RUN)
    result = perspray.threshold(RUN, recall=1, save=True)
    after, new = contents(RUN), winner(RUN)
    assert {name for name in after if after[name] != before.get(name)} == CHANGED
    assert perspray.load(RUN).threshold == result.threshold == new["saved_threshold"]["value"]
    predicted = pd.read_csv(RUN / "predictions.csv")
    assert ((predicted["label"] == "rude") == (predicted["p_rude"] >= result.threshold)).all()

    evaluated = json.loads(cli("evaluate", RUN, "labels.csv", "--json")[1])["test"]
    assert evaluated == pytest.approx({metric: new["test"][metric] for metric in evaluated}, abs=1e-5)
    low, high = new["test_intervals"]["macro_f1"]
    assert low < new["test"]["macro_f1"] < high < old["test"]["macro_f1"] and new["validation"]["recall"] == 1
    assert f"at its threshold of {result.threshold}," in after["report.html"].decode()
    assert f"now has the saved threshold {result.threshold}" in cli("report", RUN)[1]
    assert contents(RUN) == after


def test_saving_the_fitted_threshold_again_restores_the_files_with_their_awkward_names(hostile_run, tmp_path):
    run = shutil.copytree(hostile_run.folder, tmp_path / "run")
    fitted, old = perspray.load(run).threshold, winner(run)
    perspray.threshold(run, value=0, save=True)
    assert read_csv(run / "predictions.csv", [])["label"].nunique() == 1
    assert winner(run)["cross_domain"]["other"]["recall"] == 1 != old["cross_domain"]["other"]["recall"]
    perspray.threshold(run, value=fitted, save=True)
    new = winner(run)
    assert new["saved_threshold"]["fitted"] == fitted
    assert all(new[key] == old[key] for key in ("test", "test_intervals", "cross_domain"))
    assert (run / "predictions.csv").read_bytes() == (hostile_run.folder / "predictions.csv").read_bytes()


def test_a_rerun_keeps_it_for_the_same_model_and_says_when_it_does_not(examples):
    perspray.threshold(RUN, value=0.123, save=True)
    saved, predictions = winner(RUN), (RUN / "predictions.csv").read_bytes()
    perspray.sweep("labels.csv", RUN, {"training": TRAINING, "search.max_gpus": 0}, quiet=True)
    assert winner(RUN) == saved and (RUN / "predictions.csv").read_bytes() == predictions
    assert perspray.load(RUN).threshold == 0.123 and "threshold of 0.123," in (RUN / "report.html").read_text()
    assert not (RUN / "earlier").exists()

    other = perspray.sweep("labels.csv", RUN, {"training": TRAINING | {"epochs": 1}}, quiet=True)
    assert "0.123, is not kept" in str(other) and "saved_threshold" not in winner(RUN)
    assert perspray.load(RUN).threshold != 0.123 == perspray.load(RUN / "earlier/1").threshold


@pytest.mark.parametrize(("name", "is_kept"), [("labels", True), ("other", False)])
def test_results_that_come_from_a_cluster_get_it_too(examples, name, is_kept):
    back, told = shutil.copytree(RUN.with_name(name), Path("back")), []
    perspray.threshold(RUN, value=0.123, save=True)
    with keeping_saved_threshold(RUN, told.append), publishing(RUN, print, Record.read(back).study) as staged:
        shutil.copytree(back, staged, ignore=shutil.ignore_patterns(".*", "run.json", "fine-tunes"), dirs_exist_ok=True)
    assert (perspray.load(RUN).threshold == 0.123) == is_kept and bool(told) != is_kept


def test_a_threshold_for_one_call_leaves_the_stored_one(examples):
    texts, before = ["Let us discuss the weather today.", "Let us discuss the pizza today, you fool."], contents(RUN)
    assert [perspray.load(RUN, threshold).predict(texts) for threshold in (0, 1)] == [["rude"] * 2, ["fine"] * 2]
    assert contents(RUN) == before
    with pytest.raises(InputError, match=r"write 0\.3"):
        perspray.load(RUN, 30)
