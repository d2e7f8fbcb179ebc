"""A rule with whatever it fitted on validation. The reducer and a loaded model both predict through this."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from perspray.corpus.corpus import Classes
from perspray.ensembles.metrics import Goal
from perspray.ensembles.rules import RULES, Predictions
from perspray.ensembles.split_labels import SplitLabels, likeliest
from perspray.ensembles.threshold import fit_threshold, labels_at
from perspray.training.probabilities import calibrate, fit_calibration


@dataclass(frozen=True)
class Ensemble:
    """One of the papers' `RULES`, or else a weighted mean, calibrated.

    With two classes, a `threshold` decides the labels. A mean has one fitted, and a user may give any rule one.
    """

    rule: str
    weights: tuple[float, ...] = ()
    scale: float = 1.0
    bias: tuple[float, ...] = ()
    threshold: float | None = None

    def predict(self, probabilities: np.ndarray, classes: Classes) -> Predictions:
        """From the members' probabilities [members, items, classes]."""
        if self.rule in RULES:
            labels, combined = RULES[self.rule](probabilities, classes.positive)
        else:
            combined = calibrate(np.tensordot(self.weights, probabilities, 1), self.scale, list(self.bias))
            labels = likeliest(combined, classes)
        if self.threshold is not None:
            labels = labels_at(self.threshold, combined, classes.positive)
        return Predictions(labels, combined)


def fit_mean(
    rule: str,
    probabilities: np.ndarray,
    observed: SplitLabels,
    goal: Goal,
    weigh: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
) -> tuple[Ensemble, Predictions]:
    """The ensemble fitted on all items, and cross-fitted predictions, each from a fit that did not see its item.

    `weigh` finds the members' weights from their probabilities and the shares of votes; without it they are equal.
    """
    classes = observed.classes

    def fitted(items: np.ndarray) -> Ensemble:
        seen, shares = probabilities[:, items], observed.shares[items]
        weights = weigh(seen, shares) if weigh else np.full(len(seen), 1 / len(seen))
        scale, bias = fit_calibration(np.tensordot(weights, seen, 1), shares)
        ensemble = Ensemble(rule, tuple(weights.tolist()), scale, tuple(bias))
        if len(classes) > 2:
            return ensemble
        scores = ensemble.predict(seen, classes).probabilities[:, classes.positive]
        return replace(ensemble, threshold=fit_threshold(scores, observed.gold[items], classes.positive, goal))

    labels, crossed = np.empty(observed.items, int), np.empty(observed.shares.shape)
    for fold in np.unique(observed.folds):
        held = observed.folds == fold
        labels[held], crossed[held] = fitted(~held).predict(probabilities[:, held], classes)
    return fitted(np.ones(observed.items, bool)), Predictions(labels, crossed)
