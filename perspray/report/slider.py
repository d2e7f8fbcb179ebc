"""The page's slider. Every figure at every threshold is worked out here, and its script only shows them."""

from dataclasses import dataclass

from perspray.report.flag_words import MEASURES, catches, share_cell, table_notes
from perspray.review.counts import Counts, count
from perspray.review.scored import HELD_OUT, ScoredRun
from perspray.review.words import threshold_figure

# Where the class is rare, most items lie below 0.01, and a high recall is found only there.
_STEPS = [0, 0.001, 0.002, 0.005, *(step / 100 for step in range(1, 101))]


@dataclass(frozen=True)
class Slider:
    """Each of `cuts` has a `threshold`, a `sentence`, and the `cells` of both tables, row by row.

    `start` is the place of the model's own. `groups` has each group's title and its count of annotators.
    """

    cuts: list[dict[str, str | list[str]]]
    start: int
    measures: list[str]
    groups: list[tuple[str, int]]
    notes: list[str]


def slider_of(scored: ScoredRun) -> Slider:
    """It has one cut if the classes have no order."""
    # The median of ratings is in the flagged half of the scale from a chance of one half.
    own = 0.5 if scored.threshold is None else scored.threshold
    steps = _STEPS if scored.has_cuts else []
    below, above = [each for each in steps if each < own], [each for each in steps if each > own]
    thresholds = [*below, None, *above]
    by_split = [count(scored, split, thresholds) for split in HELD_OUT]
    cuts: list[dict[str, str | list[str]]] = [
        {
            "threshold": threshold_figure(own if threshold is None else threshold),
            "sentence": catches(scored.corpus.classes, validation, "On the validation items, the model"),
            "cells": _cells(validation, test),
        }
        for threshold, validation, test in zip(thresholds, *by_split, strict=True)
    ]
    groups = [(scored.groups.title(name), len(who)) for name, who in scored.groups.shown.items()]
    return Slider(cuts, len(below), list(MEASURES.values()), groups, table_notes(scored))


def _cells(*splits: Counts) -> list[str]:
    of_all = [getattr(each, measure) for measure in MEASURES for each in splits]
    of_groups = [each.missed[name] for name in splits[0].missed for each in splits]
    return list(map(share_cell, of_all + of_groups))
