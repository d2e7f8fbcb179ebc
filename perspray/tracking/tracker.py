"""What the three trackers share: the form of what is sent, and what happens when one fails."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WINNER = "winner"
# A trial's one other number, beside its score.
SHARE = "share_of_training"


@dataclass(frozen=True)
class Report:
    """`html` is the page. `markdown` is for TensorBoard, which shows no page."""

    html: str
    markdown: str


@dataclass(frozen=True)
class TrackedRun:
    """One run in a tracker: the winner, or a trial that is over."""

    name: str
    settings: dict[str, Any]
    scores: dict[str, float]
    report: Report | None = None


class Tracker(ABC):
    """One command's link to a tracker. Its runs share a `group`, which is the experiment's name and the time.

    `warn` hears of a failure. `home` is the user's, where their credentials are: a local Ray has another.
    """

    title: str
    modules: tuple[str, ...]
    # Where the runs can be seen, once `connected` has been entered.
    place: str

    def __init__(self, experiment: str, folder: Path, warn: Callable[[str], None]) -> None:
        self.experiment, self.group = experiment, f"{experiment}-{time.strftime('%Y%m%d-%H%M%S')}"
        self.run_folder, self.home, self._warn = folder, os.environ.get("HOME"), warn

    @abstractmethod
    def connected(self) -> AbstractContextManager[None]:
        """Entering this raises if nothing could be sent. The library's own telemetry is off within it."""

    @abstractmethod
    def send(self, run: TrackedRun) -> None: ...

    @contextmanager
    def excused(self, what: str) -> Iterator[None]:
        """An error within this is told to the user, and does not end the sweep."""
        try:
            yield
        except Exception as error:
            self._warn(
                f"{self.title} did not get {what} ({in_one_line(error)}). "
                "The sweep is not harmed, and the same command again sends everything without training."
            )


def in_one_line(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}".rstrip(".")


def encoder_name(encoder: str) -> str:
    """A name on the hub, or a folder's name without the path to it."""
    return Path(encoder).name if Path(encoder).is_absolute() else encoder


def trial_name(encoder: str, grouping: str, number: int) -> str:
    """`number` is as in `trials.csv`."""
    return f"{encoder.rpartition('/')[2]}-{grouping}-{number}"
