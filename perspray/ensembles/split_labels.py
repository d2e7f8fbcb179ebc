"""The labels of one split, and what is predicted about them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from perspray.corpus.corpus import Classes, Corpus, Labels
from perspray.ensembles.rules import best_class
from perspray.perspectives.majority import majority
from perspray.training.probabilities import class_by_class

_FOLDS = 5


@dataclass(frozen=True)
class SplitLabels:
    """`labels` number the split's items from 0. `annotators` is how many the corpus has."""

    labels: Labels
    items: int
    annotators: int
    classes: Classes
    _groups: dict[bytes, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def of(cls, corpus: Corpus, split: str) -> "SplitLabels":
        rows, labels = corpus.rows(split), corpus.labelled_only_in(split).labels
        labels = Labels(np.searchsorted(rows, labels.item), labels.annotator, labels.value)
        return cls(labels, len(rows), len(corpus.annotators), corpus.classes)

    def of_items(self, places: np.ndarray) -> "SplitLabels":
        """Only the items at these places, which rise."""
        labels = self.labels[np.isin(self.labels.item, places)]
        labels = Labels(np.searchsorted(places, labels.item), labels.annotator, labels.value)
        return SplitLabels(labels, len(places), self.annotators, self.classes)

    @cached_property
    def votes(self) -> np.ndarray:
        return self.labels.votes(self.items, len(self.classes))

    @cached_property
    def shares(self) -> np.ndarray:
        return class_by_class(self.votes / self.votes.sum(1, keepdims=True))

    @cached_property
    def gold(self) -> np.ndarray:
        return majority(self.votes, self.classes)

    @cached_property
    def folds(self) -> np.ndarray:
        """Each item's fold for cross-fitting. Dealt out by positive share, each has some of a rare class."""
        folds = np.empty(self.items, int)
        folds[np.argsort(self.shares[:, self.classes.positive], kind="stable")] = np.arange(self.items) % _FOLDS
        return folds

    def gold_of(self, annotators: np.ndarray | None) -> np.ndarray:
        """A perspective's own majority."""
        return self.gold if annotators is None else self._group(annotators)[1]

    def given_by(self, annotators: np.ndarray) -> np.ndarray:
        """Where a perspective's own labels stand among `labels`."""
        return self._group(annotators)[0]

    def _group(self, annotators: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Remembered, since every rule and seed asks about the same few."""
        if (key := annotators.astype(np.int64).tobytes()) not in self._groups:
            own = np.flatnonzero(np.isin(self.labels.annotator, annotators))
            self._groups[key] = own, majority(self.labels[own].votes(self.items, len(self.classes)), self.classes)
        return self._groups[key]


@dataclass(frozen=True)
class Views:
    """Members' `probabilities` [members, items, classes], and the annotators whom each speaks for (None: all).

    `own` [labels, classes], if it is there, holds what is predicted for each single label.
    """

    probabilities: np.ndarray
    annotators: list[np.ndarray | None]
    own: np.ndarray | None = None

    @property
    def speak_for_groups(self) -> bool:
        return any(each is not None for each in self.annotators)

    def of_each_label(self, observed: SplitLabels, others: np.ndarray) -> np.ndarray:
        """[labels, classes]: the mean of its annotator's perspectives; with none, `others` [items, classes]."""
        if self.own is not None:
            return self.own
        labels = observed.labels
        sums = np.zeros((len(observed.classes), len(labels)))
        for probabilities, annotators in zip(self.probabilities, self.annotators, strict=True):
            if annotators is not None:
                own = observed.given_by(annotators)
                for total, of_class in zip(sums, probabilities.T, strict=True):
                    total[own] += of_class[labels.item[own]]
        alone = np.flatnonzero(~sums.any(0))
        sums[:, alone] = others[labels.item[alone]].T
        return (sums / sums.sum(0)).T


def likeliest(probabilities: np.ndarray, classes: Classes) -> np.ndarray:
    """The most probable class, or for ratings the median."""
    if classes.ordinal:
        return (probabilities.cumsum(-1) >= 0.5).argmax(-1)
    return best_class(probabilities, classes.positive)
