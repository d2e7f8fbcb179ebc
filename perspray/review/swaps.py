"""Whether two models' labels differ by more than chance.

A bootstrap cannot tell where few labels differ. Four items fixed and none broken give an interval that leaves out 0,
and yet two equally good models do that, one way or the other, one time in eight.
"""

import numpy as np
from scipy.special import bdtr

from perspray.corpus.corpus import Labels
from perspray.ensembles.bootstrap import resamples
from perspray.ensembles.metrics import Goal, Scorer
from perspray.ensembles.rules import Predictions
from perspray.ensembles.split_labels import SplitLabels

_SIGNIFICANT = 0.05
_ROUNDING = 1e-12


def is_lopsided(wins: int, losses: int) -> bool:
    """McNemar's exact test, from the counts of items that only one model or only the other gets right."""
    return bool(2 * bdtr(min(wins, losses), wins + losses, 0.5) <= _SIGNIFICANT)


def outlasts_swapping(metric: str, first: Predictions, second: Predictions, observed: SplitLabels) -> bool:
    """Whether so large a difference in the metric is rare when each item's two predictions are swapped at random."""
    # Every item stands twice, once with each model's prediction, and a weighting takes one of the two copies.
    labels, items = observed.labels, observed.items
    twice = Labels(np.r_[labels.item, labels.item + items], np.tile(labels.annotator, 2), np.tile(labels.value, 2))
    both = Predictions(np.r_[first.labels, second.labels], np.r_[first.probabilities, second.probabilities])
    scorer = Scorer(both, SplitLabels(twice, 2 * items, observed.annotators, observed.classes), Goal(metric))

    is_swapped = np.random.default_rng(0).integers(2, size=resamples(items).shape).astype(float)
    is_swapped[0] = 0
    of_first = np.hstack([1 - is_swapped, is_swapped])
    gaps = np.abs(scorer.score(metric, of_first) - scorer.score(metric, 1 - of_first))
    return bool(np.mean(gaps >= gaps[0] - _ROUNDING) <= _SIGNIFICANT)
