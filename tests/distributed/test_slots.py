"""What a sweep makes of the GPUs that Ray counts, with Ray's nodes and torch's CUDA mocked."""

from functools import partial
from types import SimpleNamespace

import pytest
import torch
from samples import annotations, corpus_of, experiment

from perspray.distributed import gpu, slots
from perspray.errors import SweepError
from perspray.study.plan import make_plan
from perspray.training.spec import Device

MACHINE = {"CPU": 10, "GPU": 1, "memory": 64 * 2**30}
HEAD = {"memory": 16 * 2**30}
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12080)."
NO_KERNELS = "CUDA error: no kernel image is available for execution on the device"


class Ray:
    """Probes answer at once, on the last node. One that asks for a GPU brings up a machine if there is none."""

    exceptions = slots.ray.exceptions

    def __init__(self, nodes):
        self.resources, self.tasks = list(nodes), []

    def nodes(self):
        return [{"NodeID": n, "Resources": each, "Alive": True} for n, each in enumerate(self.resources)]

    def cluster_resources(self):
        return {"GPU": sum(each.get("GPU", 0) for each in self.resources)}

    def get_runtime_context(self):
        return SimpleNamespace(get_node_id=lambda: len(self.resources) - 1)

    def remote(self, num_gpus, **_):
        def run(function, *arguments):
            self.tasks.append(num_gpus)
            if num_gpus > self.cluster_resources()["GPU"]:
                self.resources.append(MACHINE)
            return function(*arguments)

        def start(actor):
            return SimpleNamespace(describe=SimpleNamespace(remote=partial(run, actor().describe)))

        return lambda actor: SimpleNamespace(remote=partial(start, actor))

    def wait(self, tasks, timeout):
        return tasks[:1], tasks[1:]

    def get(self, task):
        return task

    def kill(self, actor):
        pass


@pytest.fixture
def find(encoder, monkeypatch):
    """Gives the slots, and how many GPUs were asked for before the first node answered."""

    def run(*nodes, on_cluster=False, allowed=0, kind="cpu", **settings):
        plan = make_plan(experiment(encoders=str(encoder), **settings), corpus_of(annotations()))
        monkeypatch.setattr(slots, "ray", ray := Ray(nodes))
        monkeypatch.setattr(slots, "gpus_allowed", lambda: allowed)
        monkeypatch.setattr(slots.psutil, "virtual_memory", lambda: SimpleNamespace(total=MACHINE["memory"]))
        return slots.find_slots(plan.on(Device(kind, "fp32")), on_cluster), sum(ray.tasks)

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(gpu, "sys", SimpleNamespace(platform="linux"))
    return run


def break_cuda(monkeypatch, message):
    real = torch.ones

    def ones(*arguments, **options):
        if options.get("device") == "cuda":
            raise RuntimeError(f"{message}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")
        return real(*arguments, **options)

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)


@pytest.mark.parametrize("on_cluster", [False, True], ids=["its own Ray", "after ray.init"])
@pytest.mark.parametrize("cause", ["Apple's", "built without CUDA", OLD_DRIVER, NO_KERNELS])
def test_one_machine_whose_gpu_torch_cannot_use_trains_on_all_its_cores_and_says_why(
    find, monkeypatch, cause, on_cluster
):
    if cause == "Apple's":
        monkeypatch.setattr(gpu, "sys", SimpleNamespace(platform="darwin"))
    elif cause != "built without CUDA":
        break_cuda(monkeypatch, cause)
    # Where only the kernels are missing, torch calls the GPU available.
    kind = "cuda" if cause == NO_KERNELS else "cpu"
    found, _ = find(MACHINE, on_cluster=on_cluster, kind=kind, search__rungs=1, seeds=10)
    assert (found.device.kind, found.gpus(found.most()), found.most() * found.threads) == ("cpu", 0, 10)
    (note,) = found.notes
    assert note.startswith("The GPU is not used: ") and note.endswith(f"{cause.rstrip('.')}.")


@pytest.mark.parametrize(("nodes", "allowed"), [([HEAD, MACHINE], 0), ([HEAD], 8), ([MACHINE], 8)])
def test_a_cluster_whose_gpu_torch_cannot_use_stops_and_names_the_cause(find, monkeypatch, nodes, allowed):
    break_cuda(monkeypatch, OLD_DRIVER)
    with pytest.raises(SweepError, match=r"GPU of the node \S+ cannot be used: .*driver on your system is too old"):
        find(*nodes, on_cluster=True, allowed=allowed)


@pytest.mark.parametrize(
    ("settings", "most_workers", "booted"),
    [
        ({"search__trials": 40}, 8, 8),
        ({"search__trials": 3, "search__rungs": 1, "seeds": 1}, 8, 4),
        ({"search__trials": 40, "search__max_gpus": 3}, 3, 3),
        ({"search__trials": 40, "search__max_gpus": 100}, 8, 8),
        ({"search__trials": 40, "search__max_workers": 5, "search__workers_per_gpu": 2}, 5, 3),
    ],
)
def test_from_zero_all_the_gpus_that_are_allowed_and_of_use_are_asked_for_at_once(
    find, monkeypatch, settings, most_workers, booted
):
    monkeypatch.setenv("PERSPRAY_LOGICAL_GPUS", "1")
    found, asked = find(HEAD, on_cluster=True, allowed=8, **settings)
    assert (found.most(), asked) == (most_workers, booted) and found.resources["GPU"] and not found.notes


def test_a_cluster_whose_limit_cannot_be_read_is_asked_for_max_gpus(find, monkeypatch):
    monkeypatch.setenv("PERSPRAY_LOGICAL_GPUS", "1")
    found, asked = find(HEAD, on_cluster=True, search__trials=40, search__max_gpus=5)
    assert (found.most(), asked) == (5, 5)


def test_with_max_gpus_0_none_is_asked_for(find):
    found, asked = find(MACHINE, on_cluster=True, allowed=8, search__max_gpus=0)
    assert asked == 0 and "GPU" not in found.resources and not found.notes
