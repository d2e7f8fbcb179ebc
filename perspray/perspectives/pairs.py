"""What each pair of annotators did on the items that both labelled, a block of pairs at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from perspray.corpus.corpus import Labels

_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class PairTables:
    """The contingency tables of some pairs, of which only the cells that are not 0 are held.

    `first` and `second` are [pairs], with first <= second. The others are [cells]: on `count` items, the first
    annotator of pair number `pair` gave `first_value`, and the second gave `second_value`.
    """

    first: np.ndarray
    second: np.ndarray
    pair: np.ndarray
    first_value: np.ndarray
    second_value: np.ndarray
    count: np.ndarray

    def total(self, weights: np.ndarray | int = 1) -> np.ndarray:
        """[pairs]: the items in common, each weighted by what `weights` [cells] says of its cell."""
        return np.bincount(self.pair, self.count * weights, len(self.first))

    def agreeing(self) -> np.ndarray:
        return self.total(self.first_value == self.second_value)

    def margins(self, classes: int) -> tuple[np.ndarray, np.ndarray]:
        """Each [pairs, classes]: how often the first, and the second, gave each class."""
        first, second = (
            np.bincount(self.pair * classes + values, self.count, len(self.first) * classes).reshape(-1, classes)
            for values in (self.first_value, self.second_value)
        )
        return first, second


def pair_tables(labels: Labels, annotators: int, classes: int) -> Iterator[PairTables]:
    """Every pair who share an item, and each annotator with themselves, in blocks of a bounded size."""
    if not len(labels):
        return
    shape = annotators * classes, labels.item.max() + 1
    one_hot = csr_array((np.ones(len(labels)), (labels.annotator * classes + labels.value, labels.item)), shape)
    by_item = one_hot.T.tocsr()
    # An annotator meets at most everybody, and at most the other labels of their own items.
    met = np.minimum(np.bincount(labels.annotator, np.bincount(labels.item)[labels.item], annotators), annotators)
    starts = np.flatnonzero(np.diff(np.cumsum(met * classes) // _CELLS_AT_ONCE, prepend=-1))
    for start, end in zip(starts, [*starts[1:], annotators], strict=True):
        counts = (one_hot[start * classes : end * classes] @ by_item).tocoo()
        first, first_value = np.divmod(counts.row.astype(np.int64) + start * classes, classes)
        second, second_value = np.divmod(counts.col.astype(np.int64), classes)
        kept = first <= second
        pairs, pair = np.unique(first[kept] * annotators + second[kept], return_inverse=True)
        if len(pairs):
            one, other = np.divmod(pairs, annotators)
            yield PairTables(one, other, pair, first_value[kept], second_value[kept], counts.data[kept])


def symmetric(blocks: list[tuple[np.ndarray, np.ndarray, np.ndarray]], annotators: int) -> csr_array:
    """[annotators, annotators], from blocks of first annotators, second annotators and their pairs' values."""
    if not blocks:
        return csr_array((annotators, annotators))
    first, second, values = (np.concatenate(each) for each in zip(*blocks, strict=True))
    apart = first != second
    places = (
        np.concatenate([first, second[apart]], dtype=np.int32),
        np.concatenate([second, first[apart]], dtype=np.int32),
    )
    return csr_array((np.concatenate([values, values[apart]]), places), shape=(annotators, annotators))
