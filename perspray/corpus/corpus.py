"""Who labelled what, as arrays."""

from dataclasses import dataclass, field, replace

import numpy as np

from perspray.corpus.values import canonical
from perspray.errors import listed
from perspray.settings import OWN_SPLITS

NOBODY = -1


@dataclass(frozen=True)
class Labels:
    """One entry for each label, as indexes. A label that came without its annotator is by `NOBODY`."""

    item: np.ndarray
    annotator: np.ndarray
    value: np.ndarray

    def __len__(self) -> int:
        return len(self.item)

    def __getitem__(self, keep: np.ndarray) -> "Labels":
        return Labels(self.item[keep], self.annotator[keep], self.value[keep])

    def votes(self, items: int, classes: int) -> np.ndarray:
        """[items, classes]: how many labels gave each item each class."""
        return np.bincount(self.item * classes + self.value, minlength=items * classes).reshape(items, classes)


@dataclass(frozen=True)
class Classes:
    """`values` holds, for each class, the values in the user's file that make it."""

    names: list[str]
    values: list[list[str]]
    positive: int
    ordinal: bool = False
    ties: str = "drop"

    def __len__(self) -> int:
        return len(self.names)

    def in_words(self, votes: np.ndarray) -> str:
        """An item's `votes` [classes], as in '3 say "rude", 1 says "fine"'."""
        counts = zip(self.names, votes.tolist(), strict=True)
        return ", ".join(f'{count} {"says" if count == 1 else "say"} "{name}"' for name, count in counts if count)

    def described(self, index: int) -> str:
        """A class's name, with the labels that it was made of if those are other words."""
        name, values = self.names[index], self.values[index]
        return f'"{name}"' if values == [name] or not values else f'"{name}" (labelled {listed(values, 5)})'

    def by_value(self) -> dict[str, int]:
        """{a class's name or one of its values, in canonical form: that class}."""
        by_name = {canonical(name): index for index, name in enumerate(self.names)}
        return by_name | {canonical(value): index for index, values in enumerate(self.values) for value in values}


@dataclass(frozen=True)
class Corpus:
    """`items`, `texts`, `pairs` ("" for none) and `splits` run in parallel.

    `traits` is {trait: {value: annotator indexes}}. `notes` say what reading dropped, merged or noticed.
    With `may_be_slots`, the annotators are columns or places in a list, and many people may have filled each.
    """

    items: np.ndarray
    texts: list[str]
    pairs: list[str]
    splits: np.ndarray
    annotators: np.ndarray
    labels: Labels
    classes: Classes
    text_columns: list[str] = field(default_factory=list)
    traits: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    may_be_slots: bool = False

    @property
    def cross_domain(self) -> list[str]:
        return [name for name in dict.fromkeys(self.splits.tolist()) if name not in OWN_SPLITS]

    def rows(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.splits == split)

    def labelled_only_in(self, *splits: str) -> "Corpus":
        """The same items, without the labels of any other split."""
        return replace(self, labels=self.labels[np.isin(self.splits, splits)[self.labels.item]])

    def votes(self, annotators: np.ndarray | None = None) -> np.ndarray:
        """[items, classes], from these annotators or from all."""
        labels = self.labels if annotators is None else self.labels[np.isin(self.labels.annotator, annotators)]
        return labels.votes(len(self.items), len(self.classes))
