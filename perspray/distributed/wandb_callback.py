"""Tune's callback for Weights & Biases, fitted to a search in which most trials are paused.

It leans on private names of that callback, which `tests/tracking/` exercises.
"""

import os
import time
from collections import deque
from typing import Any

import ray
from ray.air.integrations.wandb import WandbLoggerCallback, _WandbLoggingActor

from perspray.tracking.to_wandb import SECONDS_TO_UPLOAD, WeightsAndBiases

_MOST_AT_ONCE = 2


class _ActorAsTheUser(_WandbLoggingActor):
    """Ray's processes have a private home, or on a cluster another environment, and so not the user's login."""

    def __init__(self, variables: dict[str, str], **options: Any) -> None:
        os.environ.update(variables)
        super().__init__(**options)


class EndedTrialsToWandb(WandbLoggerCallback):
    """Tune keeps three processes for each trial that is open in W&B. So a trial is sent whole, once it has ended."""

    _logger_actor_cls = _ActorAsTheUser

    def __init__(self, tracker: WeightsAndBiases) -> None:
        super().__init__(variables=tracker.variables, **tracker.options)
        self._results: dict[Any, list[dict[str, Any]]] = {}
        self._ended: deque[Any] = deque()
        self._last_progress = time.monotonic()

    def setup(self, *args: Any, **kwargs: Any) -> None:
        """The login has been checked. Tune's own check knows only some of the ways to log in."""

    def log_trial_start(self, trial: Any) -> None:
        self._results[trial] = []

    def log_trial_result(self, iteration: int, trial: Any, result: dict[str, Any]) -> None:
        self._results[trial].append(result)

    def log_trial_end(self, trial: Any, failed: bool = False) -> None:
        self._ended.append(trial)

    def on_step_end(self, **info: Any) -> None:
        self._advance(wait_seconds=0)

    def on_experiment_end(self, **info: Any) -> None:
        while self._ended or self._trial_logging_futures:
            self._advance(wait_seconds=0.5)

    def __del__(self) -> None:
        """Tune would call its actors here, and in a notebook they may be those of a Ray that has ended."""

    def _advance(self, wait_seconds: float) -> None:
        """Raises if an upload has failed, which Tune's callback would pass over in silence."""
        uploads = {call: trial for trial, call in self._trial_logging_futures.items()}
        for call in ray.wait(list(uploads), timeout=wait_seconds)[0]:
            self._cleanup_logging_actor(uploads[call])
            self._last_progress = time.monotonic()
            try:
                ray.get(call)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None
        if uploads and time.monotonic() - self._last_progress > 2 * SECONDS_TO_UPLOAD:
            raise TimeoutError("an upload does not end")
        while self._ended and len(self._trial_logging_futures) < _MOST_AT_ONCE:
            self._send(self._ended.popleft())

    def _send(self, trial: Any) -> None:
        self._last_progress = time.monotonic()
        super().log_trial_start(trial)
        for result in self._results.pop(trial):
            super().log_trial_result(result["training_iteration"], trial, result)
        self._signal_logging_actor_stop(trial)
