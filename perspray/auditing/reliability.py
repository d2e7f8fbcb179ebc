"""Whether an annotator's labels have to do with the items, whatever their view of those is."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from perspray.auditing.expectation import Expectation
from perspray.auditing.marks import Marks

FEWEST_LABELS = 10
_SHARE_OF_CARELESS = 0.02, 0.25
_SMALLEST_SPREAD = 0.1
_ROUNDS = 30
# So many standard errors below 0, a correlation is no bad luck: the annotator runs against the crowd.
_CONTRARY = 3
# So many of their labels would colleagues have given otherwise, for one answer throughout to be telling.
_TELLING_DISSENT = 10
# So many times likelier must an annotator's labels be if they follow the items, for that to count as shown.
_EVIDENCE_OF_CARE = 2
# The share of an annotator's correlation that knowing their views must bring.
_GAIN_OF_A_VIEW = 1 / 5


@dataclass(frozen=True)
class Reliability:
    """Each is [annotators], and NaN or False under `FEWEST_LABELS`.

    `value` is the correlation of their labels with what was expected of them, drawn towards the usual one by how
    little is known. `unrelated` is the probability that it is truly 0 or less. With `shows_care`, their own labels
    speak against that, and not just the rarity of careless annotators. With `own_view`, much of the correlation is
    owed to knowing their views.
    """

    value: np.ndarray
    unrelated: np.ndarray
    shows_care: np.ndarray
    own_view: np.ndarray


def measure_reliability(marks: Marks, expectation: Expectation) -> Reliability:
    own, enough = marks.less_own_mean(marks.values), marks.counts >= FEWEST_LABELS
    value, unrelated, evidence = np.full((3, marks.annotators), np.nan)
    if not enough.any():
        return Reliability(value, unrelated, enough, enough)
    common, personal = (_correlation(marks, own, each) for each in (expectation.common, expectation.personal))
    variance = marks.by_annotator(own**2).sum(1) / np.maximum(marks.counts, 1)
    crowds = max(np.average(variance, weights=marks.counts), 1e-12)
    # Labels that hardly vary cannot correlate as highly. The cube root follows the biserial correction closely.
    reach = np.clip(variance / crowds, 1e-6, 1) ** (1 / 3)
    error = 1 / np.sqrt(np.maximum(marks.counts - 3, 1))
    seen = np.arctanh(personal)
    # They are of neither kind, and one of them would widen the population until it took in the careless.
    contrary = enough & (seen < -_CONTRARY * error)
    value[contrary], unrelated[contrary] = personal[contrary], 1
    if (rest := enough & ~contrary).any():
        expected, unrelated[rest], evidence[rest] = _two_kinds(seen[rest], error[rest], reach[rest])
        value[rest] = (1 - unrelated[rest]) * np.tanh(expected)

    # One answer throughout has no correlation. It is telling where the crowd would have varied many times.
    varied = marks.by_annotator(expectation.common**2).sum(1)
    dissent = marks.by_annotator(1 - marks.agreeing / marks.colleagues)
    constant = enough & (variance < 1e-12) & ((varied >= FEWEST_LABELS / 2) | (dissent >= _TELLING_DISSENT))
    value[constant], unrelated[constant] = 0, 1
    # Leaving out a careless colleague makes anybody's labels easier to foresee, and is no view of their own.
    care = (1 - np.nan_to_num(unrelated))[marks.labels.annotator, None]
    careful_colleagues = marks.less_own_mean(marks.of_colleagues(care * own) / (marks.of_colleagues(care) + 1))
    gain = personal - np.maximum(common, _correlation(marks, own, careful_colleagues))
    own_view = enough & (gain > 2 * error) & (gain > _GAIN_OF_A_VIEW * personal)
    # Where the whole crowd is near 0, a correlation far below it would count as evidence too.
    shows_care = (evidence >= np.log(_EVIDENCE_OF_CARE)) & (personal > 0)
    return Reliability(value, unrelated, shows_care, own_view)


def _correlation(marks: Marks, own: np.ndarray, expected: np.ndarray) -> np.ndarray:
    products, *squares = (marks.by_annotator(each).sum(1) for each in (own * expected, own**2, expected**2))
    return np.clip(products / np.maximum(np.sqrt(squares[0] * squares[1]), 1e-9), -0.99, 0.99)


def _two_kinds(seen: np.ndarray, error: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A mixture, on Fisher's scale, of annotators at 0 and of a normal population of others.

    Gives each one's expected value if they are of the others, their probability of being at 0, and the logarithm
    of how many times likelier what was `seen` is if they are of the others.
    """
    mean, spread, share = float(np.median(seen)), _SMALLEST_SPREAD, _SHARE_OF_CARELESS[0]
    for _ in range(_ROUNDS):
        total = np.hypot(spread * reach, error)
        evidence = _log_density(seen, mean * reach, total) - _log_density(seen, 0, error)
        unrelated = expit(logit(share) - evidence)
        trust = (spread * reach / total) ** 2
        expected = mean + trust * (seen / reach - mean)
        weights = 1 - unrelated + 1e-9
        mean = float(np.average(seen / reach, weights=weights * trust))
        scatter = np.average((expected - mean) ** 2 + spread**2 * (1 - trust), weights=weights)
        spread = max(float(np.sqrt(scatter)), _SMALLEST_SPREAD)
        share = float(np.clip(unrelated.mean(), *_SHARE_OF_CARELESS))
    return expected, unrelated, evidence


def _log_density(values: np.ndarray, mean: np.ndarray | float, deviation: np.ndarray) -> np.ndarray:
    """Of a normal distribution, less a constant."""
    return -np.log(deviation) - ((values - mean) / deviation) ** 2 / 2
