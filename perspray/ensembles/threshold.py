"""From the probability of the positive class to a label."""

import numpy as np

from perspray.corpus.corpus import Classes
from perspray.ensembles.metrics import Goal, curve
from perspray.errors import InputError, listed, set_option
from perspray.perspectives.majority import NO_LABEL
from perspray.training.probabilities import calibrate, fit_calibration


def labels_at(threshold: float, probabilities: np.ndarray, positive: int) -> np.ndarray:
    """[items, 2] to [items]."""
    return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)


def flagged_classes(classes: Classes) -> np.ndarray:
    """The classes that count as a flag, in rising order.

    That is the positive one. Of ratings it is those above the middle of the scale, or those below it if the
    positive class is there.
    """
    if not classes.ordinal:
        return np.array([classes.positive])
    half = len(classes) // 2
    return np.arange(half) if classes.positive < half else np.arange(len(classes) - half, len(classes))


def check_share(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        hint = f" For {value:g}%, write {value / 100:g}" if 1 < value <= 100 else ""
        raise InputError(f"The {name} must be from 0 to 1, and is {value:g}.{hint}")


def require_two_classes(classes: Classes) -> None:
    """Raise `InputError` unless a threshold can decide the label."""
    if len(classes) == 2:
        return
    label = "a rating" if classes.ordinal else "the likeliest"
    flagged = [value for index in flagged_classes(classes) for value in classes.values[index]]
    raise InputError(
        f"This model has {len(classes)} classes ({listed(classes.names)}) and its label is {label}, so it takes no "
        f"threshold. For a model that does, sweep with {set_option('data.positive', *flagged)}"
    )


def fit_threshold(scores: np.ndarray, gold: np.ndarray, positive: int, goal: Goal) -> float:
    """The probability from which an item is called positive.

    A goal that holds a precision or a recall is met on the labels themselves. For any other, the best cut on a
    small set would follow its noise, so it is the best under a logistic curve fitted to the labels.
    """
    scores, gold = scores[gold != NO_LABEL], (gold[gold != NO_LABEL] == positive).astype(int)
    if len(np.unique(gold)) < 2:
        return 0.5
    thresholds, (precision,), (recall,) = curve(scores, gold, 1, np.ones((1, len(gold))))
    if goal.metric == "recall_at_precision":
        reached = precision >= goal.precision
        cut = np.argmax(recall * reached if reached.any() else precision)
    elif goal.metric == "precision_at_recall":
        cut = np.argmax(precision * (recall >= goal.recall))
    else:
        both, falling = np.stack([1 - scores, scores], 1), np.argsort(-scores)
        smooth = calibrate(both[falling], *fit_calibration(both, np.eye(2)[gold]))[:, 1]
        called = np.searchsorted(-scores[falling], -thresholds, side="right")
        cut = np.argmax(_expected(goal.metric, smooth.cumsum()[called - 1], called, smooth.sum(), len(gold)))
    return float(thresholds[cut : cut + 2].mean())


def _expected(metric: str, hits: np.ndarray, called: np.ndarray, positives: float, items: int) -> np.ndarray:
    """A score for each cut, up to a factor. Metrics that no cut changes, or that an extreme one wins, use macro-F1."""
    rejections = items - positives - (called - hits)
    match metric:
        case "f1":
            return hits / (called + positives)
        case "accuracy":
            return hits + rejections
        case "macro_recall":
            return hits / positives + rejections / (items - positives)
    return hits / (called + positives) + rejections / (2 * items - called - positives)
