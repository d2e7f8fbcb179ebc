"""Sending trials to a tracker, through Tune's own callbacks."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from ray import tune
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.logger import LoggerCallback, TBXLoggerCallback

from perspray.distributed.trial import setting_in
from perspray.study.system import HEAD_ONLY
from perspray.tracking.environment import environment
from perspray.tracking.to_mlflow import MLflow
from perspray.tracking.to_tensorboard import TensorBoard
from perspray.tracking.to_wandb import WeightsAndBiases, new_id
from perspray.tracking.tracker import SHARE, Tracker, encoder_name, trial_name

if TYPE_CHECKING:
    from perspray.study.search import Search

_TRACKER: ContextVar[Tracker | None] = ContextVar("tracker", default=None)


@contextmanager
def trials_sent_to(tracker: Tracker | None) -> Iterator[None]:
    """A search within this sends its trials there. Enter it once Ray runs."""
    token = _TRACKER.set(tracker)
    try:
        # Ray's processes have their private home by now. This one needs the user's again, for their credentials.
        with environment({"HOME": tracker.home} if tracker else {}):
            yield
    finally:
        _TRACKER.reset(token)


@contextmanager
def tracking_callbacks(search: "Search") -> Iterator[list[tune.Callback]]:
    """For Tune's `RunConfig`. If the block is cut short, no trial is left running in the tracker."""
    if (tracker := _TRACKER.get()) is None:
        yield []
        return
    callback = TrackedTrials(tracker, search)
    try:
        yield [callback]
    finally:
        callback.abandon_open_trials()


@dataclass(eq=False)
class ShownTrial:
    """All that Tune's loggers read of a trial. They get this in its place, and so can send nothing else."""

    name: str
    config: dict[str, Any]
    local_path: str
    trial_id: str = field(default_factory=new_id)

    def __str__(self) -> str:
        return self.name

    @property
    def evaluated_params(self) -> dict[str, Any]:
        return self.config

    def init_local_path(self) -> None:
        """The folder is there already."""


class TrackedTrials(tune.Callback):
    """Passes each trial's setting and scores to Tune's logger for the tracker. After an error it passes no more.

    A score's step is the trial's share of the training, in percent, so that races with other rungs line up.
    """

    def __init__(self, tracker: Tracker, search: "Search") -> None:
        self._tracker, self._search = tracker, search
        self._logger: LoggerCallback | None = None
        self._open: dict[TuneTrial, ShownTrial] = {}
        self._has_failed = False

    def setup(self, **info: Any) -> None:
        self._attempt(self._start_logger)

    def on_step_end(self, **info: Any) -> None:
        self._attempt(lambda: self._started.on_step_end(**info))

    def on_trial_result(self, trial: TuneTrial, result: dict[str, Any], **info: Any) -> None:
        # Like trials.csv, the tracker does not get the first result.
        if result["trial"].share != HEAD_ONLY and result["trial"].state != "skipped":
            self._attempt(lambda: self._send_score(trial, result))

    def on_trial_complete(self, trial: TuneTrial, **info: Any) -> None:
        if trial in self._open:
            self._attempt(lambda: self._end(trial))

    on_trial_error = on_trial_complete

    def on_experiment_end(self, **info: Any) -> None:
        # Tune also calls this after an error, and then nobody should wait for uploads.
        if all(race.is_over for race in self._search.races):
            self._attempt(lambda: self._started.on_experiment_end(**info))

    def abandon_open_trials(self) -> None:
        # A tracker that fails here would fail for every trial, and perhaps slowly.
        with suppress(Exception):
            while self._open:
                self._started.log_trial_end(self._open.popitem()[1], failed=True)

    @property
    def _started(self) -> LoggerCallback:
        assert self._logger is not None
        return self._logger

    def _attempt(self, step: Callable[[], None]) -> None:
        if not self._has_failed:
            self._has_failed = True
            with self._tracker.excused("all the trials"):
                step()
                self._has_failed = False

    def _start_logger(self) -> None:
        self._logger = _logger_for(self._tracker)
        self._logger.setup()

    def _send_score(self, trial: TuneTrial, result: dict[str, Any]) -> None:
        # Tune starts a trial anew at every rung, and a logger must hear of that only once.
        if trial not in self._open:
            shown = self._shown(trial)
            self._started.log_trial_start(shown)
            self._open[trial] = shown
        if (scored := result["trial"]).is_scored:
            percent = round(100 * scored.share)
            numbers = {self._search.plan.goal.metric: scored.score, SHARE: scored.share, "training_iteration": percent}
            self._started.log_trial_result(percent, self._open[trial], numbers)

    def _end(self, trial: TuneTrial) -> None:
        shown = self._open.pop(trial)
        state = self._search.races[trial.config["system"]].trials[trial.config["number"]].state
        shown.config["state"] = state
        self._started.log_trial_end(shown, failed=state == "failed")

    def _shown(self, trial: TuneTrial) -> ShownTrial:
        system = self._search.plan.raced[trial.config["system"]]
        name = trial_name(system.encoder, system.grouping, trial.config["number"] + 1)
        setting = {key: value for key, value in asdict(setting_in(trial.config)).items() if value is not None}
        config = {"encoder": encoder_name(system.encoder), "grouping": system.grouping, **setting}
        folder = self._tracker.new_folder(name) if isinstance(self._tracker, TensorBoard) else tempfile.gettempdir()
        return ShownTrial(name, config, str(folder))

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its callbacks for a restore, which is never asked for."""
        return {}


def _logger_for(tracker: Tracker) -> LoggerCallback:
    # These two are imported here because each imports its tracker's library.
    if isinstance(tracker, MLflow):
        from ray.air.integrations.mlflow import MLflowLoggerCallback

        registry = os.environ.get("MLFLOW_REGISTRY_URI")
        return MLflowLoggerCallback(
            tracker.uri, registry_uri=registry, experiment_name=tracker.experiment, tags=tracker.tags
        )
    if isinstance(tracker, WeightsAndBiases):
        from perspray.distributed.wandb_callback import EndedTrialsToWandb

        return EndedTrialsToWandb(tracker)
    return TBXLoggerCallback()
