"""What the report says first."""

import json
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from planted import majority_of, planted_run, sigmoid, synthetic_labels
from samples import annotations

import perspray
from perspray.perspectives.perspective import with_grouping
from perspray.report.opening import read_opening
from perspray.report.plots import draw_plots
from perspray.review.baseline import against_the_majority_vote
from perspray.review.mistakes import surest_mistakes
from perspray.review.scored import ScoredRun

TABLE, SIGNAL = synthetic_labels()
NOISE = np.random.default_rng(1).normal(0, 1, len(SIGNAL))
AT_THE_FLOOR = "This model does not beat the floor beyond noise"


def opening(folder, winner="everyone"):
    scores = pd.DataFrame({"grouping": ["everyone", winner]})
    run = SimpleNamespace(folder=folder, summary={"synthetic": False}, winner=("", winner, ""), scores=scores)
    return read_opening(run).sentences


def test_it_says_what_is_caught_at_which_threshold_and_for_whom(tmp_path):
    gold = majority_of(TABLE, "test")
    flags = sigmoid(SIGNAL)[gold.index] >= 0.6
    caught, right = (round(100 * (flags & gold).sum() / each.sum()) for each in (gold, flags))
    first, _, whom, _ = opening(planted_run(tmp_path, TABLE, sigmoid(SIGNAL), threshold=0.6))
    assert first.startswith(f"This model, at its threshold of 0.6, catches {caught} of every 100 items whose majority")
    assert f"misses {100 - caught}." in first and f"{right} of every 100 flags are right" in first
    assert re.search(r'worst for "camp: strict": .* best for "camp: mild", and misses \d+ of every 100\.$', whom)


@pytest.mark.parametrize(("stability", "words"), [(0.9, 'worst for "cluster 2"'), (0.0, "no better than chance")])
def test_mined_groups_are_named_only_if_other_items_would_have_given_them_too(tmp_path, stability, words):
    run = planted_run(tmp_path, TABLE.drop(columns="camp"), sigmoid(SIGNAL))
    groups = {"clusters": {"cluster 1": ["0", "1", "2"], "cluster 2": ["3", "4", "5"]}}
    facts = {"groups": groups, "groupings": {"clusters": {"evidence": {"stability": stability}}}}
    (run / "details.json").write_text(json.dumps({"corpus": facts}))
    assert words in opening(run)[2]


@pytest.mark.parametrize(
    ("logits", "finding"), [(-0.7 + 0.05 * NOISE, "cannot be told from"), (-SIGNAL, "does worse than")]
)
def test_a_model_that_does_not_beat_the_floor_is_called_that_first(tmp_path, logits, finding):
    first, second, *_ = opening(planted_run(tmp_path, TABLE, sigmoid(logits)))
    assert first.startswith(AT_THE_FLOOR) and finding in first and "catches" in second


@pytest.mark.parametrize("slope", [1e-4, -1e-4])
def test_a_steady_difference_from_the_floor_that_is_too_small_to_show_is_none(tmp_path, slope):
    # Every split has the same share of votes, so the model is the floor itself but for the slope.
    like = TABLE["item"] // 3 * 3
    table = TABLE.assign(label=TABLE["label"].to_numpy()[6 * like + TABLE["annotator"]])
    chances = (table["label"] == "rude").mean() + slope * (SIGNAL[like[::6]] - SIGNAL[::3].mean())
    first = opening(planted_run(tmp_path, table, chances))[0]
    assert first.startswith(AT_THE_FLOOR) and "cannot be told from" in first


def test_knowing_only_that_the_training_items_were_sampled_otherwise_does_not_beat_it(tmp_path):
    table = TABLE[(TABLE["split"] != "train") | (SIGNAL[TABLE["item"]] > 0)]
    share = (TABLE.query("split == 'validation'")["label"] == "rude").mean()
    assert opening(planted_run(tmp_path, table, np.full(len(SIGNAL), share)))[0].startswith(AT_THE_FLOOR)


def test_one_of_the_papers_rules_is_calibrated_before_it_is_judged(tmp_path):
    overconfident = sigmoid(8 * SIGNAL)
    assert opening(planted_run(tmp_path / "a", TABLE, overconfident))[0].startswith(AT_THE_FLOOR)
    assert (
        "threshold of 0.5, catches" in opening(planted_run(tmp_path / "b", TABLE, overconfident, "majority", None))[0]
    )


@pytest.mark.parametrize(
    ("logits", "finding"),
    [
        (SIGNAL - 3, "catches just as many"),
        (SIGNAL + NOISE, "more than the noise"),
        (SIGNAL + NOISE / 4, "within noise"),
    ],
)
def test_the_majority_vote_is_compared_at_the_same_number_of_flags(tmp_path, logits, finding):
    run = planted_run(tmp_path, TABLE, sigmoid(SIGNAL), threshold=0.7, baseline=sigmoid(logits))
    items, gold = np.arange(2, len(SIGNAL), 3), majority_of(TABLE, "test")
    theirs = items[np.argsort(-logits[items])][: (sigmoid(SIGNAL[items]) >= 0.7).sum()]
    scored = ScoredRun.read(run)
    caught = against_the_majority_vote(scored, scored.baseline()).recall.count
    assert caught == np.isin(theirs, gold.index[gold]).sum()
    assert finding in opening(run)[-1]


@pytest.mark.parametrize(("lost", "is_beyond_noise"), [(5, False), (8, True)])
def test_a_handful_of_items_does_not_set_it_apart_from_the_majority_vote(tmp_path, lost, is_beyond_noise):
    gold, chances = majority_of(TABLE, "test"), np.zeros(len(SIGNAL))
    chances[gold.index[gold]] = 0.9
    theirs = chances.copy()
    theirs[gold.index[gold][:lost]], theirs[gold.index[~gold][:50]] = 0, 0.4
    scored = ScoredRun.read(planted_run(tmp_path, TABLE, chances, baseline=theirs))
    baseline = against_the_majority_vote(scored, scored.baseline())
    assert (baseline.recall.count, baseline.is_beyond_noise) == (gold.sum() - lost, is_beyond_noise)


