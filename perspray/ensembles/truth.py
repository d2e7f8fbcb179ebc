"""The labels of one split, and what is predicted about them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perspray.corpus.corpus import Classes, Corpus, Labels
from perspray.ensembles.rules import Verdict, best_class
from perspray.perspectives.majority import majority


@dataclass(frozen=True)
class Truth:
    """`labels` number the split's items from 0. `annotators` is how many the corpus has."""

    labels: Labels
    items: int
    annotators: int
    classes: Classes

    @classmethod
    def of(cls, corpus: Corpus, split: str) -> "Truth":
        rows, labels = corpus.rows(split), corpus.labelled_only_in(split).labels
        labels = Labels(np.searchsorted(rows, labels.item), labels.annotator, labels.value)
        return cls(labels, len(rows), len(corpus.annotators), corpus.classes)

    @cached_property
    def votes(self) -> np.ndarray:
        return self.labels.votes(self.items, len(self.classes))

    @cached_property
    def shares(self) -> np.ndarray:
        return self.votes / self.votes.sum(1, keepdims=True)

    @cached_property
    def gold(self) -> np.ndarray:
        return majority(self.votes, self.classes)

    def gold_of(self, annotators: np.ndarray | None) -> np.ndarray:
        """A perspective's own majority."""
        if annotators is None:
            return self.gold
        own = self.labels[np.isin(self.labels.annotator, annotators)]
        return majority(own.votes(self.items, len(self.classes)), self.classes)


@dataclass(frozen=True)
class Views:
    """Members' `probabilities` [members, items, classes], and the annotators whom each speaks for (None: all)."""

    probabilities: np.ndarray
    annotators: list[np.ndarray | None]

    def annotator_labels(self, truth: Truth, verdict: Verdict) -> np.ndarray:
        """For each of `truth.labels`, the class that its annotator's perspectives favour; with none, the verdict."""
        labels = truth.labels
        sums = np.zeros((len(labels), len(truth.classes)))
        for probabilities, annotators in zip(self.probabilities, self.annotators, strict=True):
            if annotators is not None:
                own = np.isin(labels.annotator, annotators)
                sums[own] += probabilities[labels.item[own]]
        alone = ~sums.any(1)
        sums[alone] = verdict.probabilities[labels.item[alone]]
        return likeliest(sums / sums.sum(1, keepdims=True), truth.classes)


def likeliest(probabilities: np.ndarray, classes: Classes) -> np.ndarray:
    """The most probable class, or for ratings the median."""
    if classes.ordinal:
        return (probabilities.cumsum(-1) >= 0.5).argmax(-1)
    return best_class(probabilities, classes.positive)
