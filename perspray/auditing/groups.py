"""Groups of annotators: finding them in time that grows with the labels, and where each departs from the rest."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perspray.auditing.findings import finding_of_a_group
from perspray.auditing.marks import Marks
from perspray.auditing.strictness import Strictness
from perspray.corpus.corpus import Classes, Corpus
from perspray.perspectives.anonymity import SMALLEST_GROUP, are_anonymous
from perspray.perspectives.leanings import leanings
from perspray.perspectives.mining import renumbered
from perspray.perspectives.perspective import Perspective

_MOST_GROUPS = 5
_ANNOTATORS_FOR_A_SILHOUETTE = 1500
_TELLING_ITEMS = 3


@dataclass(frozen=True)
class Departure:
    """How a group marked each item, against the other annotators. The arrays are [items].

    `gap` is the difference of their means in the column where it is widest. It is 0 where either side has no label.
    """

    gap: np.ndarray
    inside: np.ndarray
    outside: np.ndarray
    annotators: int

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
    most = min(_MOST_GROUPS, len(np.unique(features[sample].round(9), axis=0)), len(annotators) // SMALLEST_GROUP)
    cuts = [KMeans(count, n_init=4, random_state=0).fit_predict(features) for count in range(2, most + 1)]
    cuts = [cut for cut in cuts if np.bincount(cut[sample], minlength=2).min() >= SMALLEST_GROUP]
    if not cuts:
        return {}
    best = max(cuts, key=lambda cut: silhouette_score(features[sample], cut[sample]))
    by_size = np.argsort(-np.bincount(best), kind="stable")
    return {f"group {place}": annotators[best == group] for place, group in enumerate(by_size, 1)}


def describe_groups(marks: Marks, strictness: Strictness, groups: dict[str, np.ndarray]) -> pd.DataFrame:
    """The shrunk strictness is used, since a group that was mined for its extremes has luck in its plain mean."""
    rows = []
    for name, who in groups.items():
        mean = float(strictness.shrunk[who, 0].mean())
        rows.append((name, len(who), mean, finding_of_a_group(mean, marks.deviation)))
    return pd.DataFrame(rows, columns=["group", "annotators", "strictness", "finding"])


def telling_items(corpus: Corpus, marks: Marks, groups: dict[str, np.ndarray]) -> pd.DataFrame:
    """For each group, the items on which two or more of its annotators are furthest from the others.

    A group has none if it or the rest are so few that their votes would be somebody's own.
    """
    rows, votes = [], corpus.votes()
    for name, who in groups.items():
        if not are_anonymous([Perspective(name, who)], np.flatnonzero(marks.counts))[0]:
            continue
        apart, inside = departure(marks, marks.values, who), corpus.votes(who)
        weight = apart.weight * (apart.inside > 1)
        telling = np.argsort(-weight, kind="stable")[:_TELLING_ITEMS]
        for row in telling[weight[telling] > 0]:
            sides = map(corpus.classes.in_words, (inside[row], votes[row] - inside[row]))
            rows.append((name, corpus.items[row], *sides, corpus.texts[row], corpus.pairs[row]))
    return pd.DataFrame(rows, columns=["group", "item", "their_votes", "others_votes", "text", "second_text"])


def departure(marks: Marks, values: np.ndarray, group: np.ndarray) -> Departure:
    """`values` [labels, columns] are the marks, or the marks less their annotator's strictness."""
    is_inside = np.isin(marks.labels.annotator, group, kind="table")
    sides = np.stack([is_inside, ~is_inside], 1).astype(float)
    inside, outside = counts = marks.by_item(sides).T
    own, others = (
        marks.by_item(values * side[:, None]) / np.maximum(count, 1)[:, None]
        for side, count in zip(sides.T, counts, strict=True)
    )
    gaps = (own - others) * (inside * outside > 0)[:, None]
    return Departure(gaps[np.arange(marks.items), np.abs(gaps).argmax(1)], inside, outside, len(group))
