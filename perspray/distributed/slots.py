"""How many fine-tunes can run at once, and on what."""

import math
import socket
from dataclasses import dataclass
from typing import Any

import psutil
import ray

from perspray.distributed.autoscaler import gpus_allowed
from perspray.distributed.gpu import cannot_use_gpu, gpus_are_logical, why_unusable
from perspray.errors import SweepError
from perspray.study.needs import longest_queue, memory_needed, threads_for_each_worker
from perspray.study.plan import Plan
from perspray.training.spec import Device

_UNLIMITED = 2**31


@dataclass(frozen=True)
class Slots:
    """Each worker holds `resources`, and needs `memory`. With `grow`, `limit` are asked for whatever there is.

    `notes` are for the user.
    """

    device: Device
    processor: str
    resources: dict[str, float]
    threads: int
    memory: int
    limit: int
    grow: bool
    notes: tuple[str, ...] = ()

    def by_node(self) -> list[int]:
        """How many workers each live node has room for, leaving out those with none."""
        kind = "GPU" if "GPU" in self.resources else "CPU"
        rooms = (
            min(int(node.get(kind, 0) / self.resources[kind]), max(1, int(node.get("memory", 0) // self.memory)))
            for node in _nodes().values()
        )
        return [room for room in rooms if room]

    def most(self) -> int:
        return self.limit if self.grow else min(self.limit, sum(self.by_node()))

    def gpus(self, workers: float) -> float:
        return workers * self.resources.get("GPU", 0)


@dataclass(frozen=True)
class _Node:
    """`unusable` is why torch cannot use the GPU that it was given, if it cannot."""

    device: Device
    processor: str
    gpu_memory: int
    memory: int
    id: str
    host: str
    unusable: str | None


def find_slots(plan: Plan, on_cluster: bool) -> Slots:
    """On a cluster, the GPUs that it allows are asked for even before they exist: that is what makes it grow.

    If torch cannot use them, one machine trains on its CPUs, and a cluster raises `SweepError`.
    """
    search, present = plan.experiment.search, int(ray.cluster_resources().get("GPU", 0))
    allowed = gpus_allowed() if on_cluster else 0
    gpus = max(present, allowed)
    if search.max_gpus is not None:
        # A cluster whose limit cannot be read, as on Kubernetes, may still grow.
        gpus = search.max_gpus if on_cluster and not allowed else min(gpus, search.max_gpus)
    if on_cluster or (gpus and plan.systems[0].device.kind == "cuda"):
        node = _first_node_to_answer(plan, gpus, present)
    else:
        node = _describe_node(plan.experiment.training.precision, bool(gpus))
    if not gpus:
        return _on_cpus(plan, node)
    if not node.unusable or gpus_are_logical():
        return _on_gpus(plan, node, gpus, grow=on_cluster and bool(search.max_gpus or allowed))
    if len(_nodes()) > 1 or allowed > present or "CPU" not in _nodes()[node.id]:
        raise SweepError(cannot_use_gpu(node.host, node.unusable))
    return _on_cpus(plan, node, f"The GPU is not used: {node.unusable}.")


def _on_cpus(plan: Plan, node: _Node, *notes: str) -> Slots:
    threads = threads_for_each_worker(plan, int(_nodes()[node.id]["CPU"]), node.memory)
    most = plan.experiment.search.max_workers or _UNLIMITED
    return Slots(node.device, node.processor, {"CPU": threads}, threads, memory_needed(plan), most, False, notes)


def _on_gpus(plan: Plan, node: _Node, gpus: int, grow: bool) -> Slots:
    search, need = plan.experiment.search, memory_needed(plan)
    most = search.max_workers or _UNLIMITED
    sharing = min(search.workers_per_gpu, max(1, node.gpu_memory // need) if node.gpu_memory else most)
    # Without a limit, a node that somebody adds later gets workers too.
    if grow or search.max_gpus:
        most = min(most, sharing * gpus)
    # Ray counts in steps of 1e-4, and a share that is rounded up would not fit.
    return Slots(node.device, node.processor, {"CPU": 0.0, "GPU": int(1e4 / sharing) / 1e4}, 1, need, most, grow)


def _first_node_to_answer(plan: Plan, gpus: int, present: int) -> _Node:
    """It answers from a process of its own, so that the driver holds none of a GPU's memory."""
    search = plan.experiment.search
    wanted, copies = {"GPU": 1} if gpus else {"CPU": 1}, 1
    if gpus and not present:
        # The autoscaler starts a machine for each probe that waits, so all that the study can use boot together.
        # Unlike `request_resources`, these do not outlive a driver that is killed.
        workers = min(longest_queue(plan), search.max_workers or _UNLIMITED)
        copies = min(gpus, math.ceil(workers / search.workers_per_gpu))
    probe = ray.remote(num_cpus=wanted.get("CPU", 0), num_gpus=wanted.get("GPU", 0))(_Probe)
    probes = [probe.remote() for _ in range(copies)]
    asked = [each.describe.remote(plan.experiment.training.precision, bool(gpus)) for each in probes]
    try:
        answered = ray.wait(asked, timeout=search.wait_for_workers)[0]
        if not answered:
            raise SweepError(no_workers(wanted, search.wait_for_workers))
        return ray.get(answered[0])
    except ray.exceptions.RayError as error:
        raise SweepError(f"A worker's node could not be examined: {error}") from None
    finally:
        for each in probes:
            ray.kill(each)


class _Probe:
    """An actor, and not a task, since Ray aborts the driver that cancels a task just as it finishes."""

    def describe(self, precision: Any, use_gpu: bool) -> _Node:
        return _describe_node(precision, use_gpu)


def _nodes() -> dict[str, dict[str, float]]:
    return {each["NodeID"]: each["Resources"] for each in ray.nodes() if each["Alive"]}


def no_workers(wanted: dict[str, Any], seconds: float) -> str:
    def described(resources: dict[str, Any]) -> str:
        return " and ".join(f"{resources.get(kind, 0):g} {kind}" for kind in ("CPU", "GPU"))

    return (
        f"No worker came up within {seconds:g} s (search.wait_for_workers). Each asks for {described(wanted)}; the "
        f"cluster has {described(ray.cluster_resources())}, with {described(ray.available_resources())} free."
    )


def _describe_node(precision: Any, use_gpu: bool) -> _Node:
    from perspray.training.device import describe, find_device, gpu_memory

    unusable = why_unusable() if use_gpu else None
    device = find_device(precision, use_gpu and not unusable)
    on_gpu = gpu_memory() if device.kind == "cuda" else 0
    node, memory = ray.get_runtime_context().get_node_id(), psutil.virtual_memory().total
    return _Node(device, describe(device), on_gpu, memory, node, socket.gethostname(), unusable)
