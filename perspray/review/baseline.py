"""The model against one that was trained on the majority vote."""

from dataclasses import dataclass

import numpy as np

from perspray.ensembles.bootstrap import interval, resamples
from perspray.review.counts import Share, share_of
from perspray.review.scored import ScoredRun


@dataclass(frozen=True)
class Baseline:
    """Its `recall` on test. `low` and `high` are the paired 95% interval of the model's recall less that."""

    recall: Share
    low: float
    high: float


def against_the_majority_vote(scored: ScoredRun) -> Baseline | None:
    """The baseline flags as many test items as the model, so that neither gains by its threshold.

    None if the run has no baseline, or if there is nothing to catch or nothing is flagged.
    """
    predictions, flags = scored.baseline(), scored.flags("test")
    wanted = scored.is_flagged(scored.observed["test"].gold)
    if predictions is None or not wanted.any() or not flags.any():
        return None
    weights = resamples(len(flags))
    weights = weights[weights @ wanted > 0]
    # Each resample draws another number of the model's flags, and the baseline is given that many again.
    order = np.argsort(-scored.chance_of_a_flag(predictions), kind="stable")
    ranked = weights[:, order]
    theirs = np.clip((weights @ flags)[:, None] - (ranked.cumsum(1) - ranked), 0, ranked)
    _, low, high = interval((weights @ (flags & wanted) - theirs @ wanted[order]) / (weights @ wanted))
    return Baseline(share_of(theirs[0] > 0, wanted[order]), low, high)
