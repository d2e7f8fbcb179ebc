"""Whether a model knows more than a guess that ignores the text."""

import numpy as np

from perspray.ensembles.bootstrap import interval, resamples
from perspray.ensembles.metrics import Goal, Scorer
from perspray.ensembles.rules import RULES
from perspray.ensembles.split_labels import SplitLabels
from perspray.review.scored import ScoredRun
from perspray.training.probabilities import calibrate, fit_calibration

_METRIC = "cross_entropy"


def against_the_floor(scored: ScoredRun) -> tuple[float, float, float]:
    """The model's test cross-entropy less the floor's, with its paired 95% interval. Below 0 the model is better.

    The floor says the training shares of every item, or the validation shares if those do better. Otherwise
    calibration alone would beat it, wherever the training items were sampled differently.
    """
    validation, test = scored.observed["validation"], scored.observed["test"]
    predictions = scored.predictions["test"]

    def score(probabilities: np.ndarray) -> np.ndarray:
        scorer = Scorer(predictions._replace(probabilities=probabilities), test, Goal(_METRIC))
        return scorer.score(_METRIC, resamples(test.items))

    probabilities = predictions.probabilities
    # The papers' rules ship uncalibrated, and one that ranks the items well could still lose to the floor.
    if scored.ensemble.rule in RULES:
        calibration = fit_calibration(scored.predictions["validation"].probabilities, validation.shares)
        probabilities = calibrate(probabilities, *calibration)
    priors = [each.shares.mean(0) for each in (SplitLabels.of(scored.corpus, "train"), validation)]
    floor = min((score(np.tile(prior, (test.items, 1))) for prior in priors), key=lambda draws: draws[0])
    return interval(score(probabilities) - floor)
