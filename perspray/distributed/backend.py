"""A Ray Train backend for workers that have nothing to say to each other."""

from dataclasses import dataclass

from ray.train.backend import Backend, BackendConfig


class _IndependentBackend(Backend):
    # A worker that dies is restarted alone, and the others carry on.
    has_replica_groups = True


@dataclass
class Independent(BackendConfig):
    """No process group: torch's would listen on every interface, and make Ray's controller import torch."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _IndependentBackend
