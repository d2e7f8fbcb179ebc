"""Two runs on the test items that they share."""

import json

import numpy as np
import pytest
from planted import SPLITS, majority_of, planted_run, sigmoid, synthetic_labels
from sklearn.metrics import f1_score

import perspray
from perspray import InputError

TABLE, SIGNAL = synthetic_labels()
GOOD = sigmoid(SIGNAL)
POOR = sigmoid(SIGNAL + np.random.default_rng(1).normal(0, 2, len(SIGNAL)))


@pytest.fixture(scope="module")
def poor(tmp_path_factory):
    return planted_run(tmp_path_factory.mktemp("poor"), TABLE, POOR)


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return planted_run(tmp_path_factory.mktemp("good"), TABLE, GOOD)


def test_the_difference_is_the_seconds_score_less_the_firsts(poor, good):
    comparison, gold = perspray.compare(poor, good), majority_of(TABLE, "test")
    scores = comparison.scores.set_index("metric")
    first, second = (f1_score(gold, each[gold.index] >= 0.5, average="macro") for each in (POOR, GOOD))
    assert list(scores.loc["macro_f1", ["first", "second", "difference"]]) == pytest.approx(
        [first, second, second - first]
    )
    assert scores["high"]["cross_entropy"] < 0 and set(scores["better"][["cross_entropy", "macro_f1"]]) == {"second"}
    assert comparison.items == {"shared": 300, "seen": 0, "unshared": 0, "relabelled": 0}
    assert "(macro_f1), the second is worse than the first" in str(perspray.compare(good, poor))


def test_the_interval_is_paired_so_a_run_does_not_differ_from_itself(poor):
    comparison = perspray.compare(poor, poor)
    assert not comparison.scores[["difference", "low", "high"]].to_numpy().any()
    assert set(comparison.scores["better"]) == {"neither"} and "every item the same label" in str(comparison)


@pytest.mark.parametrize(("fixed", "better"), [(4, "neither"), (7, "second")])
def test_a_handful_of_fixed_items_is_within_noise_whatever_the_interval(good, tmp_path, fixed, better):
    gold, chances = majority_of(TABLE, "test"), GOOD.copy()
    chances[gold.index[gold & (GOOD[gold.index] >= 0.5)][:fixed]] = 0.4
    comparison = perspray.compare(planted_run(tmp_path, TABLE, chances), good)
    scores = comparison.scores.set_index("metric").loc[["macro_f1", "accuracy", "recall"]]
    assert (scores["low"] > 0).all() and set(scores["better"]) == {better}
    assert ("too few labels changed" in str(comparison)) == (better == "neither")


def test_the_items_that_changed_are_listed_as_fixed_or_broken(poor, good, cli):
    gold, items = majority_of(TABLE, "test"), np.arange(2, len(SIGNAL), 3)
    expected = {
        str(item): "tied" if item not in gold else "fixed" if (GOOD[item] >= 0.5) == gold[item] else "broken"
        for item in items[(GOOD[items] >= 0.5) != (POOR[items] >= 0.5)].tolist()
    }
    printed = json.loads(cli("compare", poor, good, "--json")[1])
    assert {row["item"]: row["change"] for row in printed["changed"]} == expected and len(set(expected.values())) == 3
    assert all(row["p_second"] == pytest.approx(GOOD[int(row["item"])]) for row in printed["changed"])
    assert f"changes the label of {len(expected)} items" in cli("compare", poor, good)[1]


@pytest.mark.parametrize("ids", ["the same", "others"])
def test_items_that_either_run_learnt_from_are_left_out_and_counted(poor, tmp_path, ids):
    # The second run trains on 30 of the first's test items, tests 30 of its validation items, and lacks 20.
    item = TABLE["item"]
    table = TABLE.assign(split=TABLE["split"].mask(item < 90, SPLITS[(item + 1) % 3]))[item < 840]
    if ids == "others":
        table = table.assign(item=899 - table["item"], text=table["text"].str.upper())[::-1]
    # On the items that it trained on, it is perfect.
    other = planted_run(tmp_path, table, np.where(np.arange(len(SIGNAL)) < 90, GOOD, POOR))
    for runs in (poor, other), (other, poor):
        comparison = perspray.compare(*runs)
        assert comparison.items == {"shared": 250, "seen": 60, "unshared": 20, "relabelled": 0}
        assert not comparison.scores["difference"].any()
    assert "trained or validated on them: 60." in str(comparison)


def test_a_text_that_stands_twice_is_matched_once_each_time(tmp_path):
    table = TABLE.assign(text=TABLE["text"].replace({"text 5": "text 2"}))
    renamed = table.assign(item="x" + table["item"].astype(str))
    runs = (planted_run(tmp_path / name, each, POOR) for name, each in (("a", table), ("b", renamed)))
    assert perspray.compare(*runs).items["shared"] == 300


def test_both_are_scored_on_the_second_runs_labels(poor, tmp_path):
    table = TABLE.assign(label=TABLE["label"].mask(TABLE["item"] < 60, "rude"))
    comparison = perspray.compare(poor, planted_run(tmp_path, table, POOR))
    assert comparison.items["relabelled"] == 20 - majority_of(TABLE, "test").loc[:59].sum()
    assert not comparison.scores["difference"].any() and "against the second's" in str(comparison)


def test_classes_are_matched_by_their_labels_whatever_their_order(tmp_path):
    runs = [
        planted_run(tmp_path / name, TABLE, chances, positive=[name])
        for name, chances in (("rude", POOR), ("fine", 1 - POOR))
    ]
    comparison = perspray.compare(*runs)
    assert comparison.scores["difference"].abs().max() < 1e-9 and comparison.changed.empty
    assert comparison.items["relabelled"] == 0


def test_an_undefined_score_is_null(tmp_path):
    run = planted_run(tmp_path, TABLE.assign(label=TABLE["label"].mask(TABLE["split"] == "test", "fine")), POOR)
    comparison = perspray.compare(run, run)
    assert json.loads(json.dumps(comparison.to_dict(), allow_nan=False))["scores"]["recall"]["first"] is None
    assert "undefined" in str(comparison) and "nan" not in str(comparison)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.assign(label=TABLE["label"].replace({"rude": "ironic"})), "different classes"),
        (TABLE.assign(split=SPLITS[(TABLE["item"] + 1) % 3]), "share no test item .* 600 were trained or validated"),
    ],
)
def test_runs_that_do_not_compare_are_refused(poor, tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        perspray.compare(poor, planted_run(tmp_path, table, GOOD))


def test_data_serves_only_the_run_that_does_not_keep_its_own(examples, tmp_path):
    expected = perspray.compare("runs/labels", "runs/other").scores
    (tmp_path / "work/runs/other/corpus-as-read.json").unlink()
    comparison = perspray.compare("runs/labels", "runs/other", data="labels.csv")
    assert comparison.scores.equals(expected) and "runs/labels keeps its own labels" in str(comparison)
