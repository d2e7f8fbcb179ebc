"""A named set of annotators."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Perspective:
    """`annotators` are indexes, or None for all. With `items`, it trains on those alone."""

    name: str
    annotators: np.ndarray | None = None
    items: np.ndarray | None = None


# A grouping's perspectives, by cluster count; under None where it has no count to choose.
Cuts = dict[int | None, list[Perspective]]


def with_grouping(grouping: str, perspective: str) -> str:
    """A perspective's name with its grouping's in front, unless a trait of that name stands there already."""
    prefix = f"{grouping}: "
    return perspective if perspective.casefold().startswith(prefix.casefold()) else prefix + perspective