@pytest.mark.parametrize(
    ("targets", "winner", "reason"),
    [
        ("soft", "everyone", "trained no model on the majority vote"),
        ("majority", "everyone", "itself trained on the majority vote"),
        ("majority", "traits", "run the sweep's command again"),
    ],
)
def test_without_the_majority_votes_predictions_it_says_why(tmp_path, targets, winner, reason):
    run = planted_run(tmp_path, TABLE, sigmoid(SIGNAL))
    (run / "experiment.yaml").write_text(f"training: {{targets: {targets}}}")
    assert reason in opening(run, winner)[-1]


@pytest.mark.parametrize(
    ("silent", "words"),
    [(["mild"], 'the group "camp: strict" would flag, it misses'), (["mild", "strict"], "No group of annotators")],
)
def test_a_group_with_few_items_to_catch_is_not_compared(tmp_path, silent, words):
    is_silent = TABLE["camp"].isin(silent) & (TABLE["split"] == "test") & (TABLE["item"] > 20)
    run = planted_run(tmp_path, TABLE.assign(label=TABLE["label"].mask(is_silent, "fine")), sigmoid(SIGNAL))
    assert words in opening(run)[-2]


def test_it_counts_the_test_items_whose_text_was_trained_on(tmp_path):
    table = TABLE.assign(text=TABLE["text"].replace({"text 2": "text 0", "text 5": "text 3", "text 8": "text 1"}))
    assert "the same text as 2 of them" in opening(planted_run(tmp_path / "a", table, sigmoid(SIGNAL)))[1]
    assert "same text" not in opening(planted_run(tmp_path / "b", TABLE, sigmoid(SIGNAL)))[1]


def test_the_examples_are_the_surest_mistakes_on_items_with_a_majority(tmp_path):
    chances, gold = sigmoid(SIGNAL + 2 * NOISE), majority_of(TABLE, "test")
    misses, wrong_flags = surest_mistakes(ScoredRun.read(planted_run(tmp_path, TABLE, chances)))
    assert [int(each.item) for each in misses] == sorted(gold.index[gold], key=lambda item: chances[item])[:5]
    assert [int(each.item) for each in wrong_flags] == sorted(gold.index[~gold], key=lambda item: -chances[item])[:5]
    rude = (TABLE["label"] == "rude").groupby(TABLE["item"]).sum()
    assert all((each.flags, each.labels) == (rude[int(each.item)], 6) for each in misses + wrong_flags)


def test_the_terminal_and_the_page_of_a_sweep_on_shuffled_texts_begin_with_the_floor(examples, cli):
    table = annotations(400)
    texts = table.groupby("item")["text"].first()
    table["text"] = table["item"].map(dict(zip(texts.index, texts.sample(frac=1, random_state=0), strict=True)))
    run = perspray.sweep(table, "shuffled", {"training": {"learning_rate": 1e-2, "epochs": 1}}, quiet=True)
    assert cli("report", run.folder)[1].startswith(AT_THE_FLOOR)
    assert re.search(rf"</h1>\s*<section[^>]*><p>{AT_THE_FLOOR}", (run.folder / "report.html").read_text())
    out = cli("report", "runs/labels")[1]
    assert out.startswith("This model, at its threshold") and "trained on the majority vote" in out


@pytest.mark.parametrize("ordinal", [True, False])
def test_a_run_of_three_classes_gets_an_opening_and_a_slider_only_if_they_are_ratings(examples, ordinal):
    table = annotations(200)
    table["label"] = (table["label"] == "rude") * (1 + table["text"].str.contains(","))
    settings = {"data.ordinal": ordinal, "training": {"learning_rate": 1e-2, "epochs": 1}, "groupings": ["everyone"]}
    page = (perspray.sweep(table, "three", settings, quiet=True).folder / "report.html").read_text()
    assert "Over all 3 classes" in page and "caught (recall)" in page and "--save" not in page
    assert ('type="range"' in page) == ordinal


def test_a_plot_of_one_point_is_left_out(hostile_run):
    details = hostile_run.details | {"calibration": {"predicted": [0.3] * 10, "observed": [0.2] * 10}}
    one_trial = hostile_run.trials.assign(score=hostile_run.trials["score"][:1])
    left = draw_plots(replace(hostile_run, details=details, trials=one_trial))
    assert draw_plots(hostile_run).keys() - left.keys() == {"search", "calibration"}


def test_mined_groups_are_described_in_the_tables_and_the_same_ones_only_once(examples):
    groups = json.loads(Path("runs/labels/details.json").read_text())["corpus"]["groups"]
    page = Path("runs/labels/report.html").read_text()
    for name, who in groups["leanings"].items():
        (cluster,) = (each for each, theirs in groups["clusters"].items() if theirs == who)
        assert f"<td>{name} (" in page and f"{name} has the same annotators as {cluster}." in page


def test_a_grouping_that_is_named_after_its_trait_is_not_said_twice(examples):
    assert with_grouping("traits", "race: Asian") == "traits: race: Asian"
    groupings = ["traits", {"name": "camp", "traits": ["camp"]}]
    run = perspray.sweep(
        "labels.csv",
        "camps",
        {"groupings": groupings, "training.learning_rate": 1e-2, "training.epochs": 1},
        quiet=True,
    )
    for names in set(run.perspective_scores["perspective"]), perspray.load(run).perspectives:
        assert {"camp: food", "traits: camp: food"} <= set(names)
