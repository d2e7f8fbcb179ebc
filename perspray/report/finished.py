"""A finished sweep, as the terminal and a notebook show it."""

import os
from dataclasses import fields
from typing import Self

import pandas as pd

from perspray.console import counted, duration, score_figure
from perspray.display import Block, Shown
from perspray.report.answer import answer, why_scores_differ
from perspray.report.opening import read_opening
from perspray.report.run import SYSTEM, Run
from perspray.report.steps import steps_table


class FinishedRun(Run, Shown):
    """A run that shows itself, and that stands for its `folder` wherever a path is taken."""

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(**{field.name: getattr(run, field.name) for field in fields(run) if field.init})

    def __fspath__(self) -> str:
        return os.fspath(self.folder)

    def blocks(self) -> list[Block]:
        made, seconds = self.summary["fine_tunes"], self.summary["seconds"]["total"]
        ending = [
            f"{counted(made['trained'], 'fine-tune')} trained and {made['reused']} reused, in {duration(seconds)}.",
            f"The report is {self.folder / 'report.html'}, and the model is {self.folder / 'model'}.",
        ]
        return [
            "\n".join(read_opening(self).sentences),
            self._leaders_table(),
            "\n".join(filter(None, [why_scores_differ(self), self.who_judged_note])),
            self._steps_table(),
            "\n".join([*answer(self), *self.summary["notes"], *ending]),
        ]

    def _leaders_table(self) -> pd.DataFrame:
        metrics, leaders = self.headline_metrics[:2], self.leaders()
        rows = [
            [*system, value, *(self.interval(system, "test", metric)["value"] for metric in metrics)]
            for system, value in zip(map(tuple, leaders[SYSTEM].to_numpy()), leaders["value"], strict=True)
        ]
        floors = [self.floor("validation", metrics[0]), *(self.floor("test", metric) for metric in metrics)]
        scores = [f"validation {metrics[0]}", *(f"test {metric}" for metric in metrics)]
        table = pd.DataFrame([*rows, ["", "(floor)", "prior", *floors]], columns=[*SYSTEM, *scores])
        table[scores] = table[scores].map(score_figure)
        return table if leaders["encoder"].nunique() > 1 else table.drop(columns="encoder")

    def _steps_table(self) -> pd.DataFrame:
        steps = steps_table(self)
        if steps.empty:
            return steps
        metric = steps["metric"][0]
        shown = steps.loc[steps["metric"] == metric, ["step", "knows who judged", "test", "change"]]
        return shown.rename(columns={"test": f"test {metric}"})
