"""Two runs compared, as the terminal and a notebook show it."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from perspray.console import counted, score_figure
from perspray.display import Block, Shown
from perspray.report.audit_words import shortened
from perspray.review.comparison import CHANGES, Differences

_VERDICTS = {"cross_entropy": "In how well its probabilities match the votes", "macro_f1": "In its labels"}
_ITEMS_SHOWN = 5
_CHARACTERS_SHOWN = 70


@dataclass(frozen=True)
class Comparison(Differences, Shown):
    """The differences of two runs, with their words."""

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `--json` prints it. An undefined score is None."""
        return {
            "first": self.first,
            "second": self.second,
            "items": self.items,
            "scores": json.loads(self.scores.set_index("metric").to_json(orient="index", double_precision=15)),
            "changed": json.loads(self.changed.to_json(orient="records", double_precision=15)),
            "notes": self.notes,
        }

    def blocks(self) -> list[Block]:
        rows = [
            (row.metric, score_figure(row.first), score_figure(row.second), _difference(row), row.better)
            for row in self.scores.itertuples()
        ]
        return [
            self._which_items(),
            " ".join(_verdict(row) for row in self.scores.itertuples() if row.metric in _VERDICTS),
            pd.DataFrame(rows, columns=["metric", "first", "second", "difference, with its 95% interval", "better"]),
            *self._changes(),
            " ".join(self.notes),
        ]

    def _which_items(self) -> str:
        shared = counted(self.items["shared"], "test item")
        text = f"The first run is {self.first}, and the second is {self.second}. They share {shared}."
        if seen := self.items["seen"]:
            text += f" Left out, since one of the runs trained or validated on them: {seen:,}."
        if unshared := self.items["unshared"]:
            text += f" Left out, since only one run tests them: {unshared:,}."
        return text

    def _changes(self) -> list[Block]:
        if self.changed.empty:
            return ["Both give every item the same label."]
        counts = self.changed["change"].value_counts()
        kinds = ", ".join(f"{counts[kind]:,} {kind}" for kind in CHANGES if kind in counts)
        shown = self.changed.groupby("change", sort=False).head(_ITEMS_SHOWN)
        texts = [shortened(text, _CHARACTERS_SHOWN) for text in shown["text"]]
        some = " These moved furthest, and --json lists all." if len(shown) < len(self.changed) else ""
        return [
            f"The second run changes the label of {counted(len(self.changed), 'item')}: {kinds}.{some}",
            shown.assign(text=texts)[["text", "item", "majority", "first", "second", "change"]].fillna(""),
        ]


def _verdict(row: Any) -> str:
    if np.isnan(row.difference):
        return f"{row.metric} is undefined on these items."
    finding = {"second": "is better than", "first": "is worse than", "neither": "is within noise of"}[row.better]
    return f"{_VERDICTS[row.metric]} ({row.metric}), the second {finding} the first."


def _difference(row: Any) -> str:
    return "undefined" if np.isnan(row.difference) else f"{row.difference:+z.3f} ({row.low:+z.3f} to {row.high:+z.3f})"
