"""How much of a score, or of a difference, is noise from the sample of items."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

# A bootstrap cannot draw an error that the sample lacks, so on a handful of items its interval can be a point.
FEW_ITEMS = 30
_MOST_CELLS = 5_000_000


@lru_cache(maxsize=4)
def resamples(items: int) -> np.ndarray:
    """Item weights [1 + resamples, items]: all ones, then bootstrap counts. Always the same, so scores are paired."""
    count = int(np.clip(_MOST_CELLS // items, 200, 1000))
    draws = np.random.default_rng(0).integers(items, size=(count, items))
    return np.stack([np.ones(items), *(np.bincount(draw, minlength=items) for draw in draws)])


def interval(scores: np.ndarray) -> tuple[float, float, float]:
    """From scores under `resamples`: the score itself, and its 95% percentile interval where it is defined."""
    defined = scores[1:][~np.isnan(scores[1:])]
    low, high = np.quantile(defined, [0.025, 0.975]) if len(defined) else (np.nan, np.nan)
    return float(scores[0]), float(low), float(high)


def interval_or_none(scores: np.ndarray) -> tuple[float, float] | None:
    """The ends of `interval`, or None for a score that is undefined."""
    value, low, high = interval(scores)
    return None if np.isnan(value) else (low, high)


def with_seed_noise(scores: np.ndarray, by_seed: np.ndarray) -> np.ndarray:
    """A mean over seeds under `resamples`, widened by Student's t on its values `by_seed`. One seed widens nothing."""
    if len(by_seed) < 2:
        return scores
    luck = np.random.default_rng(0).standard_t(len(by_seed) - 1, len(scores) - 1)
    return scores + np.r_[0, luck * by_seed.std(ddof=1) / np.sqrt(len(by_seed))]


def choose(scores: Sequence[np.ndarray], costs: Sequence[Any], sign: int, errors: float = 1) -> int:
    """The cheapest candidate within so many standard `errors` of the best: those of their paired difference.

    Among equally cheap ones, the better; among equally good ones, the first. `scores` are under `resamples`.
    """
    best = max(scores, key=lambda each: sign * each[0])
    close = [index for index, each in enumerate(scores) if not is_beaten(each, best, sign, errors)]
    return min(close, key=lambda index: (costs[index], -sign * scores[index][0]))


def is_beaten(own: np.ndarray, other: np.ndarray, sign: int, errors: float) -> bool:
    """Whether `other` is better by over so many standard `errors`. A score that is undefined is beaten by any."""
    gain = sign * (other - own)
    return not gain[0] <= errors * np.nanstd(gain[1:])
