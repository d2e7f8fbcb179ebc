"""`Replayer`, with a stand-in for CUDA graphs that replays the recorded operations on the CPU, and no Python."""

from contextlib import nullcontext
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks.meta_gpu import gpu_layers_on_cpu, graphs
from benchmarks.synthetic import random_encoder, random_tokens, spec_for
from perspray.training import replay, stepper
from perspray.training.finetune import fine_tune
from perspray.training.spec import Device

SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
STEADY = transformers.BertConfig(**SIZES, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)


class Tape(TorchDispatchMode):
    """Unlike a graph, it computes while it records. So its first replay does nothing."""

    replays = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        if not operation.is_view:
            self.calls.append((operation, args, kwargs or {}, result))
        return result

    def capture_begin(self, pool):
        self.calls, self.is_fresh = [], True
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)

    @torch.no_grad()
    def replay(self):
        if self.is_fresh:
            self.is_fresh = False
            return
        Tape.replays += 1
        for operation, args, kwargs, result in self.calls:
            if operation.namespace == "aten":
                for kept, new in zip(tree_leaves(result), tree_leaves(operation(*args, **kwargs)), strict=True):
                    if isinstance(kept, torch.Tensor):
                        kept.data.copy_(new)


@pytest.fixture
def logits(monkeypatch):
    """Those of a fine-tune with the GPU's layers, replayed from tapes or not."""
    cuda = Mock(CUDAGraph=Tape, stream=lambda _: nullcontext())
    # A tape needs real inputs while it records.
    monkeypatch.setattr(replay, "torch", Mock(cuda=cuda, empty_like=lambda packed, device: packed.clone()))
    monkeypatch.setattr(replay, "_recording_stream", Mock)
    monkeypatch.setattr("perspray.training.classifier._HEAD_DROPOUT", 0.0)
    monkeypatch.setattr(Tape, "replays", 0)

    def train(replayed, **settings):
        tokens = random_tokens(90, 10, 40)
        spec = spec_for(tokens, Device("cpu", "fp32"), learning_rate=1e-3, epochs=3, patience=3, **settings)
        with gpu_layers_on_cpu(), graphs(replayed), monkeypatch.context() as inner:
            inner.setattr(stepper, "Replayer", replay.Replayer)
            return fine_tune(random_encoder(STEADY), tokens, spec)[0].logits

    return train


def distance(one, other):
    return np.abs(one - other).max() / np.ptp(other)


@pytest.mark.parametrize("settings", [{"focal_gamma": 2.0}, {"layout": "annotator", "frozen_layers": 1}], ids=str)
def test_replayed_steps_learn_what_ordinary_ones_do(logits, settings):
    assert distance(logits(True, **settings), logits(False, **settings)) < 1e-4
    assert Tape.replays >= 8


def test_a_rate_that_is_recorded_as_a_constant_is_noticed(logits, monkeypatch):
    update = stepper.Stepper._update
    monkeypatch.setattr(stepper.Stepper, "_update", lambda self, rates: update(self, map(float, rates)))
    assert distance(logits(True), logits(False)) > 1e-2


def test_out_of_memory_in_recording_goes_on_without_graphs(logits, monkeypatch):
    monkeypatch.setattr(Tape, "capture_begin", Mock(side_effect=torch.OutOfMemoryError))
    assert distance(logits(True), logits(False)) < 1e-4
    assert Tape.capture_begin.call_count == 1
