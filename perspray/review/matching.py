"""Finding the same items, and the same classes, in two runs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perspray.corpus.corpus import Classes, Corpus
from perspray.corpus.values import canonical
from perspray.runs.splits import hashed_items, splits_in_run, splits_table

# An item is known by its id and text, or else by its texts alone.
_KEYS = (["item", "text_hash"], ["text_hash", "pair_hash"])


@dataclass(frozen=True)
class Matches:
    """The shared test items, by their places in the `first` run's test split and in the `second`'s.

    `seen` counts the test items that are left out because either run trained or validated on them, and `unshared`
    the others that only one run tests.
    """

    first: np.ndarray
    second: np.ndarray
    seen: int
    unshared: int


def match_test_items(first: Corpus, second: Corpus) -> Matches:
    tests = [hashed_items(each).iloc[each.rows("test")].reset_index(drop=True) for each in (first, second)]
    is_seen = [_is_seen(first, by=second), _is_seen(second, by=first)]

    pairs = np.empty((0, 2), int)
    for keys in _KEYS:
        left, right = (_numbered(test.drop(pairs[:, side]), keys) for side, test in enumerate(tests))
        found = left.merge(right, on=[*keys, "copy"])
        pairs = np.vstack([pairs, found[["place_x", "place_y"]].to_numpy(int)])
    pairs = pairs[np.argsort(pairs[:, 1])]
    is_kept = ~(is_seen[0][pairs[:, 0]] | is_seen[1][pairs[:, 1]])
    is_seen_alone = np.concatenate([np.delete(each, pairs[:, side]) for side, each in enumerate(is_seen)])
    seen = int((~is_kept).sum() + is_seen_alone.sum())
    return Matches(pairs[is_kept, 0], pairs[is_kept, 1], seen, int((~is_seen_alone).sum()))


def match_classes(first: Classes, second: Classes) -> np.ndarray | None:
    """For each class of `second`, its place in `first`, by its name or else its labels. None if they do not pair up."""
    places = first.by_value()
    order = [
        next((places[word] for word in map(canonical, [name, *values]) if word in places), -1)
        for name, values in zip(second.names, second.values, strict=True)
    ]
    return np.array(order) if sorted(order) == list(range(len(first))) else None


def _is_seen(corpus: Corpus, by: Corpus) -> np.ndarray:
    """For each of its test items, whether the other run trained or validated on it."""
    in_run = splits_in_run(corpus, splits_table(by))
    return (in_run["train"] | in_run["validation"]).to_numpy(bool)[corpus.rows("test")]


def _numbered(items: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Where a text stands twice in both runs, the first copy pairs with the first, and the second with the second."""
    return items[keys].assign(copy=items.groupby(keys).cumcount(), place=items.index)
