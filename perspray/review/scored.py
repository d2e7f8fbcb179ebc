"""A finished run's predictions, beside the labels that they are judged by."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from perspray.corpus.corpus import Corpus
from perspray.ensembles.ensemble import Ensemble
from perspray.ensembles.rules import Predictions
from perspray.ensembles.split_labels import SplitLabels
from perspray.ensembles.threshold import flagged_classes, labels_at
from perspray.errors import InputError
from perspray.review.groups import Groups, groups_of_run
from perspray.runs.corpus import corpus_of_run
from perspray.runs.predictions import read_predictions
from perspray.runs.publish import finish_publishing
from perspray.runs.record import BASELINE_PREDICTIONS, CORPUS, MODEL, PREDICTIONS, is_finished, read_json
from perspray.settings import Data

HELD_OUT = ("validation", "test")


@dataclass(frozen=True)
class ScoredRun:
    """`predictions` are the model's for each split of `HELD_OUT`, by its `ensemble`."""

    folder: Path
    corpus: Corpus
    ensemble: Ensemble
    predictions: dict[str, Predictions]

    @classmethod
    def read(cls, folder: Path, data: Data | None = None, frame: pd.DataFrame | None = None) -> "ScoredRun":
        """`data` or `frame` serves a folder that does not keep its corpus. Raises `InputError`, which says why."""
        description = read_json(folder / MODEL)
        if "ensemble" not in description:
            raise InputError(f"{folder / MODEL} is missing or damaged. Running the sweep's command again restores it")
        corpus = corpus_of_run(folder) if keeps_corpus(folder) else corpus_of_run(folder, data, frame)
        ensemble = Ensemble(**description["ensemble"])
        scored = cls(folder, corpus, ensemble, read_predictions(folder / PREDICTIONS, corpus, HELD_OUT))
        return scored if ensemble.threshold is None else scored.with_threshold(ensemble.threshold)

    def with_threshold(self, threshold: float) -> "ScoredRun":
        """For two classes."""
        positive = self.corpus.classes.positive
        predictions = {
            split: each._replace(labels=labels_at(threshold, each.probabilities, positive))
            for split, each in self.predictions.items()
        }
        return replace(self, ensemble=replace(self.ensemble, threshold=threshold), predictions=predictions)

    @property
    def has_cuts(self) -> bool:
        """Whether one probability ranks the items from not flagged to flagged."""
        return len(self.corpus.classes) == 2 or self.corpus.classes.ordinal

    @property
    def threshold(self) -> float | None:
        """With two classes, each of the papers' rules gives the labels that a cut at one half does."""
        if self.ensemble.threshold is None and len(self.corpus.classes) == 2:
            return 0.5
        return self.ensemble.threshold

    @cached_property
    def observed(self) -> dict[str, SplitLabels]:
        return {split: SplitLabels.of(self.corpus, split) for split in HELD_OUT}

    @cached_property
    def groups(self) -> Groups:
        return groups_of_run(self.corpus, read_json(self.folder / "details.json").get("corpus", {}))

    def is_flagged(self, labels: np.ndarray) -> np.ndarray:
        return np.isin(labels, flagged_classes(self.corpus.classes))

    def chance_of_a_flag(self, predictions: Predictions) -> np.ndarray:
        return predictions.probabilities[:, flagged_classes(self.corpus.classes)].sum(1)

    def flags(self, split: str, threshold: float | None = None) -> np.ndarray:
        """[items]: which are flagged at this threshold, or without one by the model's own labels."""
        if threshold is None:
            return self.is_flagged(self.predictions[split].labels)
        return self.chance_of_a_flag(self.predictions[split]) >= threshold

    def baseline(self) -> Predictions | None:
        """For the test items, from the model that was trained on the majority vote, if the run has one."""
        path = self.folder / BASELINE_PREDICTIONS
        return read_predictions(path, self.corpus, ("test",))["test"] if path.exists() else None


def keeps_corpus(folder: Path) -> bool:
    return (folder / CORPUS).exists()


def unread_data_notes(folders: list[Path]) -> list[str]:
    """For a user who gave data."""
    return [
        f"{each} keeps its own labels, so the data given was not read for it." for each in folders if keeps_corpus(each)
    ]


def require_finished(folder: Path) -> None:
    """Raise `InputError` unless the folder holds a finished sweep."""
    finish_publishing(folder)
    if is_finished(folder):
        return
    if (folder / "model.json").exists():
        raise InputError(f"{folder} is a model alone, and has no labels to be judged by. Give the run folder")
    raise InputError(f"{folder} holds no finished sweep. Give the folder that perspray sweep wrote")
