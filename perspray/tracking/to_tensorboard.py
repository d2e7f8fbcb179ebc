"""TensorBoard: files in the run folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from perspray.runs.atomic import write_text
from perspray.tracking.tracker import TrackedRun, Tracker


class TensorBoard(Tracker):
    title, modules = "TensorBoard", ("tensorboardX",)

    @contextmanager
    def connected(self) -> Iterator[None]:
        self._logs = self.run_folder.resolve() / "tensorboard"
        if self._logs.exists() and not self._logs.is_dir():
            raise NotADirectoryError(f"{self._logs} is a file")
        self.place = str(self._logs / self.group)
        yield

    def new_folder(self, name: str) -> Path:
        """For one run. It was not there before, so nothing in it is replaced."""
        plain = re.sub(r"[^\w.+-]+", "-", name).lstrip(".")
        names = (plain if number == 1 else f"{plain}_{number}" for number in count(1))
        folder = next(path for each in names if not (path := self._logs / self.group / each).exists())
        folder.mkdir(parents=True)
        return folder

    def send(self, run: TrackedRun) -> None:
        from tensorboardX import SummaryWriter
        from tensorboardX.summary import hparams

        folder = self.new_folder(run.name)
        with SummaryWriter(str(folder)) as writer:
            # `add_hparams` would put them in a run of their own.
            for summary in hparams(run.settings, run.scores):
                writer.file_writer.add_summary(summary)
            for name, value in run.scores.items():
                writer.add_scalar(name, value, global_step=0)
            if run.report:
                writer.add_text("report", run.report.markdown, global_step=0)
                write_text(folder / "report.html", run.report.html)
