"""The two groups of annotators with the highest mean P-index (Akhtar, Basile and Patti 2020)."""

import numpy as np

from perspray.corpus.corpus import Classes, Labels
from perspray.perspectives.leanings import residuals, top_directions

# A group of one always agrees with itself.
SMALLEST_GROUP = 2
_MOST_EXACT_CELLS = 2**24
_RANDOM_STARTS = 50
_MOST_MOVES = 300_000


def mean_p_index(labels: Labels, side: np.ndarray, classes: int) -> float:
    """The mean over labelled items, for the partition `side` [annotators] of 0s and 1s."""
    return _Partition(labels, len(side), classes).place(side)


def most_polarized(labels: Labels, annotators: int, classes: Classes, seed: int = 0) -> np.ndarray:
    """Each annotator's side, with the first annotator on side 0: exact while that is quick, else a local optimum."""
    quick = annotators < 16 and 2 ** (annotators - 1) * len(labels) <= _MOST_EXACT_CELLS
    side = exact_search(labels, annotators, len(classes)) if quick else local_search(labels, annotators, classes, seed)
    return side ^ side[0]


def exact_search(labels: Labels, annotators: int, classes: int) -> np.ndarray:
    sides = np.arange(0, 2**annotators, 2)[:, None] >> np.arange(annotators) & 1
    sizes = sides.sum(1)
    allowed = sides[np.minimum(sizes, annotators - sizes) >= SMALLEST_GROUP]
    return max(allowed, key=_Partition(labels, annotators, classes).place)


def local_search(labels: Labels, annotators: int, classes: Classes, seed: int = 0) -> np.ndarray:
    """The best of hill climbs from the top eigenvector and from random partitions, fewer of them in a large crowd."""
    random = np.random.default_rng(seed)
    leaning = top_directions(labels, annotators, residuals(labels, classes), 1)[1][:, 0]
    ranks = leaning.argsort().argsort()
    starts = [ranks >= np.clip((leaning < 0).sum(), SMALLEST_GROUP, annotators - SMALLEST_GROUP)]
    for _ in range(min(_RANDOM_STARTS, _MOST_MOVES // (10 * annotators))):
        size = random.integers(SMALLEST_GROUP, annotators - SMALLEST_GROUP + 1)
        starts.append(random.permutation(annotators) < size)
    partition = _Partition(labels, annotators, len(classes))
    return max((partition.climb(start.astype(int)) for start in starts), key=partition.place)


def _agreement(votes: np.ndarray) -> np.ndarray:
    """Normalised chi-squared against a uniform spread, [..., classes] to [...]: 1 if unanimous, 0 if even or empty."""
    classes, totals = votes.shape[-1], votes.sum(-1)
    return (classes * (votes**2).sum(-1) - totals**2) / (np.maximum(totals, 1) ** 2 * (classes - 1))


class _Partition:
    """Mean P is sum_w (sum_items stake * (n_w - 1) * a_w) / (|G_w| - 1), so a move changes only the mover's items.

    The weight (n_w - 1) / (|G_w| - 1) is 1 on a complete table. On a sparse one it keeps a lone label from counting
    as agreement, which would make some two annotators against all the rest the best partition.
    """

    def __init__(self, labels: Labels, annotators: int, classes: int) -> None:
        items, item = np.unique(labels.item, return_inverse=True)
        self.labels = Labels(item, labels.annotator, labels.value)
        self.total = self.labels.votes(len(items), classes)
        self.stake = (1 - _agreement(self.total)) / (2 * len(items))
        order = np.argsort(labels.annotator, kind="stable")
        self.own = np.split(order, np.cumsum(np.bincount(labels.annotator, minlength=annotators))[:-1])

    def place(self, side: np.ndarray) -> float:
        self.side = side.copy()
        second = self.labels[side[self.labels.annotator] == 1].votes(*self.total.shape)
        self.votes = np.stack([self.total - second, second])
        self.sums = self._sums(self.votes, self.stake)
        self.sizes = np.bincount(side, minlength=2)
        return self._value()

    def climb(self, side: np.ndarray) -> np.ndarray:
        """Move one annotator at a time while that helps. Swaps reach what the smallest size bars a move from."""
        best = self.place(side)
        while True:
            before = best
            for annotator in range(len(side)):
                if self.sizes[self.side[annotator]] > SMALLEST_GROUP:
                    best = self._keep_if_better([annotator], best)
            if best == before and self.sizes.min() == SMALLEST_GROUP and len(side) < 200:
                for first in np.flatnonzero(self.side == self.sizes.argmin()):
                    for second in range(len(side)):
                        if self.side[first] != self.side[second]:
                            best = self._keep_if_better([second, int(first)], best)
            if best == before:
                return self.side

    def _keep_if_better(self, movers: list[int], best: float) -> float:
        sums = self.sums
        for annotator in movers:
            items = self.labels.item[self.own[annotator]]
            before = self._sums(self.votes[:, items], self.stake[items])
            self._move(annotator)
            self.sums = self.sums + self._sums(self.votes[:, items], self.stake[items]) - before
        if (value := self._value()) > best + 1e-12:
            return value
        for annotator in movers:
            self._move(annotator)
        self.sums = sums
        return best

    def _move(self, annotator: int) -> None:
        own, side = self.own[annotator], self.side[annotator]
        cells = self.labels.item[own], self.labels.value[own]
        self.votes[side][cells] -= 1
        self.votes[1 - side][cells] += 1
        self.sizes[side] -= 1
        self.sizes[1 - side] += 1
        self.side[annotator] = 1 - side

    def _value(self) -> float:
        return float((self.sums / (self.sizes - 1)).sum())

    @staticmethod
    def _sums(votes: np.ndarray, stake: np.ndarray) -> np.ndarray:
        return ((votes.sum(-1) - 1) * _agreement(votes)) @ stake
