"""What a sweep would train, as the terminal and a notebook show it."""

from dataclasses import dataclass, field

import pandas as pd

from perspray.console import duration
from perspray.display import Block, Shown
from perspray.perspectives.groupings import Grouping
from perspray.study.forecast import Forecast
from perspray.study.plan import Plan


@dataclass(frozen=True)
class DryRun(Shown):
    """`seconds` is an estimate for this machine, if nothing is stored and no fine-tune stops early."""

    seconds: float
    plan: Plan = field(repr=False)
    forecasts: list[Forecast] = field(repr=False)

    @property
    def systems(self) -> pd.DataFrame:
        """A row for each system, with upper bounds on its fine-tunes, and how many of them are stored."""
        rows = [
            (each.system.encoder, each.system.grouping, each.trials, each.shortened, each.fine_tunes, each.stored)
            for each in self.forecasts
        ]
        return pd.DataFrame(rows, columns=["encoder", "grouping", "trials", "shortened", "fine_tunes", "stored"])

    def blocks(self) -> list[Block]:
        views = "The fine-tunes of everyone model each annotator. Other groupings are views of them, and train nothing."
        return [
            "\n".join(self.plan.notes),
            *map(self._sizes_in_words, self.plan.groupings),
            self.systems.rename(columns={"fine_tunes": "fine-tunes, at most"}),
            views if self.plan.experiment.training.layout == "annotator" else "",
            f"{self._totals_in_words()}\n{self._time_in_words()}",
        ]

    def _sizes_in_words(self, grouping: Grouping) -> str:
        distinct = {each.name: each.annotators for group in grouping.cuts().values() for each in group}
        everyone = self.plan.corpus.annotators
        sizes = (f"{name} ({len(everyone if who is None else who)})" for name, who in distinct.items())
        return f"{grouping.name} (annotators): {', '.join(sizes)}"

    def _totals_in_words(self) -> str:
        totals, disk = self.systems.sum(numeric_only=True), sum(each.disk for each in self.forecasts)
        racing = f" in full and {totals['shortened']:,} shortened ones" if totals["shortened"] else ""
        return (
            f"At most {totals['fine_tunes']:,} fine-tunes{racing}, with {totals['stored']:,} stored already, "
            f"and at most {disk / 1e9:.2f} GB of disk."
        )

    def _time_in_words(self) -> str:
        limit, takes = self.plan.experiment.search.time_limit, duration(self.seconds)
        text = f"On this machine that takes about {takes}, if nothing is stored and no fine-tune stops early."
        if limit and limit < self.seconds:
            text += f" search.time_limit would end it after {duration(limit)}, but not before there is a first result."
        return text
