"""How much more often, or how much higher, each annotator marks than the crowd would on the same items."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import stdtrit

from perspray.auditing.marks import Marks

# An annotator's own variance is moderated by so many labels' worth of the crowd's.
_LABELS_OF_THE_PRIOR = 4
# For a first fit, which only has to show how far annotators differ.
_FIRST_RIDGE = 5.0
_SMALLEST_VARIANCE = 1e-9


@dataclass(frozen=True)
class Strictness:
    """Each is [annotators], and NaN for one who shares no item. `low` and `high` end the 95% interval.

    `shrunk` [annotators, columns] is drawn towards 0 by how little is known, and is for correcting labels.
    `spread` is the variance between annotators that is left once their errors are taken off.
    """

    value: np.ndarray
    error: np.ndarray
    low: np.ndarray
    high: np.ndarray
    shrunk: np.ndarray
    spread: float


def measure_strictness(marks: Marks) -> Strictness:
    """Each label is compared with the item's other labels, after those are corrected for who gave them."""
    marks = marks.shared()
    _, variance, spread = _gaps(marks, _effects(marks, _FIRST_RIDGE))
    pooled = np.nansum(variance * marks.counts**2) / max(len(marks.labels), 1)
    shrunk = _effects(marks, float(np.clip(pooled / max(spread, _SMALLEST_VARIANCE), 0.1, 1000)))
    value, variance, spread = _gaps(marks, shrunk)
    error = np.sqrt(variance)
    margin = error * stdtrit(marks.counts - 1 + _LABELS_OF_THE_PRIOR, 0.975)
    return Strictness(value, error, value - margin, value + margin, shrunk, spread)


def _effects(marks: Marks, ridge: float) -> np.ndarray:
    """[annotators, columns]: least squares on who judged and which item it was, with a ridge on the former."""

    def within_items(values: np.ndarray) -> np.ndarray:
        return marks.by_annotator(values - marks.by_item(values)[marks.labels.item] / (marks.colleagues + 1))

    shape = marks.annotators, marks.annotators
    normal = LinearOperator(shape, lambda each: within_items(each[marks.labels.annotator]) + ridge * each, dtype=float)
    steepness = LinearOperator(shape, lambda each: each / (marks.counts + ridge), dtype=float)
    return np.stack([cg(normal, within_items(column), M=steepness, maxiter=100)[0] for column in marks.values.T], 1)


def _gaps(marks: Marks, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Each annotator's mean gap from their colleagues, its variance, and the variance between annotators."""
    own, who = marks.values[:, 0], marks.labels.annotator
    known = marks.counts > 0
    if not known.any():
        return np.full(marks.annotators, np.nan), np.full(marks.annotators, np.nan), 0.0
    gaps = own - marks.of_colleagues(own - effects[who, 0]) / marks.colleagues
    counts = np.where(known, marks.counts, np.nan)
    means = marks.by_annotator(gaps) / counts
    squares = marks.by_annotator((gaps - means[who]) ** 2)
    pooled = max(squares.sum() / max(len(own) - known.sum(), 1), _SMALLEST_VARIANCE)
    moderated = (squares + _LABELS_OF_THE_PRIOR * pooled) / (counts - 1 + _LABELS_OF_THE_PRIOR)
    # The annotator is one of the crowd that they are compared with, which matters where it is small.
    own_share = 1 / known.sum()
    means = (1 - own_share) * means + own_share * effects[:, 0]
    variance = (1 - own_share) ** 2 * moderated / counts
    spread = np.average((means**2 - variance)[known], weights=marks.counts[known])
    return means, variance, max(float(spread), 0.0)
