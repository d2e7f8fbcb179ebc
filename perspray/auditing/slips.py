"""Labels that are likely slips: far from what this very annotator was expected to say, and shared by next to nobody."""

import numpy as np
from scipy.special import logit

from perspray.auditing.expectation import Expectation
from perspray.auditing.marks import Marks

_FEWEST_COLLEAGUES = 2
_SHARE_WHO_MAY_AGREE = 0.1
_MOST_CHANCE = 0.15
# Where positives are rare, each lone one is unlikely. So the item must make it less likely than it usually is.
_MOST_OF_THE_USUAL_CHANCE = 0.5
# This is a share of the whole scale.
_FAR_RATING = 0.6
# An annotator's own rate is drawn towards the crowd's by so many labels.
_LABELS_OF_THE_PRIOR = 10
_LABELS_FOR_A_FIT = 100_000


def find_slips(marks: Marks, expectation: Expectation, ordinal: bool) -> tuple[np.ndarray, np.ndarray]:
    """The places of the likely slips among `marks`, the likeliest first, and the surprise of each, from 0 to 1.

    The surprise of a class is 1 less its chance. That of a rating is its distance from the expected one.
    """
    if ordinal:
        surprise = np.abs(marks.less_own_mean(marks.values) - expectation.personal)[:, 0].clip(max=1)
        is_far = surprise >= _FAR_RATING
    else:
        chance, usual_chance = _chances(marks, expectation)
        surprise = 1 - chance
        is_far = chance <= np.minimum(_MOST_CHANCE, _MOST_OF_THE_USUAL_CHANCE * usual_chance)
    is_alone = (marks.colleagues >= _FEWEST_COLLEAGUES) & (marks.agreeing <= _SHARE_WHO_MAY_AGREE * marks.colleagues)
    places = np.flatnonzero(is_far & is_alone)
    places = places[np.argsort(-surprise[places], kind="stable")]
    return places, surprise[places]


def _chances(marks: Marks, expectation: Expectation) -> tuple[np.ndarray, np.ndarray]:
    """[labels], twice: the chance that this annotator gives this label to this item, and to any item."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import scale

    sums = marks.by_annotator(marks.values) + _LABELS_OF_THE_PRIOR * marks.values.mean(0)
    usual = (sums / (marks.counts[:, None] + _LABELS_OF_THE_PRIOR))[marks.labels.annotator]
    here, sample = usual.copy(), np.random.default_rng(0).permutation(len(usual))[:_LABELS_FOR_A_FIT]
    for column, values in enumerate(marks.values.T):
        if np.ptp(values[sample]):
            features = scale(np.stack([logit(usual[:, column]), expectation.personal[:, column]], 1))
            fitted = LogisticRegression().fit(features[sample], values[sample])
            here[:, column] = fitted.predict_proba(features)[:, 1]
    of_this_item, of_any_item = (np.where(marks.values, each, 1 - each).min(1) for each in (here, usual))
    return of_this_item, of_any_item
