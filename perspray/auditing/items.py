"""Which items are disputed, which labels are likely slips, and where another label is worth most."""

import numpy as np

from perspray.auditing.expectation import Expectation
from perspray.auditing.groups import Departure
from perspray.auditing.marks import Marks

_FEWEST_ON_A_SIDE = 2
_SHORTFALL = 0.5
# These are shares of the whole scale, which ratings seldom span.
_DISPUTED_GAP, _DISPUTED_GAP_OF_RATINGS = 0.6, 0.4
_SLIP, _SLIP_OF_RATINGS = 0.85, 0.6
_SHARE_WHO_MAY_AGREE = 0.1


def worth_of_a_label(marks: Marks, from_text: np.ndarray) -> np.ndarray:
    """[items]: how far one more label is expected to lower the squared error of an item's shares of votes.

    That is the variance of a label on the item, over n (n + 1) for its n labels. The variance is that of its
    votes, drawn towards what `from_text` [items, columns] expects. An item with no label counts as having a half.
    """
    sizes = np.bincount(marks.labels.item, minlength=marks.items)[:, None]
    weight = _labels_that_the_prior_is_worth(marks, from_text)
    means = (marks.by_item(marks.values) + weight * from_text.clip(0.01, 0.99)) / (sizes + weight)
    counted = np.maximum(sizes[:, 0], 0.5)
    return (means * (1 - means)).sum(1) / (counted * (counted + 1))


def group_to_ask(departures: dict[str, Departure], items: int) -> np.ndarray:
    """[items]: the group that is furthest short of its share of all labels there, and has somebody left to ask.

    It is "" where no group is short by half a label.
    """
    best, shortfall = np.full(items, "", object), np.full(items, _SHORTFALL - 1e-9)
    for name, each in departures.items():
        sizes = each.inside + each.outside
        own = (each.inside.sum() / sizes.sum() * sizes - each.inside) * (each.inside < each.annotators)
        best[own > shortfall], shortfall = name, np.maximum(own, shortfall)
    return best


def disputes(departures: dict[str, Departure], items: int, ordinal: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each item's most telling gap between a group and the rest, that group, and the gap's weight; else NaN, "", 0."""
    gap, group, weight = np.full(items, np.nan), np.full(items, "", object), np.zeros(items)
    for name, each in departures.items():
        is_wide = np.abs(each.gap) >= (_DISPUTED_GAP_OF_RATINGS if ordinal else _DISPUTED_GAP)
        is_shared = np.minimum(each.inside, each.outside) >= _FEWEST_ON_A_SIDE
        wider = is_wide & is_shared & (each.weight > weight + 1e-9)
        gap[wider], group[wider], weight[wider] = each.gap[wider], name, each.weight[wider]
    return gap, group, weight


def slips(marks: Marks, expectation: Expectation, ordinal: bool) -> tuple[np.ndarray, np.ndarray]:
    """The places of the likely slips among `marks`, the likeliest first, and how far each is from its expectation.

    A slip is far from what this very annotator was expected to say, and next to none of its colleagues agree.
    """
    surprise = np.abs(marks.less_own_mean(marks.values) - expectation.personal).max(1)
    is_alone = (marks.colleagues >= _FEWEST_ON_A_SIDE) & (marks.agreeing <= _SHARE_WHO_MAY_AGREE * marks.colleagues)
    places = np.flatnonzero(is_alone & (surprise >= (_SLIP_OF_RATINGS if ordinal else _SLIP)))
    places = places[np.argsort(-surprise[places], kind="stable")]
    return places, np.minimum(surprise[places], 1)


def _labels_that_the_prior_is_worth(marks: Marks, from_text: np.ndarray) -> float:
    """The variance of labels within an item, over that of the items about their prior."""
    shared = marks.shared()
    if not len(shared.labels):
        return 1.0
    departures = shared.values - from_text[shared.labels.item]
    between = np.mean(departures * shared.of_colleagues(departures) / shared.colleagues[:, None])
    return float(np.clip((np.mean(departures**2) - between) / max(between, 1e-9), 0.1, 100))
