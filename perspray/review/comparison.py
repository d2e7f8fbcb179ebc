"""Two runs on the test items that they share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perspray.console import counted
from perspray.ensembles.bootstrap import FEW_ITEMS, interval, resamples
from perspray.ensembles.metrics import Goal, Scorer, is_of_labels
from perspray.ensembles.rules import RULES, Predictions
from perspray.ensembles.split_labels import SplitLabels
from perspray.errors import InputError, listed
from perspray.perspectives.majority import NO_LABEL
from perspray.review.matching import Matches, match_classes, match_test_items
from perspray.review.scored import ScoredRun
from perspray.review.swaps import outlasts_swapping
from perspray.review.words import threshold_figure

_METRICS = ("cross_entropy", "macro_f1", "accuracy", "precision", "recall", "f1", "average_precision")
CHANGES = ("broken", "fixed", "still wrong", "tied")


@dataclass(frozen=True)
class Differences:
    """`items` counts the test items that are `shared`, and those left out as `seen` or `unshared`.

    Of the shared ones, the runs' data give the `relabelled` different majority labels.

    `scores` has a row for each metric: both runs' scores, the `difference` (second less first) with its 95% interval,
    and which run is `better` beyond noise. `changed` has each item that the runs label differently.
    """

    first: str
    second: str
    items: dict[str, int]
    scores: pd.DataFrame
    changed: pd.DataFrame
    notes: list[str]


def compare_runs(first: ScoredRun, second: ScoredRun, notes: list[str]) -> Differences:
    """Both are scored against the second run's labels. Raises `InputError` if they share no classes or no items."""
    classes = second.corpus.classes
    order = match_classes(first.corpus.classes, classes)
    if order is None:
        raise InputError(
            f"The runs have different classes, so their scores do not compare. {first.folder} has "
            f"{listed(first.corpus.classes.names)}, and {second.folder} has {listed(classes.names)}"
        )
    matches = match_test_items(first.corpus, second.corpus)
    if not len(matches.second):
        raise InputError(
            f"The runs share no test item that neither has seen: {matches.seen:,} were trained or validated on, and "
            f"{matches.unshared:,} are in one run only. Give both sweeps the same column of splits (data.split)"
        )
    observed = second.observed["test"].of_items(matches.second)
    labels, probabilities = first.predictions["test"]
    before = Predictions(order.argsort()[labels[matches.first]], probabilities[matches.first][:, order])
    after = Predictions(*(each[matches.second] for each in second.predictions["test"]))
    first_gold = first.observed["test"].gold[matches.first]
    relabelled = int((np.where(first_gold == NO_LABEL, NO_LABEL, order.argsort()[first_gold]) != observed.gold).sum())
    items = {"shared": observed.items, "seen": matches.seen, "unshared": matches.unshared, "relabelled": relabelled}
    scores = _scores(before, after, observed)
    return Differences(
        str(first.folder),
        str(second.folder),
        items,
        scores,
        _changed(second, matches, before, after, observed),
        [*_notes(first, second, items, scores), *notes],
    )


def _scores(before: Predictions, after: Predictions, observed: SplitLabels) -> pd.DataFrame:
    weights, rows = resamples(observed.items), []
    for metric in (*_METRICS, "wasserstein") if observed.classes.ordinal else _METRICS:
        goal = Goal(metric)
        old, new = (Scorer(each, observed, goal).where_defined(metric, weights) for each in (before, after))
        difference, low, high = interval(new - old)
        worst, best = sorted([goal.sign * low, goal.sign * high])
        better = "second" if worst > 0 else "first" if best < 0 else "neither"
        if better != "neither" and is_of_labels(metric) and not outlasts_swapping(metric, before, after, observed):
            better = "neither"
        rows.append((metric, old[0], new[0], difference, low, high, better))
    return pd.DataFrame(rows, columns=["metric", "first", "second", "difference", "low", "high", "better"])


def _changed(
    second: ScoredRun, matches: Matches, before: Predictions, after: Predictions, observed: SplitLabels
) -> pd.DataFrame:
    """By kind of change, and within each by how far the probabilities moved."""
    corpus, gold = second.corpus, observed.gold
    rows = corpus.rows("test")[matches.second]
    names = np.array(corpus.classes.names, object)
    kinds = np.select([before.labels == gold, after.labels == gold, gold != NO_LABEL], [0, 1, 2], 3)
    table = pd.DataFrame(
        {
            "item": corpus.items[rows],
            "text": [corpus.texts[row] for row in rows],
            "majority": np.where(gold == NO_LABEL, np.array(None), names[gold]),
            "first": names[before.labels],
            "second": names[after.labels],
            "change": np.array(CHANGES)[kinds],
            "p_first": second.chance_of_a_flag(before),
            "p_second": second.chance_of_a_flag(after),
        }
    )
    order = np.lexsort((-np.abs(after.probabilities - before.probabilities).sum(1), kinds))
    return table.iloc[order[(before.labels != after.labels)[order]]].reset_index(drop=True)


def _notes(first: ScoredRun, second: ScoredRun, items: dict[str, int], scores: pd.DataFrame) -> list[str]:
    classes = second.corpus.classes
    notes = [f"Precision, recall and F1 are of the class {classes.described(classes.positive)}."]
    if first.threshold is not None and second.threshold is not None:
        thresholds = " and ".join(map(threshold_figure, (first.threshold, second.threshold)))
        notes.append(f"Each model's labels are at its own threshold: {thresholds}.")
    if items["relabelled"]:
        notes.append(
            f"The runs' data give {counted(items['relabelled'], 'item')} different majority labels, "
            "and both are scored against the second's."
        )
    for place, run in ("first", first), ("second", second):
        if run.ensemble.rule in RULES:
            notes.append(
                f"The {place} run's rule, {run.ensemble.rule}, is not calibrated, which harms its cross_entropy."
            )
    notes.append("The intervals are over items, and leave out the luck of training.")
    if items["shared"] < FEW_ITEMS:
        notes.append("So few items make them unreliable.")
    if unproven := scores.query("better == 'neither' and low * high > 0")["metric"].tolist():
        notes.append(
            f"In {listed(unproven)}, too few labels changed to rule out chance, although the interval leaves out 0."
        )
    return notes
