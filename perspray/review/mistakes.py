"""Examples of a model's mistakes on the test items."""

from dataclasses import dataclass

import numpy as np

from perspray.perspectives.majority import NO_LABEL
from perspray.review.scored import ScoredRun

_EXAMPLES = 5


@dataclass(frozen=True)
class Mistake:
    """`chance` is the model's probability of a flag."""

    item: str
    text: str
    pair: str
    votes: str
    chance: float


def surest_mistakes(scored: ScoredRun) -> tuple[list[Mistake], list[Mistake]]:
    """The misses with the lowest chance of a flag, and the wrong flags with the highest."""
    corpus, observed = scored.corpus, scored.observed["test"]
    chances, flags = scored.chance_of_a_flag(scored.predictions["test"]), scored.flags("test")
    wanted, rows = scored.is_flagged(observed.gold), corpus.rows("test")

    def examples(order: np.ndarray, is_mistake: np.ndarray) -> list[Mistake]:
        places = order[is_mistake[order]][:_EXAMPLES]
        return [
            Mistake(corpus.items[row], corpus.texts[row], corpus.pairs[row], corpus.classes.in_words(votes), chance)
            for row, votes, chance in zip(rows[places], observed.votes[places], chances[places], strict=True)
        ]

    rising = np.argsort(chances, kind="stable")
    return examples(rising, wanted & ~flags), examples(rising[::-1], flags & ~wanted & (observed.gold != NO_LABEL))
