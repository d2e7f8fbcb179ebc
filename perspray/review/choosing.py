"""Choosing a threshold for a recall or a precision. Only validation labels are read here."""

import numpy as np

from perspray.ensembles.metrics import Goal, curve
from perspray.ensembles.threshold import fit_threshold
from perspray.errors import InputError
from perspray.perspectives.majority import NO_LABEL
from perspray.review.scored import ScoredRun
from perspray.review.words import flagged_items

_FEWEST_DECIMALS = 3
_MOST_DECIMALS = 17


def choose_threshold(scored: ScoredRun, target: dict[str, float]) -> float | None:
    """`target` has a `recall` or a `precision`, or is empty. Raises `InputError` if it cannot be met."""
    if "recall" in target:
        return _for_recall(scored, target["recall"])
    return _for_precision(scored, target["precision"]) if target else None


def _for_recall(scored: ScoredRun, recall: float) -> float:
    """The most precise threshold that catches at least this share."""
    chances, gold = _validation(scored)
    return _rounded(fit_threshold(chances, gold, 1, Goal("precision_at_recall", recall=recall)), chances)


def _for_precision(scored: ScoredRun, precision: float) -> float:
    """The threshold that catches most, of those that are this precise."""
    chances, gold = _validation(scored)
    threshold = _rounded(fit_threshold(chances, gold, 1, Goal("recall_at_precision", precision=precision)), chances)
    _, (precisions,), (recalls,) = curve(chances, gold, 1, np.ones((1, len(gold))))
    best = int(precisions.argmax())
    if precisions[best] < precision:
        # Rounded down, so that asking for the figure that is shown succeeds.
        reachable = np.floor(precisions[best] * 1000) / 1000
        raise InputError(
            f"No threshold reaches a precision of {precision:g} on the validation items. The highest is "
            f"{reachable:g}, with a recall of {recalls[best]:.3f}, at the threshold {threshold}"
        )
    return threshold


def _validation(scored: ScoredRun) -> tuple[np.ndarray, np.ndarray]:
    """For the items with a majority, their chance of a flag, and 1 where that majority flags them."""
    gold = scored.observed["validation"].gold
    wanted = scored.is_flagged(gold[gold != NO_LABEL])
    if wanted.all() or not wanted.any():
        raise InputError(
            f"The validation split has {'only' if wanted.any() else 'no'} {flagged_items(scored.corpus.classes)}, "
            "so no threshold can be chosen on it. Give one with --value"
        )
    return scored.chance_of_a_flag(scored.predictions["validation"])[gold != NO_LABEL], wanted.astype(int)


def _rounded(threshold: float, chances: np.ndarray) -> float:
    """A short number that flags the same items, so that the threshold which is shown is the one which is used."""
    flagged = np.count_nonzero(chances >= threshold)
    shorter = (round(threshold, decimals) for decimals in range(_FEWEST_DECIMALS, _MOST_DECIMALS))
    return next((each for each in shorter if np.count_nonzero(chances >= each) == flagged), threshold)
