"""From the setting `tracking` to a tracker that is known to work, before anything is trained."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from perspray.errors import InputError
from perspray.extras import require
from perspray.settings import Experiment
from perspray.tracking.to_mlflow import MLflow
from perspray.tracking.to_tensorboard import TensorBoard
from perspray.tracking.to_wandb import WeightsAndBiases
from perspray.tracking.tracker import Tracker, in_one_line

_TRACKERS: dict[str, type[Tracker]] = {"mlflow": MLflow, "wandb": WeightsAndBiases, "tensorboard": TensorBoard}


def require_library(experiment: Experiment) -> None:
    """Raise `InputError`, with the install command, if the tracker's library is missing."""
    if experiment.tracking:
        require(experiment.tracking, f"tracking={experiment.tracking}", *_TRACKERS[experiment.tracking].modules)


@contextmanager
def connect(experiment: Experiment, folder: Path, warn: Callable[[str], None]) -> Iterator[Tracker | None]:
    """The experiment's tracker, or None. `folder` is the run folder. Raises `InputError` if it cannot be reached."""
    if not experiment.tracking:
        yield None
        return
    tracker = _TRACKERS[experiment.tracking](experiment.name, folder, warn)
    with ExitStack() as stack:
        try:
            stack.enter_context(tracker.connected())
        except Exception as error:
            raise InputError(
                f"{tracker.title} cannot be used ({in_one_line(error)}). To go without it, add --set tracking=none"
            ) from None
        if experiment.tracking_report == "full":
            warn(f"{tracker.title} will get the full report, which quotes texts and names annotators.")
        yield tracker
