"""Labels as numbers from 0 to 1, so that classes and ratings are audited alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from perspray.corpus.corpus import Classes, Corpus, Labels
from perspray.ensembles.threshold import flagged_classes

_MOST_COLUMNS = 8


@dataclass(frozen=True)
class Marks:
    """`values` is [labels, columns], and a higher first column is stricter.

    Two classes or ratings have one column. More classes have one each: the positive, and then the commonest.
    """

    labels: Labels
    values: np.ndarray
    items: int
    annotators: int

    @classmethod
    def of(cls, corpus: Corpus) -> "Marks":
        values = class_marks(corpus.labels, corpus.classes)[corpus.labels.value]
        return cls(corpus.labels, values, len(corpus.items), len(corpus.annotators))

    def shared(self) -> "Marks":
        """Only the labels of items that have more than one."""
        keep = self.colleagues > 0
        return self if keep.all() else Marks(self.labels[keep], self.values[keep], self.items, self.annotators)

    @cached_property
    def deviation(self) -> float:
        """The standard deviation of the first column, which is the unit of a notable gap in strictness."""
        return float(self.values[:, 0].std())

    @cached_property
    def counts(self) -> np.ndarray:
        """[annotators]: how many labels each gave."""
        return np.bincount(self.labels.annotator, minlength=self.annotators)

    @cached_property
    def colleagues(self) -> np.ndarray:
        """[labels]: how many others labelled the same item."""
        return np.bincount(self.labels.item, minlength=self.items)[self.labels.item] - 1

    @cached_property
    def agreeing(self) -> np.ndarray:
        """[labels]: how many of those gave the same label."""
        answers = self.labels.item * (self.labels.value.max(initial=0) + 1) + self.labels.value
        _, kind, counts = np.unique(answers, return_inverse=True, return_counts=True)
        return counts[kind] - 1

    def by_annotator(self, values: np.ndarray) -> np.ndarray:
        """Sums, from [labels, ...] to [annotators, ...]."""
        return self._annotator_of @ values

    def by_item(self, values: np.ndarray) -> np.ndarray:
        """Sums, from [labels, ...] to [items, ...]."""
        return self._item_of @ values

    def of_colleagues(self, values: np.ndarray) -> np.ndarray:
        """For each label, the sum of `values` [labels, ...] over the item's other labels."""
        return self.by_item(values)[self.labels.item] - values

    def less_own_mean(self, values: np.ndarray) -> np.ndarray:
        """`values` [labels, columns], centred for each annotator."""
        means = self.by_annotator(values) / np.maximum(self.counts, 1)[:, None]
        return values - means[self.labels.annotator]

    @cached_property
    def _annotator_of(self) -> csr_array:
        return _indicator(self.labels.annotator, self.annotators)

    @cached_property
    def _item_of(self) -> csr_array:
        return _indicator(self.labels.item, self.items)


def class_marks(labels: Labels, classes: Classes) -> np.ndarray:
    """[classes, columns]: the marks that a label of each class has."""
    if classes.ordinal:
        rising = np.linspace(0, 1, len(classes))[:, None]
        return 1 - rising if flagged_classes(classes)[0] == 0 else rising
    by_frequency = np.argsort(-np.bincount(labels.value, minlength=len(classes)), kind="stable").tolist()
    others = [] if len(classes) == 2 else [each for each in by_frequency if each != classes.positive]
    return np.eye(len(classes))[:, [classes.positive, *others][:_MOST_COLUMNS]]


def _indicator(owner: np.ndarray, owners: int) -> csr_array:
    return csr_array((np.ones(len(owner)), (owner, np.arange(len(owner)))), shape=(owners, len(owner)))
