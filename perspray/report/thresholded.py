"""What `perspray threshold` shows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from perspray.display import Block, Shown
from perspray.report.flag_words import MEASURES, catches, share_cell, table_notes
from perspray.review.counts import Counts, Share, count
from perspray.review.scored import HELD_OUT, ScoredRun
from perspray.review.words import threshold_figure

# The table of cuts has the thresholds that flag these shares of the validation items. Even steps of probability
# would nearly all flag nothing where the class is rare.
_SHARES_FLAGGED = (0.9, 0.75, 0.6, 0.5, 0.4, 0.3, 0.2, 0.15, 0.1, 0.05, 0.02)


@dataclass(frozen=True)
class ThresholdResult(Shown):
    """What is caught and missed at one `threshold`. That is None for the ratings that a model gives by itself.

    `scores` has a row for each split and measure (recall, precision and flagged), and `groups` one for each group's
    misses on test. Both have the columns `value`, `low`, `high`, `count` and `total`. `cuts` has other thresholds,
    with their figures on validation.
    """

    threshold: float | None
    saved: bool
    scores: pd.DataFrame = field(repr=False)
    groups: pd.DataFrame = field(repr=False)
    cuts: pd.DataFrame = field(repr=False)
    _blocks: list[Block] = field(repr=False)

    def blocks(self) -> list[Block]:
        return self._blocks


def threshold_result(
    scored: ScoredRun, threshold: float | None, target: dict[str, float], saved: bool, notes: list[str]
) -> ThresholdResult:
    """`scored` is the run as it was. Without a `threshold`, this is about the model's own labels."""
    counts = {split: count(scored, split, [threshold])[0] for split in HELD_OUT}
    test, cuts = counts["test"], _cuts(scored)
    scores = [
        {"split": split, "measure": measure, **_columns(getattr(each, measure))}
        for split, each in counts.items()
        for measure in MEASURES
    ]
    sizes = {name: len(who) for name, who in scored.groups.shown.items()}
    groups = [{"group": name, "annotators": sizes[name], **_columns(share)} for name, share in test.missed.items()]

    cells = {split: [share_cell(getattr(each, measure)) for measure in MEASURES] for split, each in counts.items()}
    blocks: list[Block] = [
        _how_it_was_chosen(scored, threshold, target),
        catches(scored.corpus.classes, test, "On the test items, the model") + _short_of(target, test),
        pd.DataFrame({"with 95% intervals": list(MEASURES.values()), **cells}),
    ]
    if threshold not in (None, scored.threshold):
        before = count(scored, "test", [None])[0]
        blocks.append(catches(scored.corpus.classes, before, "On the same items, the model as it was"))
    if groups:
        missed = [(scored.groups.title(name), sizes[name], share_cell(share)) for name, share in test.missed.items()]
        blocks.append(pd.DataFrame(missed, columns=["group", "annotators", "missed on test"]))
    blocks.append("\n".join(table_notes(scored)))
    if threshold is None:
        blocks += [
            "Other thresholds, on the validation items:",
            cuts.assign(threshold=cuts["threshold"].map(threshold_figure)),
        ]
    return ThresholdResult(
        scored.threshold if threshold is None else threshold,
        saved,
        pd.DataFrame(scores),
        pd.DataFrame(groups, columns=["group", "annotators", *_columns(Share(0, 0))]),
        cuts,
        [*blocks, *notes],
    )


def _columns(share: Share) -> dict[str, Any]:
    low, high = share.interval
    return {"value": share.value, "low": low, "high": high, "count": share.count, "total": share.total}


def _cuts(scored: ScoredRun) -> pd.DataFrame:
    chances = scored.chance_of_a_flag(scored.predictions["validation"])
    thresholds = sorted({float(f"{each:.2g}") for each in np.quantile(chances, 1 - np.array(_SHARES_FLAGGED))})
    counts = count(scored, "validation", list(thresholds))
    measures = {measure: [getattr(each, measure).value for each in counts] for measure in MEASURES}
    return pd.DataFrame({"threshold": thresholds, **measures})


def _how_it_was_chosen(scored: ScoredRun, threshold: float | None, target: dict[str, float]) -> str:
    own = "" if scored.threshold is None else threshold_figure(scored.threshold)
    if threshold is None:
        return f"The model's threshold is {own}." if own else "The model gives ratings, and has no threshold."
    sentence = f"The threshold is {threshold_figure(threshold)}"
    for measure, level in target.items():
        sentence += f", chosen on the validation items for a {measure} of at least {level:g}"
    return sentence + (f", in place of the model's {own}." if own and threshold != scored.threshold else ".")


def _short_of(target: dict[str, float], test: Counts) -> str:
    """The cut that just meets a target on some items misses it on others about half the time."""
    for measure, level in target.items():
        share = getattr(test, measure)
        if share.value < level:
            by = "by more than the noise of the test items" if share.interval[1] < level else "though within noise"
            return f" That {measure} is short of the target, {by}. To leave a margin, ask for a higher one."
    return ""
