"""Long-lived Ray Train runs, one for each node's worth of slots, which come and go with the queue."""

import time
from dataclasses import dataclass
from itertools import count
from typing import Any

import ray

from perspray.distributed.broker import IDLE_SECONDS
from perspray.distributed.messages import Status
from perspray.distributed.ray_internals import start_coordinator
from perspray.distributed.runtime import on_this_node
from perspray.distributed.slots import Slots, no_workers
from perspray.distributed.worker import train
from perspray.errors import SweepError

_MOST_FAILED_STARTS = 3
_SECONDS_TO_STOP = 4


@dataclass(frozen=True)
class _Trainer:
    number: int
    workers: int
    fit: Any


class Trainers:
    """Each `fit` runs in a task. A thread could not be cancelled, and one still in `fit` crashes `ray.shutdown`."""

    def __init__(self, broker: Any, slots: Slots, storage: str, patience: float) -> None:
        self._broker, self._slots, self._storage, self._patience = broker, slots, storage, patience
        self._task = ray.remote(num_cpus=0, max_retries=0, max_calls=1, scheduling_strategy=on_this_node())(train)
        self._live: list[_Trainer] = []
        self._numbers = count(1)
        self._failed = 0
        self._last_served = self._last_needed = time.monotonic()
        self._are_dismissed = False

    def start_one(self) -> None:
        """Before there is a queue, since Train takes many seconds to start."""
        self._start(1)

    def dismiss(self) -> None:
        """Let the workers go, without waiting for that. Others start if there is more to train."""
        self._are_dismissed = True

    def adjust_to(self, status: Status) -> None:
        """Start what the queue needs, and stop asking for what it does not. Raises `SweepError` if nobody serves it."""
        if self._are_dismissed:
            self._are_dismissed = False
            self.stop()
        self._forget_ended()
        now, workload = time.monotonic(), status.workload
        if workload.running or not workload.queued:
            self._last_served, self._failed = now, 0
        elif now - self._last_served > self._patience:
            raise SweepError(no_workers(self._slots.resources, self._patience))
        if workload.queued:
            self._last_needed = now
            self._start(workload.queued + workload.running)
        elif now - self._last_needed > IDLE_SECONDS:
            self._end([each for each in self._live if each.number not in status.trainers_at_work], 0)

    def stop(self) -> None:
        """Let the workers leave, and cancel the trainers that do not end by themselves."""
        self._end(list(self._live), _SECONDS_TO_STOP)

    def _start(self, wanted: int) -> None:
        slots = self._slots
        most, per_node = slots.most(), min(slots.by_node(), default=1)
        while (held := sum(each.workers for each in self._live)) < min(most, wanted):
            number, workers = next(self._numbers), min(per_node, most - held)
            fit = self._task.remote(
                self._broker, number, workers, slots.resources, slots.device, slots.threads, self._storage
            )
            self._live.append(_Trainer(number, workers, fit))
            if number == 1:
                start_coordinator()

    def _forget_ended(self) -> None:
        for trainer in [each for each in self._live if ray.wait([each.fit], timeout=0)[0]]:
            self._live.remove(trainer)
            try:
                ray.get(trainer.fit)
            except ray.exceptions.RayError as error:
                self._failed += 1
                if self._failed >= _MOST_FAILED_STARTS:
                    raise SweepError(f"Ray Train's workers keep failing: {error}") from None

    def _end(self, trainers: list[_Trainer], grace: float) -> None:
        for trainer in trainers:
            self._broker.retire.remote(trainer.number)
            self._live.remove(trainer)
        for fit in ray.wait([each.fit for each in trainers], num_returns=len(trainers), timeout=grace)[1]:
            # Not by force: Train takes this for Ctrl-C, and gives its slots back.
            ray.cancel(fit, recursive=False)
