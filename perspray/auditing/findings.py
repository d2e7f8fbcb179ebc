"""What is said of each annotator, in words."""

import numpy as np
from scipy.special import ndtr

from perspray.auditing.reliability import Reliability
from perspray.auditing.strictness import Strictness

TYPICAL = "typical"
STRICT = "strict"
LENIENT = "lenient"
OWN_VIEW = "a view of their own"
CARELESS = "careless"
UNEXPLAINED = "careless or a view of their own"
TOO_FEW = "too few labels to say"
UNCLEAR = "unclear"
FINDINGS = (TYPICAL, STRICT, LENIENT, OWN_VIEW, CARELESS, UNEXPLAINED, TOO_FEW, UNCLEAR)

# Somebody is called careless only at odds of two to one, and is cleared only at four to one.
_LIKELY = 2 / 3
_UNLIKELY = 1 / 5
_FALSE_DISCOVERIES = 0.05
# In standard deviations of the labels. With enough labels any gap is significant, and a smaller one is no matter.
_NOTABLE_GAP = 0.2


def findings(strictness: Strictness, reliability: Reliability, deviation: float, has_texts: bool) -> np.ndarray:
    """[annotators]. `deviation` is the standard deviation of all marks."""
    notable = _discovered(strictness.value / strictness.error) & (np.abs(strictness.value) >= _NOTABLE_GAP * deviation)
    # Where positives are rare, tossing a coin is stricter than the crowd too.
    notable &= reliability.unrelated <= 1 - _LIKELY
    is_cleared = reliability.shows_care & (reliability.unrelated <= _UNLIKELY)
    in_order = {
        TOO_FEW: np.isnan(reliability.unrelated),
        OWN_VIEW: reliability.own_view & is_cleared,
        CARELESS if has_texts else UNEXPLAINED: reliability.unrelated >= _LIKELY,
        STRICT: notable & (strictness.value > 0),
        LENIENT: notable & (strictness.value < 0),
        TYPICAL: is_cleared,
    }
    return np.select(list(in_order.values()), list(in_order), UNCLEAR).astype(object)


def finding_of_a_group(strictness: float, deviation: float, of_members: list[str]) -> str:
    """What most of its members are, if that is more than strict or lenient."""
    for finding in CARELESS, UNEXPLAINED, OWN_VIEW:
        if 2 * of_members.count(finding) > len(of_members):
            return finding
    # A group's mean is less noisy than one annotator's, so half the gap is notable.
    if abs(strictness) < _NOTABLE_GAP * deviation / 2:
        return TYPICAL
    return STRICT if strictness > 0 else LENIENT


def _discovered(scores: np.ndarray) -> np.ndarray:
    """Which standard scores stand out, by Benjamini and Hochberg's rule."""
    p_values = 2 * ndtr(-np.abs(scores))
    rising = np.sort(p_values[~np.isnan(p_values)])
    passed = rising[rising <= _FALSE_DISCOVERIES * np.arange(1, len(rising) + 1) / max(len(rising), 1)]
    return p_values <= passed.max(initial=-1)
