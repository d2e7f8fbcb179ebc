"""Long-lived Ray Train runs, one for each node's worth of slots, which come and go with the queue."""

import threading
import time
from dataclasses import dataclass
from itertools import count
from typing import Any

from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from perspray.distributed.backend import Independent
from perspray.distributed.broker import Status
from perspray.distributed.slots import Slots, no_workers
from perspray.distributed.worker import work
from perspray.errors import SweepError

_MOST_FAILED_STARTS = 3


@dataclass
class _Trainer:
    number: int
    workers: int
    thread: threading.Thread | None = None
    error: BaseException | None = None


class Trainers:
    def __init__(self, broker: Any, slots: Slots, storage: str, patience: float) -> None:
        self._broker, self._slots, self._storage, self._patience = broker, slots, storage, patience
        self._live: list[_Trainer] = []
        self._numbers = count(1)
        self._failed = 0
        self._last_served = time.monotonic()

    def tend(self, status: Status) -> None:
        """Start what the queue needs. Raises `SweepError` if it cannot be served."""
        for trainer in [each for each in self._live if each.thread and not each.thread.is_alive()]:
            self._live.remove(trainer)
            self._failed += trainer.error is not None and trainer.number not in status.trainers_at_work
            if self._failed >= _MOST_FAILED_STARTS:
                raise SweepError(f"Ray Train's workers could not start: {trainer.error}")
        if status.running or not status.queued:
            self._last_served, self._failed = time.monotonic(), 0
        elif time.monotonic() - self._last_served > self._patience:
            raise SweepError(no_workers(self._slots.resources, self._patience))
        if not status.queued:
            return
        most, per_node = self._slots.most(), min(self._slots.by_node(), default=1)
        while (held := sum(each.workers for each in self._live)) < min(most, status.queued + status.running):
            trainer = _Trainer(next(self._numbers), min(per_node, most - held))
            trainer.thread = threading.Thread(target=self._fit, args=(trainer,), daemon=True)
            trainer.thread.start()
            self._live.append(trainer)

    def join(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for trainer in self._live:
            if trainer.thread:
                trainer.thread.join(max(0, deadline - time.monotonic()))

    def _fit(self, trainer: _Trainer) -> None:
        slots = self._slots
        broker, number = self._broker, trainer.number
        try:
            DataParallelTrainer(
                lambda: work(broker, number, slots.threads),
                backend_config=Independent(),
                scaling_config=ScalingConfig(
                    num_workers=trainer.workers, use_gpu="GPU" in slots.resources, resources_per_worker=slots.resources
                ),
                run_config=RunConfig(
                    name=f"fine-tunes-{number}",
                    storage_path=self._storage,
                    failure_config=FailureConfig(max_failures=5),
                ),
            ).fit()
        except BaseException as error:
            trainer.error = error
