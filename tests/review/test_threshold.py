"""Choosing a threshold, and what is said to be caught and missed at it."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import majority_of, planted_run, sigmoid, synthetic_labels
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_curve
from sweeps import contents

import perspray
from perspray import InputError
from perspray.review.counts import Share
from perspray.review.words import threshold_figure

TABLE, SIGNAL = synthetic_labels()
CHANCES = sigmoid(SIGNAL + np.random.default_rng(1).normal(0, 1, len(SIGNAL)))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return planted_run(tmp_path_factory.mktemp("run"), TABLE, CHANCES, threshold=0.4)


def counts(result, split, measure):
    return tuple(result.scores.set_index(["split", "measure"]).loc[(split, measure), ["count", "total"]])


@given(st.integers(1, 5000), st.floats(0, 1))
def test_the_intervals_are_wilsons(total, share):
    count = round(share * total)
    assert Share(count, total).interval == pytest.approx(tuple(binomtest(count, total).proportion_ci(method="wilson")))


@pytest.mark.parametrize("split", ["validation", "test"])
def test_the_counts_leave_out_ties_but_for_the_share_flagged(run, split):
    result, gold = perspray.threshold(run, value=0.3), majority_of(TABLE, split)
    flags, items = CHANCES[gold.index] >= 0.3, TABLE.query("split == @split")["item"].unique()
    assert re.search(f"tied on .*{len(items) - len(gold)} {split} items", str(result))
    assert counts(result, split, "recall") == ((flags & gold).sum(), gold.sum())
    assert counts(result, split, "precision") == ((flags & gold).sum(), flags.sum())
    assert counts(result, split, "flagged") == ((CHANCES[items] >= 0.3).sum(), len(items))


def test_another_threshold_is_shown_beside_what_the_models_own_caught(run):
    own = perspray.threshold(run)
    caught, total = counts(own, "test", "recall")
    assert f"the model as it was catches {round(100 * caught / total)} of" in str(perspray.threshold(run, value=0.1))
    assert "as it was" not in str(own)


def test_a_groups_misses_are_by_its_own_majority(run):
    groups = perspray.threshold(run).groups.set_index("group")
    for camp, labels in TABLE.groupby("camp"):
        gold = majority_of(labels, "test")
        missed = gold & (CHANCES[gold.index] < 0.4)
        assert tuple(groups.loc[f"camp: {camp}", ["count", "total"]]) == (missed.sum(), gold.sum())
    assert groups["value"]["camp: strict"] > groups["high"]["camp: mild"]


@pytest.mark.parametrize("level", [0.5, 0.8, 0.95, 1])
@pytest.mark.parametrize(("held", "other"), [("recall", "precision"), ("precision", "recall")])
def test_a_target_is_met_on_validation_with_the_best_of_the_other_measure(run, held, other, level):
    gold = majority_of(TABLE, "validation")
    curve = pd.DataFrame(np.transpose(precision_recall_curve(gold, CHANCES[gold.index])[:2])[:-1])
    curve.columns = ["precision", "recall"]
    result = perspray.threshold(run, **{held: level})
    got = result.scores.query("split == 'validation'").set_index("measure")["value"]
    assert got[held] >= level and got[other] == pytest.approx(curve[other][curve[held] >= level].max())
    assert float(re.match(r"The threshold is ([\d.]+),", str(result))[1]) == result.threshold


def test_the_test_labels_do_not_move_the_choice_and_a_miss_on_them_is_said(run, tmp_path):
    flipped = TABLE["label"].mask(TABLE["split"] == "test", TABLE["label"].map({"rude": "fine", "fine": "rude"}))
    other = planted_run(tmp_path, TABLE.assign(label=flipped), CHANCES, threshold=0.4)
    for target in {"recall": 0.9}, {"precision": 0.9}:
        result = perspray.threshold(other, **target)
        assert result.threshold == perspray.threshold(run, **target).threshold
        assert "short of the target, by more than the noise" in str(result)


def test_with_no_target_it_shows_the_models_threshold_and_other_cuts_and_writes_nothing(run, cli):
    before, result = contents(run), perspray.threshold(run)
    status, out, _ = cli("threshold", run)
    assert status == 0 and out.startswith("The model's threshold is 0.4.") and "Other thresholds" in out
    assert result.threshold == 0.4 and len(result.cuts) > 8 and result.cuts["recall"].is_monotonic_decreasing
    cut = result.cuts.iloc[4]
    assert perspray.threshold(run, value=cut["threshold"]).scores["value"][0] == cut["recall"]
    assert contents(run) == before


def test_a_precision_out_of_reach_is_refused_with_one_that_can_be_asked_for(tmp_path):
    gold = majority_of(TABLE, "validation")
    chances = CHANCES.copy()
    chances[gold.index[~gold][:3]] = 1
    run = planted_run(tmp_path, TABLE, chances)
    with pytest.raises(InputError, match=r"No threshold reaches a precision of 0\.99") as error:
        perspray.threshold(run, precision=0.99)
    highest, threshold = map(float, re.search(r"highest is ([\d.]+),.*threshold ([\d.]+)", str(error.value)).groups())
    assert perspray.threshold(run, precision=highest).threshold == threshold
    with pytest.raises(InputError):
        perspray.threshold(run, precision=highest + 0.001)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--recall", "80"], "write 0.8"),
        (["--value", "nan"], "from 0 to 1"),
        (["--precision", "-0.1"], "from 0 to 1"),
        (["--recall", "0.8", "--value", "0.5"], "only one of"),
        (["--save"], "needs a threshold"),
    ],
)
def test_bad_options_are_refused(run, cli, options, message):
    status, out, err = cli("threshold", run, *options)
    assert (status, out) == (2, "") and message in err


def test_what_is_no_whole_run_is_refused_by_name(run, tmp_path):
    for folder, message in (run / "model", "a model alone"), (tmp_path / "absent", "no finished sweep"):
        with pytest.raises(InputError, match=message):
            perspray.threshold(folder, value=0.5, save=True)
    assert not (tmp_path / "absent").exists()
    path = planted_run(tmp_path, TABLE, CHANCES) / "predictions.csv"
    whole = path.read_bytes()
    for cut_short in whole[:-5], whole[: whole.rindex(b"test")], b"":
        path.write_bytes(cut_short)
        with pytest.raises(InputError, match=r"predictions\.csv is missing, cut short"):
            perspray.threshold(tmp_path)


def test_rows_that_a_spreadsheet_sorted_give_the_same(run, tmp_path):
    path = planted_run(tmp_path, TABLE, CHANCES, threshold=0.4) / "predictions.csv"
    pd.read_csv(path, dtype=str).sort_values("p_rude").to_csv(path, index=False)
    assert str(perspray.threshold(tmp_path)) == str(perspray.threshold(run))


def test_with_nothing_to_catch_on_validation_none_is_chosen(tmp_path):
    table = TABLE.assign(label=TABLE["label"].mask(TABLE["split"] != "train", "fine"))
    run = planted_run(tmp_path, table, CHANCES)
    with pytest.raises(InputError, match='has no items whose majority label is "rude"'):
        perspray.threshold(run, recall=0.9)
    assert "has nothing to catch" in str(perspray.threshold(run, value=0.5))


def test_of_ratings_the_upper_half_is_flagged_and_no_threshold_is_saved(tmp_path):
    rating = TABLE["item"] % 5
    probabilities = np.random.default_rng(0).dirichlet(np.ones(5), len(SIGNAL))
    run = planted_run(tmp_path, TABLE.assign(label=rating + 1), probabilities, threshold=None, ordinal=True)
    result, items = perspray.threshold(run, value=0.3), np.arange(2, len(SIGNAL), 3)
    wanted, flags = items % 5 >= 3, probabilities[items, 3:].sum(1) >= 0.3
    assert counts(result, "test", "recall") == ((wanted & flags).sum(), wanted.sum())
    assert 'median rating is "4" or higher' in str(result)
    with pytest.raises(InputError, match=r"takes no threshold.*data\.positive=\[4, 5\]"):
        perspray.threshold(run, value=0.3, save=True)
    assert json.loads((run / "model/model.json").read_text())["ensemble"]["threshold"] is None


def test_the_lower_half_is_flagged_if_the_positive_class_is_there(tmp_path):
    table = TABLE.assign(label=TABLE["item"] % 5 - 3)
    probabilities = np.random.default_rng(0).dirichlet(np.ones(5), len(SIGNAL))
    run = planted_run(tmp_path, table, probabilities, threshold=None, ordinal=True, positive_class="-3")
    result, items = perspray.threshold(run, value=0.3), np.arange(2, len(SIGNAL), 3)
    wanted, flags = items % 5 < 2, probabilities[items, :2].sum(1) >= 0.3
    assert counts(result, "test", "recall") == ((wanted & flags).sum(), wanted.sum())
    assert 'median rating is "-2" or lower' in str(result)


def test_classes_with_no_order_have_no_threshold(tmp_path):
    table = TABLE.assign(label=np.array(["cat", "dog", "eel"])[TABLE["item"] // 3 % 3])
    with pytest.raises(InputError, match=r"has 3 classes.*takes no threshold"):
        perspray.threshold(planted_run(tmp_path, table, np.full((len(SIGNAL), 3), 1 / 3), threshold=None))


def test_a_class_of_several_labels_is_called_by_them(tmp_path):
    table = TABLE.assign(label=TABLE["label"].mask((TABLE["label"] == "rude") & (TABLE["item"] % 2 == 0), "vile"))
    shown = str(perspray.threshold(planted_run(tmp_path, table, CHANCES, positive=["rude", "vile"])))
    assert 'majority label is "rude" or "vile"' in shown and "positive" not in shown


def test_groups_are_listed_once_without_controls_or_any_that_single_somebody_out(tmp_path):
    groups = {
        "everyone": {"everyone": list("012345")},
        "leanings": {"leaning 1": list("012"), "leaning 2.1": list("0123"), "leaning 2.2": list("45")},
        "random_annotators": {"random 1": list("134")},
        "camp": {"camp: mild": list("012")},
    }
    result = perspray.threshold(planted_run(tmp_path, TABLE, CHANCES, groups=groups))
    assert result.groups["group"].tolist() == ["camp: mild", "camp: strict"]
    assert 'single somebody out: "leaning 2.1", "leaning 2.2".' in str(result)


@pytest.mark.parametrize(
    ("threshold", "shown"),
    [(0.5, "0.5"), (0.1234, "0.1234"), (1 / 3, "0.333"), (1 / 3e3, "0.000333"), (1 - 1 / 3e3, "0.99966667")],
)
def test_a_threshold_is_shown_short_but_never_as_all_or_nothing(threshold, shown):
    assert threshold_figure(threshold) == shown


def test_a_mined_group_is_described(tmp_path):
    groups = {"leanings": {"leaning 1": list("012"), "leaning 2": list("345")}}
    run = planted_run(tmp_path, TABLE.drop(columns="camp"), CHANCES)
    mined = {"leanings": {"groups": [{"group": "leaning 2", "finding": "strict"}]}}
    (run / "details.json").write_text(json.dumps({"corpus": {"groups": groups, "mined": mined}}))
    shown = str(perspray.threshold(run))
    assert "leaning 2 (strict annotators)" in shown and "leaning 1 (annotators who label alike)" in shown
