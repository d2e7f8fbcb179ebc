"""Examples of a model's mistakes on the test items."""

from dataclasses import dataclass

import numpy as np

from perspray.ensembles.threshold import flagged_classes
from perspray.perspectives.majority import NO_LABEL
from perspray.review.scored import ScoredRun

_EXAMPLES = 5


@dataclass(frozen=True)
class Mistake:
    """Of the item's `labels`, so many are `flags`. `chance` is the model's probability of a flag."""

    item: str
    text: str
    pair: str
    flags: int
    labels: int
    chance: float


def surest_mistakes(scored: ScoredRun) -> tuple[list[Mistake], list[Mistake]]:
    """The misses with the lowest chance of a flag, and the wrong flags with the highest."""
    corpus, observed = scored.corpus, scored.observed["test"]
    flagging = observed.votes[:, flagged_classes(corpus.classes)].sum(1).tolist()
    labels = observed.votes.sum(1).tolist()
    chances, flags = scored.chance_of_a_flag(scored.predictions["test"]), scored.flags("test")
    wanted, rows = scored.is_flagged(observed.gold), corpus.rows("test")

    def examples(order: np.ndarray, is_mistake: np.ndarray) -> list[Mistake]:
        places = order[is_mistake[order]][:_EXAMPLES]
        return [
            Mistake(corpus.items[row], corpus.texts[row], corpus.pairs[row], flagging[at], labels[at], chances[at])
            for at, row in zip(places, rows[places], strict=True)
        ]

    rising = np.argsort(chances, kind="stable")
    return examples(rising, wanted & ~flags), examples(rising[::-1], flags & ~wanted & (observed.gold != NO_LABEL))
