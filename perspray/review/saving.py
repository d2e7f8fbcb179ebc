"""Making a threshold the model's own, in each file that depends on it.

scores.csv and the tables compare systems, each at the threshold that the sweep fitted for it, and stay as they are.
"""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from perspray.corpus.corpus import NOBODY, Classes, Labels
from perspray.ensembles.bootstrap import interval_or_none
from perspray.ensembles.metrics import Goal, Scorer, is_of_labels
from perspray.ensembles.rules import Predictions
from perspray.ensembles.split_labels import SplitLabels
from perspray.ensembles.threshold import labels_at
from perspray.review.scored import HELD_OUT, ScoredRun
from perspray.review.words import threshold_figure
from perspray.runs.corpus import cross_domain_labels
from perspray.runs.predictions import predictions_in
from perspray.runs.record import MODEL, PREDICTIONS, read_json, write_json
from perspray.runs.sheets import read_csv, unguarded, write_csv

SAVED = "saved_threshold"
_SAME_PROBABILITY = 1e-6


@dataclass(frozen=True)
class SavedThreshold:
    """With the `target` that it was chosen for, and the `probabilities` that it was chosen on."""

    value: float
    target: dict[str, float]
    probabilities: pd.Series

    @classmethod
    def read(cls, folder: Path) -> "SavedThreshold | None":
        saved = read_json(folder / "summary.json").get("winner", {}).get(SAVED)
        return cls(saved["value"], saved["target"], _on_validation(folder)) if saved else None

    def suits(self, folder: Path) -> bool:
        """Whether the model in this run folder gives the same probabilities."""
        old, new = self.probabilities, _on_validation(folder)
        return old.name == new.name and old.index.equals(new.index) and np.allclose(old, new, 0, _SAME_PROBABILITY)

    @property
    def why_not_kept(self) -> str:
        return (
            f"The threshold that was saved, {threshold_figure(self.value)}, is not kept, since this model gives other "
            "probabilities. Choose one again with perspray threshold."
        )


def write_threshold(
    scored: ScoredRun, summary: dict[str, Any], threshold: float, target: dict[str, float], staged: Path
) -> dict[str, Any]:
    """Write model.json and predictions.csv into a staging folder, and return the summary that goes with them.

    `target` has the `recall` or the `precision` that the threshold was chosen for, if any.
    """
    classes, summary = scored.corpus.classes, copy.deepcopy(summary)
    description = read_json(scored.folder / MODEL)
    description["ensemble"]["threshold"] = threshold
    table = read_csv(scored.folder / PREDICTIONS, [])
    probabilities = predictions_in(table, classes).probabilities
    labels = labels_at(threshold, probabilities, classes.positive)
    (staged / MODEL).parent.mkdir(exist_ok=True)
    write_json(staged / MODEL, description)
    write_csv(staged / PREDICTIONS, table.assign(label=np.array(classes.names, object)[labels]))

    winner, goal, changed = summary["winner"], Goal(summary["metric"]), scored.with_threshold(threshold)
    fitted = winner[SAVED]["fitted"] if SAVED in winner else scored.threshold
    winner[SAVED] = {"value": threshold, "target": target, "fitted": fitted}
    scorers = {split: Scorer(changed.predictions[split], scored.observed[split], goal) for split in HELD_OUT}
    for split, scorer in scorers.items():
        winner[split] |= scorer.scores_of_labels()
    for metric, draws in scorers["test"].headlines().items():
        if is_of_labels(metric):
            winner["test_intervals"][metric] = interval_or_none(draws)
    stored = cross_domain_labels(scored.folder) if winner["cross_domain"] else {}
    for name, scores in winner["cross_domain"].items():
        own = (table["split"] == name).to_numpy()
        if observed := _labels_of(stored.get(name), table["item"][own], classes):
            scores |= Scorer(Predictions(labels[own], probabilities[own]), observed, goal).scores_of_labels()
        else:
            scores |= dict.fromkeys(scorers["test"].scores_of_labels())
    return summary


def keep_saved_threshold(old: Path, staged: Path, summary: dict[str, Any]) -> dict[str, Any]:
    """Give a sweep's new results the threshold that was saved in the `old` ones, if they are of the same model.

    Returns the summary that goes with them. It has a note if the threshold was not kept.
    """
    saved = SavedThreshold.read(old)
    if saved is None:
        return summary
    if not saved.suits(staged):
        return summary | {"notes": [*summary["notes"], saved.why_not_kept]}
    return write_threshold(ScoredRun.read(staged), summary, saved.value, saved.target, staged)


def _on_validation(folder: Path) -> pd.Series:
    """Each validation item's probability of the positive class, which names the series. Empty if that is damaged."""
    try:
        classes = Classes(**read_json(folder / MODEL)["classes"])
        column = f"p_{classes.names[classes.positive]}"
        return read_csv(folder / PREDICTIONS, [column]).query("split == 'validation'").set_index("item")[column]
    except (OSError, ValueError, KeyError):
        return pd.Series()


def _labels_of(stored: dict[str, list[Any]] | None, items: pd.Series, classes: Classes) -> SplitLabels | None:
    """A cross-domain set's labels, if the folder keeps them for these items. Its ids need not be distinct."""
    if stored is None or unguarded(pd.Series(stored["items"], dtype=str)).tolist() != items.tolist():
        return None
    labels = Labels(np.arange(len(items)), np.full(len(items), NOBODY), np.array(stored["labels"]))
    return SplitLabels(labels, len(items), 0, classes)
