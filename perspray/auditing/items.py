"""Which items are disputed, and where another label is worth most."""

import numpy as np

from perspray.auditing.groups import Departure
from perspray.auditing.marks import Marks

_FEWEST_ON_A_SIDE = 2
_SHORTFALL = 0.5
# These are shares of the whole scale, which ratings seldom span.
_DISPUTED_GAP, _DISPUTED_GAP_OF_RATINGS = 0.6, 0.4


def worth_of_a_label(marks: Marks, from_text: np.ndarray) -> np.ndarray:
    """[items]: the expected squared error of an item's shares of votes, over n + 1 for its n labels.

    On average, one more label removes that much of it. The true shares are expected to be the votes, drawn towards
    what `from_text` [items, columns] says. So the error is high where votes are few, split or surprising.
    An item with no label has the error of a single one.
    """
    sizes = np.bincount(marks.labels.item, minlength=marks.items)[:, None]
    weight, sums = _labels_that_the_prior_is_worth(marks, from_text), marks.by_item(marks.values)
    expected = (sums + weight * from_text.clip(0.01, 0.99)) / (sizes + weight)
    # This is 1 for classes. Ratings vary less than a choice between the two ends of the scale would.
    overall = marks.values.mean(0)
    dispersion = marks.values.var(0) / np.maximum(overall * (1 - overall), 1e-12)
    of_one_label = dispersion * expected * (1 - expected)
    error = (sums / np.maximum(sizes, 1) - expected) ** 2 + of_one_label / (sizes + weight + 1)
    return (np.where(sizes > 0, error, of_one_label) / (sizes + 1)).sum(1)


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


def _labels_that_the_prior_is_worth(marks: Marks, from_text: np.ndarray) -> float:
    """The variance of labels within an item, over that of the items about their prior."""
    shared = marks.shared()
    if not len(shared.labels):
        return 1.0
    departures = shared.values - from_text[shared.labels.item]
    between = np.mean(departures * shared.of_colleagues(departures) / shared.colleagues[:, None])
    return float(np.clip((np.mean(departures**2) - between) / max(between, 1e-9), 0.1, 100))
