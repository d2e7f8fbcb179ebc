"""Whether an annotator's labels have to do with the items, whatever their view of those is."""

from dataclasses import dataclass

import numpy as np

from perspray.auditing.expectation import Expectation
from perspray.auditing.marks import Marks

FEWEST_LABELS = 10
_SHARE_OF_CARELESS = 0.02, 0.25
_SMALLEST_SPREAD = 0.1
_ROUNDS = 30


@dataclass(frozen=True)
class Reliability:
    """Each is [annotators], and NaN under `FEWEST_LABELS`.

    `value` is the correlation of their labels with what was expected of them, drawn towards the usual one by how
    little is known. `unrelated` is the probability that it is truly 0. With `own_view`, much of it is owed to
    knowing their views. `typical` is the correlation of an annotator who is not unrelated.
    """

    value: np.ndarray
    unrelated: np.ndarray
    own_view: np.ndarray
    typical: float


def measure_reliability(marks: Marks, expectation: Expectation) -> Reliability:
    own, enough = marks.less_own_mean(marks.values), marks.counts >= FEWEST_LABELS
    value, unrelated = np.full((2, marks.annotators), np.nan)
    if not enough.any():
        return Reliability(value, unrelated, enough, np.nan)
    common, personal = (_correlation(marks, own, each) for each in (expectation.common, expectation.personal))
    variance = marks.by_annotator(own**2).sum(1) / np.maximum(marks.counts, 1)
    crowds = max(np.average(variance, weights=marks.counts), 1e-12)
    # Labels that hardly vary cannot correlate as highly. The cube root follows the biserial correction closely.
    reach = np.clip(variance / crowds, 1e-6, 1) ** (1 / 3)
    error = 1 / np.sqrt(np.maximum(marks.counts - 3, 1))
    expected, unrelated[enough], typical = _two_kinds(np.arctanh(personal[enough]), error[enough], reach[enough])
    value[enough] = (1 - unrelated[enough]) * np.tanh(expected)

    # One answer throughout has no correlation. It is telling where the crowd would have varied many times.
    varied = marks.by_annotator(expectation.common**2).sum(1)
    constant = enough & (variance < 1e-12) & (varied >= FEWEST_LABELS / 2)
    value[constant], unrelated[constant] = 0, 1
    gain = personal - common
    own_view = enough & (gain > 2 * error) & (gain > personal / 3)
    return Reliability(value, unrelated, own_view, float(np.tanh(typical)))


def _correlation(marks: Marks, own: np.ndarray, expected: np.ndarray) -> np.ndarray:
    products, *squares = (marks.by_annotator(each).sum(1) for each in (own * expected, own**2, expected**2))
    return np.clip(products / np.maximum(np.sqrt(squares[0] * squares[1]), 1e-9), -0.99, 0.99)


def _two_kinds(seen: np.ndarray, error: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """A mixture, on Fisher's scale, of annotators at 0 and of a normal population of others.

    Gives each one's expected value if they are of the others, their probability of being at 0, and the others' mean.
    """
    mean, spread, share = float(np.median(seen)), _SMALLEST_SPREAD, _SHARE_OF_CARELESS[0]
    for _ in range(_ROUNDS):
        total = np.hypot(spread * reach, error)
        log_odds = np.log(share / (1 - share) * total / error) + (((seen - mean * reach) / total) ** 2) / 2
        log_odds -= (seen / error) ** 2 / 2
        unrelated = (1 + np.tanh(log_odds / 2)) / 2
        trust = (spread * reach / total) ** 2
        expected = mean + trust * (seen / reach - mean)
        weights = 1 - unrelated + 1e-9
        mean = float(np.average(seen / reach, weights=weights * trust))
        scatter = np.average((expected - mean) ** 2 + spread**2 * (1 - trust), weights=weights)
        spread = max(float(np.sqrt(scatter)), _SMALLEST_SPREAD)
        share = float(np.clip(unrelated.mean(), *_SHARE_OF_CARELESS))
    return expected, unrelated, mean
