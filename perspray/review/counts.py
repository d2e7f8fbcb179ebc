"""What a set of flags catches and misses, as counts with their intervals."""

import math
from dataclasses import dataclass

import numpy as np

from perspray.perspectives.majority import NO_LABEL
from perspray.review.scored import ScoredRun

# The normal quantile of a 95% interval.
_Z = 1.959963984540054


@dataclass(frozen=True)
class Share:
    """`count` of `total` items. With no items, its value and its interval are NaN."""

    count: int
    total: int

    @property
    def value(self) -> float:
        return self.count / self.total if self.total else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        if not self.total:
            return math.nan, math.nan
        centre = self.count + _Z**2 / 2
        half = _Z * math.sqrt(self.count * (1 - self.value) + _Z**2 / 4)
        return max(0.0, (centre - half) / (self.total + _Z**2)), min(1.0, (centre + half) / (self.total + _Z**2))


@dataclass(frozen=True)
class Counts:
    """For one split. Tied items count only in `flagged`.

    `missed` has, for each group, the items that its own majority flags and the model does not.
    """

    recall: Share
    precision: Share
    flagged: Share
    missed: dict[str, Share]


def count(scored: ScoredRun, split: str, thresholds: list[float | None]) -> list[Counts]:
    """At each threshold, where None stands for the model's own labels."""
    observed = scored.observed[split]
    wanted, decided = scored.is_flagged(observed.gold), observed.gold != NO_LABEL
    by_group = {name: scored.is_flagged(observed.gold_of(who)) for name, who in scored.groups.shown.items()}
    return [
        Counts(
            recall=share_of(flags, wanted),
            precision=share_of(wanted, flags & decided),
            flagged=Share(int(flags.sum()), len(flags)),
            missed={name: share_of(~flags, theirs) for name, theirs in by_group.items()},
        )
        for flags in (scored.flags(split, threshold) for threshold in thresholds)
    ]


def share_of(these: np.ndarray, among: np.ndarray) -> Share:
    return Share(int(np.count_nonzero(these & among)), int(np.count_nonzero(among)))
