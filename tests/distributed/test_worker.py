"""A worker's loop in this process, with Ray's calls made directly and CUDA mocked."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from samples import annotations, corpus_of, experiment, save_encoder

from perspray.distributed import trunk, worker
from perspray.distributed.messages import Assignment, Failed, NoWork
from perspray.study.plan import make_plan
from perspray.study.space import Setting
from perspray.training.spec import Device
from perspray.training.trunk import shards


class Actor:
    """A handle whose calls are counted, and made at once."""

    def __init__(self, target):
        self._target, self.calls = target, Counter()

    def __getattr__(self, name):
        def call(*arguments):
            self.calls[name] += 1
            return getattr(self._target, name)(*arguments)

        return SimpleNamespace(remote=call)


@pytest.fixture(autouse=True)
def direct_calls(monkeypatch):
    monkeypatch.setattr("ray.get", lambda value: value)
    monkeypatch.setattr("ray.put", lambda value: value)
    monkeypatch.setattr("ray.get_runtime_context", lambda: SimpleNamespace(get_node_id=lambda: "node"))
    monkeypatch.setattr("ray.train.get_context", lambda: SimpleNamespace(get_world_rank=lambda: 0))
    monkeypatch.setattr("perspray.training.device.dedicate_process", lambda threads: None)
    monkeypatch.setattr("gc.freeze", lambda: None)


@pytest.fixture
def broker():
    """It has two fine-tunes, and keeps what it `heard` of them."""
    queue = [Assignment(SimpleNamespace(key=key, title=key), None) for key in ("first", "second")] + [NoWork.LEAVE]
    heard = []
    return Actor(
        SimpleNamespace(
            take=lambda worker: queue.pop(0),
            renew=lambda *_: True,
            finish=lambda worker, key, result, *_: heard.append(("finished", key, type(result))),
            give_back=lambda worker, key, fault: heard.append(("given back", key, fault)),
            fail=lambda fault: heard.append(("failed", fault)),
            heard=lambda: heard,
        )
    )


def work_with(error, broker, monkeypatch, context_is_broken):
    def fail(*_):
        raise error

    monkeypatch.setattr(worker, "_fine_tune", fail)
    monkeypatch.setattr(worker, "why_unusable", lambda: None)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "synchronize", fail if context_is_broken else lambda: None)
    worker.work(broker, 1, Device("cuda", "bf16"), 1)


@pytest.mark.parametrize(
    ("error", "context_is_broken"),
    [
        (torch.AcceleratorError("CUDA error: uncorrectable ECC error encountered\nAdvice"), False),
        (RuntimeError("CUDA error: CUBLAS_STATUS_EXECUTION_FAILED"), True),
    ],
)
def test_after_a_cuda_fault_a_worker_gives_its_fine_tune_back_and_takes_no_other(
    broker, monkeypatch, error, context_is_broken
):
    with pytest.raises(type(error)):
        work_with(error, broker, monkeypatch, context_is_broken)
    assert broker.heard.remote() == [("given back", "first", str(error).removesuffix("\nAdvice"))]


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("CUDA out of memory"), RuntimeError("shapes differ")])
def test_any_other_error_is_the_fine_tunes_own_and_the_worker_goes_on(broker, monkeypatch, error):
    work_with(error, broker, monkeypatch, context_is_broken=False)
    assert broker.heard.remote() == [("finished", "first", Failed), ("finished", "second", Failed)]


def test_a_worker_on_a_later_node_whose_gpu_cannot_be_used_stops_the_sweep_and_takes_nothing(broker, monkeypatch):
    monkeypatch.setattr(worker, "why_unusable", lambda: "the driver is too old")
    worker.work(broker, 1, Device("cuda", "bf16"), 1)
    ((what, fault),) = broker.heard.remote()
    assert what == "failed" and "cannot be used: the driver is too old" in fault and not broker.calls["take"]


def test_a_worker_fetches_each_trunks_states_once_and_holds_them_between_fine_tunes(tmp_path, monkeypatch):
    monkeypatch.setattr(trunk, "_held", {})
    names = [str(save_encoder(tmp_path / str(width), num_hidden_layers=3, hidden_size=width)) for width in (16, 32)]
    plan = make_plan(experiment(encoders=names, training__precision="fp32"), corpus_of(annotations(50)))
    actors = {name: Actor(trunk.SharedTrunk(len(shards(each.tokens)))) for name, each in plan.encoders.items()}
    for seed in range(3):
        for system in plan.systems:
            prepared, (request,) = plan.encoders[system.encoder], system.requests(Setting(1e-3, 0), seed)
            given = actors[system.encoder], prepared.encoder, prepared.tokens, request.spec
            states = trunk.with_shared_states(*given, between=lambda: None).states
            assert np.concatenate(states).shape == (len(prepared.tokens.ids), prepared.width)
    assert [each.calls["references"] for each in actors.values()] == [1, 1]
