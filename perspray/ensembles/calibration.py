"""Turning a mean of members into probabilities that can be believed, and into a label."""

import numpy as np

from perspray.ensembles.metrics import Goal, curve
from perspray.ensembles.rules import class_by_class, softmax
from perspray.perspectives.majority import NO_LABEL

_RIDGE = 0.05
_NEWTON_STEPS = 50


def calibrate(probabilities: np.ndarray, scale: float, bias: list[float]) -> np.ndarray:
    return softmax(scale * _centred_logs(probabilities) + np.array(bias))


def fit_calibration(probabilities: np.ndarray, shares: np.ndarray) -> tuple[float, list[float]]:
    """The one scale, and the bias for each class, with the least cross-entropy against `shares` [items, classes]."""
    logs = _centred_logs(probabilities)
    centre = logs.mean(0)
    spread = max(float((logs - centre).std()), 1e-6)
    inputs, shares, classes = (logs - centre) / spread, class_by_class(shares), logs.shape[1]

    def fit(parameters: np.ndarray) -> tuple[np.ndarray, float]:
        p = softmax(parameters[0] * inputs + parameters[1:])
        return p, float(-(shares * np.log(np.maximum(p, 1e-300))).sum() + _RIDGE / 2 * parameters @ parameters)

    parameters = np.zeros(1 + classes)
    p, loss = fit(parameters)
    for _ in range(_NEWTON_STEPS):
        gradient = np.r_[((p - shares) * inputs).sum(), (p - shares).sum(0)] + _RIDGE * parameters
        centred = inputs - (p * inputs).sum(1, keepdims=True)
        hessian = np.empty((1 + classes, 1 + classes))
        hessian[0] = hessian[:, 0] = np.r_[(p * centred**2).sum(), (p * centred).sum(0)]
        hessian[1:, 1:] = np.diag(p.sum(0)) - p.T @ p
        step = np.linalg.solve(hessian + _RIDGE * np.eye(1 + classes), gradient)
        if step @ gradient < 1e-9:
            break
        while (tried := fit(parameters - step))[1] > loss and np.abs(step).max() > 1e-9:
            step /= 2
        parameters, (p, loss) = parameters - step, tried
    scale = float(parameters[0]) / spread
    return scale, (parameters[1:] - scale * centre).tolist()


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


def _centred_logs(probabilities: np.ndarray) -> np.ndarray:
    logs = np.log(np.maximum(class_by_class(probabilities), 1e-12))
    return logs - logs.mean(1, keepdims=True)
