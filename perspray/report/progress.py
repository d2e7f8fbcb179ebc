"""A sweep's progress, on standard error: a live line in a terminal or a notebook, and plain lines in a log."""

import time
from types import TracebackType
from typing import Self

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from perspray.console import console, counted, duration, safe, say
from perspray.study.engine import Hardware, Workload
from perspray.study.plan import Plan
from perspray.study.search import Decisions
from perspray.study.system import HEAD_ONLY, IN_FULL
from perspray.study.timing import TimeLeft
from perspray.study.trial import Trial

_SECONDS_BETWEEN_LINES = 60


class _LineInNotebook:
    """One output of the cell, rewritten in place. Rich's own live display would need ipywidgets."""

    def __init__(self) -> None:
        from IPython.display import display

        self._text = ""
        self._output = display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, text: str) -> None:
        if text != self._text:
            self._text = text
            self._output.update({"text/plain": safe(text).plain}, raw=True)


class Progress:
    """It is the `Listener` of `study/conduct.py`, once `begin` has been called."""

    _plan: Plan

    def __init__(self, quiet: bool = False) -> None:
        self._console = console(stderr=True)
        self._console.quiet = quiet
        self._live = Live(console=self._console, transient=True, refresh_per_second=4, redirect_stdout=False)
        self._in_notebook = _LineInNotebook() if self._console.is_jupyter and not quiet else None
        self._is_live = self._console.is_terminal or self._console.is_jupyter
        self._trials = self._ended = self._lost = 0
        self._left = self._best = ""
        self._is_out_of_time = False
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        if self._console.is_terminal and not self._console.is_jupyter:
            self._live.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.end()

    def end(self) -> None:
        self._live.stop()
        self.stage("")

    def stage(self, text: str) -> None:
        self._live.update(safe(text))
        if self._in_notebook:
            self._in_notebook.show(text)

    def line(self, text: str) -> None:
        self._console.print(safe(text))
        self._last_line = time.monotonic()

    def warn(self, text: str) -> None:
        """A line that shows even if the progress does not."""
        if self._console.quiet:
            say(text, stderr=True)
        else:
            self.line(text)

    def begin(self, plan: Plan, hardware: Hardware, notes: list[str]) -> None:
        """Say where the sweep runs and on what corpus, with the plan's notes and these."""
        self._plan, corpus = plan, plan.corpus
        self._trials = sum(map(plan.trials, plan.systems))
        gpus, workers = counted(round(hardware.gpus), "GPU"), counted(hardware.workers, "worker")
        means = f"{gpus}, {workers}, {hardware.processor}, {hardware.device.precision}"
        if hardware.cluster:
            self.line(f"Running on the Ray cluster at {hardware.cluster}: {means}.")
        else:
            self.line(f"Running on this machine: {means}. To use a cluster, give --cluster, or run this on its head.")
        kind = "Synthetic corpus" if plan.experiment.is_synthetic else "Corpus"
        sizes = ", ".join(f"{len(corpus.rows(split)):,} {split}" for split in ("train", "validation", "test"))
        classes = corpus.classes
        self.line(f"{kind}: {sizes} items; {len(corpus.annotators):,} annotators.")
        described = ", ".join(map(classes.described, range(len(classes))))
        self.line(
            f'  The classes are {described}. Precision, recall and F1 are of "{classes.names[classes.positive]}".'
        )
        for note in plan.notes + notes:
            self.line(f"  {note}")
        self.stage("Starting the workers")

    def advance(self, workload: Workload, left: TimeLeft) -> None:
        if workload.lost > self._lost:
            self._lost = workload.lost
            self.line(f"A worker was lost, and its fine-tune is queued again ({self._lost} so far).")
        if left.seconds is not None:
            self._left = f", about {duration(left.seconds)} left"
        text = f"{self._ended}/{self._trials} trials, {counted(workload.trained, 'fine-tune')}{self._left}{self._best}"
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(1, left.share_done, width=16), safe(text))
        self._live.update(row)
        if self._in_notebook:
            self._in_notebook.show(text)
        if not self._is_live and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self.line(text)

    def reported(self, trial: Trial, decisions: Decisions, best: Trial | None) -> None:
        """A line for each score or failure, one for the trials that it stopped, and one when time runs out."""
        metric = self._plan.goal.metric
        if best:
            self._best = f"; best {metric} {best.score:.4f}"
        result = f"failed: {trial.error.rstrip('.')}" if trial.error else f"{trial.score:.4f}"
        if trial.share == HEAD_ONLY:
            encoder = self._plan.frozen_head.encoder if len(self._plan.encoders) > 1 else "encoder"
            return self.line(f"A first result, from a head on the frozen {encoder}: {metric} {result}")
        self._ended += len(decisions.ended)
        counter = f"[{self._ended}/{self._trials}]"
        if trial.state != "skipped":
            share = f", {trial.share:.0%} of the training" if trial.share < IN_FULL else ""
            tail = "" if self._is_live else f"{self._best}{self._left}"
            self.line(f"{counter} {self._name(trial)}, {trial.setting}{share}: {result}{tail}")
        elif not self._is_out_of_time:
            self._is_out_of_time = True
            self.line("Time is up. What has not trained is skipped.")
        stopped = sum(each.state == "stopped" for each in decisions.ended)
        if stopped and not self._is_out_of_time:
            going_on = (
                f"Going on: {len(decisions.promoted)}, the best, or within noise of it and nearer the middle rate"
            )
            self.line(f"{counter} Stopped {counted(stopped, 'trial')}. {going_on}.")

    def _name(self, trial: Trial) -> str:
        system = self._plan.raced[trial.system]
        learns = "each annotator" if system.training.layout == "annotator" else system.grouping
        return f"{system.encoder}, {learns}" if len(self._plan.encoders) > 1 else learns
