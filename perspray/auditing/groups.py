"""Groups of annotators: finding them in time that grows with the labels, and where each departs from the rest."""

from dataclasses import dataclass

import numpy as np

from perspray.auditing.marks import Marks
from perspray.corpus.corpus import Classes
from perspray.perspectives.leanings import leanings
from perspray.perspectives.mining import renumbered

_MOST_GROUPS = 5
_ANNOTATORS_FOR_A_SILHOUETTE = 1500
_SMALLEST_GROUP = 2


@dataclass(frozen=True)
class Departure:
    """How a group marked each item, against the other annotators. All are [items].

    `gap` is the difference of their means in the column where it is widest, after each annotator's strictness is
    taken off. It is 0 where either side has no label.
    """

    gap: np.ndarray
    inside: np.ndarray
    outside: np.ndarray

    @property
    def weight(self) -> np.ndarray:
        """The gap's size, by how many labels stand behind it."""
        return np.abs(self.gap) * np.sqrt(self.inside * self.outside / np.maximum(self.inside + self.outside, 1))


def mine_groups(marks: Marks, classes: Classes) -> dict[str, np.ndarray]:
    """K-means on the annotators' leanings, with the count that has the best silhouette. The largest comes first."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    annotators, labels = renumbered(marks.labels)
    features = leanings(labels, len(annotators), classes)
    sample = np.random.default_rng(0).permutation(len(annotators))[:_ANNOTATORS_FOR_A_SILHOUETTE]
    most = min(_MOST_GROUPS, len(np.unique(features[sample].round(9), axis=0)), len(annotators) // _SMALLEST_GROUP)
    cuts = [KMeans(count, n_init=4, random_state=0).fit_predict(features) for count in range(2, most + 1)]
    cuts = [cut for cut in cuts if np.bincount(cut[sample], minlength=2).min() >= _SMALLEST_GROUP]
    if not cuts:
        return {}
    best = max(cuts, key=lambda cut: silhouette_score(features[sample], cut[sample]))
    by_size = np.argsort(-np.bincount(best), kind="stable")
    return {f"group {place}": annotators[best == group] for place, group in enumerate(by_size, 1)}


def departure(marks: Marks, corrected: np.ndarray, group: np.ndarray) -> Departure:
    """`corrected` [labels, columns] are the marks less their annotator's strictness."""
    is_inside = np.isin(marks.labels.annotator, group, kind="table")
    sides = np.stack([is_inside, ~is_inside], 1).astype(float)
    inside, outside = counts = marks.by_item(sides).T
    own, others = (
        marks.by_item(corrected * side[:, None]) / np.maximum(count, 1)[:, None]
        for side, count in zip(sides.T, counts, strict=True)
    )
    gaps = (own - others) * (inside * outside > 0)[:, None]
    return Departure(gaps[np.arange(marks.items), np.abs(gaps).argmax(1)], inside, outside)
