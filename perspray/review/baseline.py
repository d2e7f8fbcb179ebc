"""The model against one that was trained on the majority vote."""

from dataclasses import dataclass

import numpy as np

from perspray.ensembles.bootstrap import interval, resamples
from perspray.ensembles.rules import Predictions
from perspray.review.counts import Share, share_of
from perspray.review.scored import ScoredRun
from perspray.review.swaps import is_lopsided


@dataclass(frozen=True)
class Baseline:
    """Its `recall` on test. `is_beyond_noise` says whether the model's differs from that by more than chance."""

    recall: Share
    is_beyond_noise: bool


def against_the_majority_vote(scored: ScoredRun, predictions: Predictions) -> Baseline | None:
    """The baseline flags as many test items as the model, so that neither gains by its threshold.

    `predictions` are the baseline's. None if there is nothing to catch or nothing is flagged.
    """
    flags = scored.flags("test")
    wanted = scored.is_flagged(scored.observed["test"].gold)
    if not wanted.any() or not flags.any():
        return None
    weights = resamples(len(flags))
    weights = weights[weights @ wanted > 0]
    # Each resample draws another number of the model's flags, and the baseline is given that many again.
    order = np.argsort(-scored.chance_of_a_flag(predictions), kind="stable")
    ranked = weights[:, order]
    theirs = np.clip((weights @ flags)[:, None] - (ranked.cumsum(1) - ranked), 0, ranked)
    _, low, high = interval((weights @ (flags & wanted) - theirs @ wanted[order]) / (weights @ wanted))
    their_flags = np.zeros_like(flags)
    their_flags[order] = theirs[0] > 0
    wins, losses = (int(np.sum(wanted & each)) for each in (flags & ~their_flags, their_flags & ~flags))
    return Baseline(share_of(their_flags, wanted), not low <= 0 <= high and is_lopsided(wins, losses))
