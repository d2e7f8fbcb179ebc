"""The engine that `study/engine.py` describes, on Ray."""

import copy
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import psutil
import ray

from perspray.distributed.broker import Broker
from perspray.distributed.dashboard import Dashboard
from perspray.distributed.messages import Materials
from perspray.distributed.reducer import reducer
from perspray.distributed.runtime import on_this_node, ray_running
from perspray.distributed.slots import Slots, find_slots
from perspray.distributed.supervisor import Supervisor
from perspray.distributed.trainers import Trainers
from perspray.distributed.trunk import SharedTrunk
from perspray.runs.store import Store
from perspray.study.candidates import Reduction, TunedSystem
from perspray.study.engine import Hardware, Priority, Workload
from perspray.study.needs import BYTES_A_NUMBER
from perspray.study.plan import Plan
from perspray.study.system import FineTuneReply, FineTuneRequest
from perspray.study.validation import ValidationScorer
from perspray.study.views import Logits
from perspray.training.trunk import shards

if TYPE_CHECKING:
    from perspray.study.search import Search

_MOST_MEMORY_FOR_TRUNKS = 0.25
_MOST_BYTES_FOR_TRUNKS = 8 * 2**30
_MOST_CALLS_TO_THE_BROKER = 10_000


@contextmanager
def ray_engine(plan: Plan, store: Store) -> Iterator["RayEngine"]:
    """On the Ray that is running or named by `RAY_ADDRESS`, or else on one that is started and ended here."""
    sizes = [BYTES_A_NUMBER * each.encoder.parameters + 6 * len(each.tokens.ids) for each in plan.encoders.values()]
    room = min(_MOST_MEMORY_FOR_TRUNKS * psutil.virtual_memory().total, _MOST_BYTES_FOR_TRUNKS)
    trunks = sum(_trunks_that_fit(plan, room).values())
    with ray_running(sum(sizes) + 2 * max(sizes) + trunks) as cluster, tempfile.TemporaryDirectory() as storage:
        slots = find_slots(plan, on_cluster=cluster is not None)
        if cluster:
            stores = [node["Resources"].get("object_store_memory", 0) for node in ray.nodes() if node["Alive"]]
            room = (min(stores) - sum(sizes)) / 2
        engine = RayEngine(plan, store, slots, storage, cluster, list(_trunks_that_fit(plan.on(slots.device), room)))
        try:
            with engine.supervisor.at_work():
                yield engine
        finally:
            engine.end_actors()


class RayEngine:
    """`notes` are for the user. `storage` is a folder for the files of Ray Train and Ray Tune."""

    def __init__(
        self, plan: Plan, store: Store, slots: Slots, storage: str, cluster: str | None, shared_trunks: list[str]
    ) -> None:
        workers = slots.most()
        self.hardware = Hardware(slots.device, slots.processor, workers, slots.threads, slots.gpus(workers), cluster)
        self.notes = list(slots.notes)
        self.notes += [
            f"The frozen layers' outputs of {name} do not fit in memory, and are computed for each batch."
            for name, prepared in plan.encoders.items()
            if prepared.frozen_layers and name not in shared_trunks
        ]
        self._storage = storage
        here = {"num_cpus": 0, "scheduling_strategy": on_this_node()}
        trunk = ray.remote(SharedTrunk).options(**here)
        self._trunks = {name: trunk.remote(len(shards(plan.encoders[name].tokens))) for name in shared_trunks}
        materials = {
            name: Materials(ray.put(each.encoder), ray.put(each.tokens), self._trunks.get(name))
            for name, each in plan.encoders.items()
        }
        name = f"{plan.experiment.name}-{uuid.uuid4().hex[:4]}"
        broker = ray.remote(Broker).options(**here, name=f"{name}-broker", max_concurrency=_MOST_CALLS_TO_THE_BROKER)
        self._broker = broker.remote(store, materials)
        self._trainers = Trainers(self._broker, slots, storage, plan.experiment.search.wait_for_workers)
        # Where some fine-tunes are stored, all may be, and then no worker is needed.
        if store.is_empty():
            self._trainers.start_one()
        self.supervisor = Supervisor(
            self._broker, self._trainers, Dashboard(name, plan.goal.metric) if cluster else None
        )

    def request(self, requests: list[FineTuneRequest], priority: Priority, need_weights: bool = False) -> None:
        if requests:
            ray.get(self._broker.request.remote(requests, priority, need_weights))

    def replies(self, requests: list[FineTuneRequest]) -> dict[str, FineTuneReply]:
        replies = ray.get(self._broker.replies.remote([request.key for request in requests]))
        self.supervisor.check()
        return replies

    def run_trials(self, search: "Search") -> None:
        from perspray.distributed.tuner import run_on_tune

        run_on_tune(search, self._broker, self.hardware.workers, self._storage, self.supervisor.raise_known_fault)
        self.supervisor.check()

    def stop_training_at(self, deadline: float) -> None:
        self.supervisor.deadline = deadline

    def watch(self, listener: Callable[[Workload], float | None]) -> None:
        self.supervisor.listener = listener

    def reduce(
        self, tuned: list[TunedSystem], replies: Mapping[str, FineTuneReply], scorer: ValidationScorer, most: int
    ) -> tuple[Reduction, Logits]:
        self._trainers.dismiss()
        logits = {key: reply.logits for key, reply in replies.items()}
        reduction = ray.get(reducer.options(scheduling_strategy=on_this_node()).remote(tuned, logits, scorer, most))
        # Arrays that came through Ray are views of its memory, which is about to go.
        return copy.deepcopy((reduction, {key: ray.get(each) for key, each in logits.items()}))

    def totals(self) -> tuple[Workload, float]:
        trunk_seconds = sum(ray.get([trunk.seconds.remote() for trunk in self._trunks.values()]))
        return ray.get(self._broker.status.remote()).workload, trunk_seconds

    def end_actors(self) -> None:
        for actor in self._broker, *self._trunks.values():
            ray.kill(actor)


def _trunks_that_fit(plan: Plan, room: float) -> dict[str, int]:
    """{encoder: bytes}, for those whose frozen layers' outputs the object store can hold."""
    fitting: dict[str, int] = {}
    for name, prepared in plan.encoders.items():
        size = prepared.trunk_bytes(plan.systems[0].device.precision)
        if size and sum(fitting.values()) + size <= room:
            fitting[name] = size
    return fitting
