"""The part of the GPU check that looks for wrong results. With no GPU, the GPU's layers run on the CPU."""

import copy
import traceback
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np
import torch
import transformers

from benchmarks.meta_gpu import gpu_layers_on_cpu, graphs
from benchmarks.synthetic import random_encoder, random_tokens, spec_for
from perspray.training import stepper
from perspray.training.classifier import Classifier
from perspray.training.finetune import fine_tune
from perspray.training.spec import Device
from perspray.training.trunk import with_states

CPU = Device("cpu", "fp32")
_TOKENS = random_tokens(250, 20, 100)
TOLERANCES = {"fp32": 0.002, "bf16": 0.05}
CASES = {
    "every layer, `joint`": {"focal_gamma": 2.0},
    "every layer, first token": {"pooling": "first"},
    "a stored trunk, `annotator`": {"layout": "annotator", "frozen_layers": 4, "focal_gamma": 1.0},
    "the heads alone": {"layout": "annotator", "frozen_layers": 4, "head_only": True},
}


@dataclass(frozen=True)
class Finding:
    check: str
    seen: str
    passed: bool


def find_faults(config: transformers.PreTrainedConfig, device: Device):
    """Yields a `Finding` for each check: first of the default, and then with CUDA graphs."""
    steady = _with_dropout(config, hidden=0.0, attention=0.0)
    sizes = {name: getattr(config, name) for name in ("hidden_size", "intermediate_size", "num_attention_heads")}
    stock = _with_dropout(transformers.ElectraConfig(num_hidden_layers=2, **sizes), hidden=0.0, attention=0.0)
    with patch("perspray.training.classifier._HEAD_DROPOUT", 0.0):
        on_cpu = {case: _logits(steady, _TOKENS, CPU, **settings) for case, settings in CASES.items()}
        yield from _parity("an encoder that is not packed", stock, device, {}, _logits(stock, _TOKENS, CPU))
        with graphs(False):
            yield from _of_training(steady, device, on_cpu)
        with graphs(True):
            yield from _of_graphs(config, steady, device, on_cpu)


def _of_training(encoder, device: Device, on_cpu: dict[str, np.ndarray]):
    for case, settings in CASES.items():
        yield from _parity(case, encoder, device, settings, on_cpu[case])
    yield _out_of_memory(encoder, device)
    if device.kind == "cuda":
        yield _no_waiting(encoder, device)
        yield _no_leak(encoder, device)


def _of_graphs(config, steady, device: Device, on_cpu: dict[str, np.ndarray]):
    """An error here ends only these checks. On a CPU there is no graph, and they test its fixed shapes."""
    way = "With CUDA graphs" if device.kind == "cuda" else "With the shapes of CUDA graphs"
    try:
        for finding in _of_training(steady, device, on_cpu):
            yield replace(finding, check=f"{way}. {finding.check}")
        for kind, rates in {"hidden": (0.1, 0.0), "attention": (0.0, 0.1)}.items():
            finding = _fresh_dropout(kind, _with_dropout(config, *rates), device)
            yield replace(finding, check=f"{way}. {finding.check}")
    except RuntimeError as error:
        traceback.print_exc()
        yield Finding(way, str(error).partition("\n")[0], False)


def _with_dropout(config, hidden: float, attention: float):
    config = copy.deepcopy(config)
    config.hidden_dropout_prob, config.attention_probs_dropout_prob = hidden, attention
    return random_encoder(config)


def _gpu_path(device: Device):
    return gpu_layers_on_cpu() if device.kind == "cpu" else nullcontext()


def _logits(encoder, tokens, device: Device, **settings) -> np.ndarray:
    spec = spec_for(tokens, device, **settings)
    if frozen := spec.hyperparameters.frozen_layers:
        tokens = with_states(tokens, [Classifier(encoder, 1, 2, "mean", device, frozen).trunk_states(tokens)])
    return fine_tune(encoder, tokens, spec)[0].logits


