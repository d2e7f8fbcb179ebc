"""Every use of what Ray does not promise to keep. `tests/distributed/test_ray_internals.py` checks each one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from ray._private import ray_constants, services, worker
from ray.train.backend import Backend, BackendConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

__all__ = ["DataParallelTrainer"]

# A resource that only the head node has.
HEAD_NODE = "node:__internal_head__"


class _IndependentBackend(Backend):
    # A worker that dies is restarted alone, and the others carry on.
    has_replica_groups = True


@dataclass
class IndependentWorkers(BackendConfig):
    """No process group: torch's would listen on every interface, and make Ray's controller import torch."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _IndependentBackend


def head_started_here() -> str | None:
    """The address of a head that `ray start` left running on this machine. Never another program's private Ray."""
    started = services.find_bootstrap_address(None)
    return started if started and started in services.find_gcs_addresses() else None


def autoscaler_file() -> Path | None:
    """The file of this cluster's autoscaler, if that runs on this machine. Ray keeps no record of what it allows."""
    own = f"--logs-dir={worker.global_worker.node.get_logs_dir_path()}"
    for process in psutil.process_iter(["cmdline", "cwd"]):
        arguments = process.info["cmdline"] or []
        for name, _, value in (each.partition("=") for each in arguments):
            if name == "--autoscaling-config" and own in arguments:
                return Path(process.info["cwd"] or "") / Path(value).expanduser()
    return None


@contextmanager
def loopback_address() -> Iterator[None]:
    """This process read `RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER` when it imported Ray, so setting that is not enough."""
    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


def start_coordinator() -> None:
    """Start the actor that Ray Train would start only once its controller is up, and then wait for."""
    from ray.data._internal.cluster_autoscaler.default_autoscaling_coordinator import (
        get_or_create_autoscaling_coordinator,
    )

    get_or_create_autoscaling_coordinator()
