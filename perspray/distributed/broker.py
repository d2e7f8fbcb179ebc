"""The actor between those who want fine-tunes and the workers who make them. It runs beside the run folder."""

import asyncio
import contextlib
import heapq
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import ray

from perspray.distributed.messages import Assignment, Failed, Materials, NoWork, Status, Worker
from perspray.errors import cannot_write
from perspray.runs.store import Store
from perspray.study.engine import Priority, Workload
from perspray.study.system import FineTuneReply, FineTuneRequest
from perspray.study.views import logits_of
from perspray.training.spec import Diverged, FineTuneResult

LEASE_SECONDS = 20
IDLE_SECONDS = 60
_POLL_SECONDS = 2
_MOST_ATTEMPTS = 4
_KEEPS_DYING = f"its worker died {_MOST_ATTEMPTS} times; if for want of memory, lower search.max_workers"


@dataclass(frozen=True, order=True)
class _Queued:
    rank: tuple[float, ...]
    request: FineTuneRequest = field(compare=False)


@dataclass
class _Lease:
    """The worker was last `heard` from when it had `done` this share of the steps, which took it `seconds`."""

    queued: _Queued
    heard: float
    done: float = 0.0
    seconds: float = 0.0


class Broker:
    """Each key is trained once, however many ask for it. A fine-tune whose worker vanishes is queued again."""

    def __init__(self, store: Store, materials: dict[str, Materials]) -> None:
        self._store, self._materials = store, materials
        self._replies: dict[str, asyncio.Future[FineTuneReply]] = {}
        self._queue: list[_Queued] = []
        self._arrivals = count()
        self._leases: dict[Worker, _Lease] = {}
        self._saving: set[str] = set()
        self._attempts: Counter[str] = Counter()
        self._last_busy: dict[int, float] = {}
        self._retired: set[int] = set()
        self._nodes: set[str] = set()
        self._changed = asyncio.Event()
        self._finished = Workload()
        self._fault: str | None = None
        # Once training has ended, this is the reply to whatever is not stored.
        self._refusal: FineTuneReply | None = None

    def __repr__(self) -> str:
        return f"fine-tunes of {self._store.folder.parent.name}"

    async def request(self, requests: list[FineTuneRequest], priority: Priority, need_weights: bool = False) -> None:
        """Queue those that are new. With `need_weights`, one whose weights are gone is made again."""
        for request in sorted(requests, key=lambda each: -each.work):
            known = self._replies.get(request.key)
            if need_weights and not self._store.has_weights(request.key) and (known is None or known.done()):
                whole = replace(request.spec, validation_only=False)
                self._enqueue(replace(request, spec=whole, keep_weights=True), priority)
            elif known is None and (stored := self._store.load(request.key)) is not None:
                self._replies[request.key] = asyncio.Future()
                self._settle(request.key, _reply(request, stored))
                self._count(reused=1)
            elif known is None:
                self._enqueue(request, priority)

    async def replies(self, keys: list[str]) -> dict[str, FineTuneReply]:
        """Wait for fine-tunes that have been requested."""
        return {key: await asyncio.shield(self._replies[key]) for key in keys}

    async def take(self, worker: Worker) -> Assignment | NoWork:
        """The next fine-tune for this worker, which holds a lease on it from now on."""
        self._last_busy.setdefault(worker.trainer, time.monotonic())
        # A worker that asks while it holds a lease has been restarted.
        self._release(worker)
        if not (self._queue or worker.trainer in self._retired):
            self._changed.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _POLL_SECONDS)
        # A trainer holds its slots until its last worker ends, so they leave together.
        is_needed = self._queue or any(other.trainer == worker.trainer for other in self._leases)
        if not is_needed and time.monotonic() - self._last_busy[worker.trainer] > IDLE_SECONDS:
            self._retired.add(worker.trainer)
        if worker.trainer in self._retired:
            return NoWork.LEAVE
        if not self._queue:
            return NoWork.ASK_AGAIN
        queued = heapq.heappop(self._queue)
        self._finished = replace(self._finished, first_work=self._finished.first_work or time.time())
        self._leases[worker] = _Lease(queued, time.monotonic())
        return Assignment(queued.request, self._materials[queued.request.encoder])

    async def renew(self, worker: Worker, key: str, done: float, first_step: float | None, seconds: float) -> bool:
        """Renew a lease. False means that the fine-tune is no longer this worker's."""
        self._finished = replace(self._finished, first_step=self._finished.first_step or first_step)
        if lease := self._lease_of(worker, key):
            lease.heard, lease.done, lease.seconds = time.monotonic(), done, seconds
        return lease is not None

    async def finish(
        self, worker: Worker, key: str, result: FineTuneResult | Diverged | Failed, weights: list[Any], node: str
    ) -> None:
        """`weights` holds at most one object reference: in a list, Ray does not fetch it before the call."""
        if not self._lease_of(worker, key):
            return
        queued = self._leases.pop(worker).queued
        self._last_busy[worker.trainer] = time.monotonic()
        if not isinstance(result, Failed):
            # Other calls run during the save. With the lease ended, neither a deadline nor a restart can touch it.
            self._saving.add(key)
            try:
                await asyncio.to_thread(self._store.save, key, result, await weights[0] if weights else None)
            except ray.exceptions.RayError:
                return self._try_again(queued)
            except OSError as error:
                fault = str(cannot_write(self._store.folder.parent, error))
                self._settle(key, FineTuneReply(error=fault))
                return await self.fail(fault)
            finally:
                self._saving.remove(key)
            self._nodes.add(node)
            self._count(trained=1)
        if isinstance(result, FineTuneResult):
            self._count(work_done=queued.request.work, trained_seconds=result.seconds)
        self._finished = replace(self._finished, working_seconds=time.time() - (self._finished.first_work or 0))
        self._settle(key, _reply(queued.request, result))

    async def give_back(self, worker: Worker, key: str, fault: str) -> None:
        """Queue a fine-tune again, since its worker's GPU has had this fault."""
        if self._lease_of(worker, key):
            reason = f"it was tried {_MOST_ATTEMPTS} times, and the last ended in a fault of the GPU: {fault}"
            self._try_again(self._leases.pop(worker).queued, reason)

    async def status(self) -> Status:
        """Also ends the leases that have lapsed."""
        now = time.monotonic()
        for worker in [worker for worker, lease in self._leases.items() if now - lease.heard > LEASE_SECONDS]:
            self._release(worker)
        leases = self._leases.values()
        left = [each.request.work for each in self._queue]
        left += [(1 - lease.done) * lease.queued.request.work for lease in leases]
        workload = replace(
            self._finished,
            queued=len(self._queue),
            running=len(self._leases) + len(self._saving),
            nodes=len(self._nodes),
            work_done=self._finished.work_done + sum(lease.done * lease.queued.request.work for lease in leases),
            work_left=sum(left),
            longest_left=max(left, default=0),
            training_seconds=self._finished.trained_seconds + sum(lease.seconds for lease in leases),
        )
        return Status(workload, self._fault, self._last_busy.keys() - self._retired)

    async def retire(self, trainer: int) -> None:
        """Tell this trainer's workers to leave."""
        self._retired.add(trainer)
        self._changed.set()

    async def stop_training(self) -> None:
        """Skip whatever is not yet trained, and whatever is requested from now on and is not stored."""
        self._refuse(FineTuneReply(skipped=True))

    async def fail(self, fault: str) -> None:
        """As `stop_training`, with an error."""
        self._fault = fault
        self._refuse(FineTuneReply(error=fault))

    def _refuse(self, reply: FineTuneReply) -> None:
        self._refusal = reply
        self._queue.clear()
        self._leases.clear()
        for key in self._replies.keys() - self._saving:
            self._settle(key, reply)

    def _enqueue(self, request: FineTuneRequest, priority: Priority) -> None:
        self._replies[request.key] = asyncio.Future()
        # Trials go in turn, so that few are half done. Of the rest the longest go first, so that all end together.
        size = 0 if priority == Priority.TRIAL else -request.work
        self._push(_Queued((priority, size, next(self._arrivals)), request))

    def _push(self, queued: _Queued) -> None:
        if self._refusal:
            return self._settle(queued.request.key, self._refusal)
        heapq.heappush(self._queue, queued)
        self._changed.set()

    def _lease_of(self, worker: Worker, key: str) -> _Lease | None:
        lease = self._leases.get(worker)
        return lease if lease and lease.queued.request.key == key else None

    def _release(self, worker: Worker) -> None:
        if lease := self._leases.pop(worker, None):
            self._try_again(lease.queued)

    def _try_again(self, queued: _Queued, reason: str = _KEEPS_DYING) -> None:
        """`reason` is its error, if this was its last attempt."""
        request = queued.request
        self._attempts[request.key] += 1
        self._count(lost=1)
        if self._attempts[request.key] < _MOST_ATTEMPTS:
            return self._push(queued)
        self._settle(request.key, _reply(request, Failed(reason)))

    def _settle(self, key: str, reply: FineTuneReply) -> None:
        if not self._replies[key].done():
            self._replies[key].set_result(reply)

    def _count(self, **more: float) -> None:
        sums = {name: getattr(self._finished, name) + each for name, each in more.items()}
        self._finished = replace(self._finished, **sums)


def _reply(request: FineTuneRequest, result: FineTuneResult | Diverged | Failed) -> FineTuneReply:
    if isinstance(result, FineTuneResult):
        # Put by the broker, the logits outlive the worker and the node that made them.
        return FineTuneReply(ray.put(logits_of(result)), result.seconds)
    return FineTuneReply(error=f"{request.title}: {result}")