def _distance(logits: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference, as a share of the range of the logits."""
    return float(np.abs(logits - expected).max() / np.ptp(expected))


def _parity(case: str, encoder, device: Device, settings: dict, expected: np.ndarray):
    for precision in sorted({"fp32", device.precision}, reverse=True):
        with _gpu_path(device):
            distance = _distance(_logits(encoder, _TOKENS, replace(device, precision=precision), **settings), expected)
        seen = f"{distance:.1e} of the logits' range"
        yield Finding(f"As on the CPU, in {precision}: {case}", seen, distance < TOLERANCES[precision])


def _out_of_memory(encoder, device: Device) -> Finding:
    tokens, device = random_tokens(240, 400 if device.kind == "cuda" else 10, 512), replace(device, precision="fp32")
    passes, step = set(), stepper.Stepper.step

    def counted_step(self, *given):
        step(self, *given)
        passes.add(self.passes)

    with _gpu_path(device):
        if device.kind == "cuda":
            torch.cuda.reset_peak_memory_stats()
        expected = _logits(encoder, tokens, device, batch_size=64)
        with _less_memory(device), patch.object(stepper.Stepper, "step", counted_step):
            distance = _distance(_logits(encoder, tokens, device, batch_size=64), expected)
    seen = f"{max(passes)} passes a step; {distance:.1e} of the logits' range"
    return Finding("Out of memory, the same result", seen, max(passes) > 1 and distance < TOLERANCES["fp32"])


@contextmanager
def _less_memory(device: Device):
    """On a GPU, this process may have 40% of its last peak. On a CPU, a training pass may have 20 items."""
    if device.kind == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(
            0.4 * torch.cuda.max_memory_allocated() / torch.cuda.mem_get_info()[1]
        )
        try:
            yield
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0)
        return
    logits = Classifier.logits

    def cramped(model, sent):
        if model.training and sent["of_items"].shape[1] > 20:
            raise torch.OutOfMemoryError
        return logits(model, sent)

    with patch.object(Classifier, "logits", cramped):
        yield


def _fresh_dropout(kind: str, encoder, device: Device) -> Finding:
    with _gpu_path(device), torch.no_grad():
        model = Classifier(encoder, 1, 2, "mean", device).train()
        arrays, logits = model.lay_out(random_tokens(16, 20, 100), fixed=True), model.bias.new_zeros(16, 1, 2)
        replayer, results = stepper.Replayer(model.bias.device), []
        for _ in range(6):
            replayer(lambda sent: logits.copy_(model.logits(sent)), arrays)
            results.append(logits.cpu().numpy().copy())
        replayer.close()
    distinct = sum(all(_distance(one, other) > 1e-3 for other in results[:n]) for n, one in enumerate(results))
    return Finding(f"Each step draws new {kind} dropout", f"{distinct} results in 6 steps", distinct == 6)


def _no_waiting(encoder, device: Device) -> Finding:
    step = stepper.Stepper.step

    def watched_step(*given):
        torch.cuda.set_sync_debug_mode("error")
        try:
            step(*given)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    try:
        with patch.object(stepper.Stepper, "step", watched_step):
            for settings in CASES.values():
                _logits(encoder, _TOKENS, device, **settings)
    except RuntimeError as error:
        return Finding("No step waits for the GPU", str(error), False)
    return Finding("No step waits for the GPU", "no wait, by torch's own watch", True)


def _no_leak(encoder, device: Device) -> Finding:
    held = []
    for _ in range(5):
        _logits(encoder, _TOKENS, device, layout="annotator", frozen_layers=4)
        torch.cuda.empty_cache()
        held.append(torch.cuda.memory_reserved() / 1e6)
    seen = f"{held[0]:.0f} MB held after the first of five, and {held[-1]:.0f} MB after the last"
    return Finding("Fine-tunes give their memory back", seen, held[-1] <= held[0] + 50)
