"""One step of the optimizer."""

import math
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor, nn

from perspray.training.annotator import AnnotatorObjective
from perspray.training.classifier import Classifier
from perspray.training.objectives import SharesObjective
from perspray.training.replay import Replayer, graphs_are_wanted
from perspray.training.spec import Diverged, Hyperparameters
from perspray.training.tokens import Tokens
from perspray.training.transfer import Sent, send

Objective = SharesObjective | AnnotatorObjective
_MAX_GRADIENT_NORM = 1.0
# A longer pass is no faster on a CPU, and one that runs out of memory there is killed.
_CPU_TOKENS_A_PASS = 2048


class Stepper:
    """Fused AdamW with clipped gradients, a linear warm-up and a linear decay.

    On a GPU, the steps of an encoder that is packed can be replayed from CUDA graphs.
    """

    def __init__(
        self,
        model: Classifier,
        objective: Objective,
        own_rates: dict[Tensor, float],
        hyperparameters: Hyperparameters,
        steps: int,
    ) -> None:
        self.model, self.objective, self.hyperparameters, self.steps = model, objective, hyperparameters, steps
        self.parameters = [each for each in (*model.parameters(), *objective.parameters()) if each.requires_grad]
        by_rate: dict[float, list[nn.Parameter]] = {}
        for parameter in self.parameters:
            rate = max(own_rates.get(parameter, 0), hyperparameters.learning_rate)
            by_rate.setdefault(rate, []).append(parameter)
        groups = [{"params": parameters, "peak": rate} for rate, parameters in by_rate.items()]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=0.0, fused=True)
        self.taken = 0
        self.passes = 1
        can_replay = model.packed is not None and model.packed.fused
        self.replayer = Replayer(model.bias.device) if can_replay and graphs_are_wanted() else None

    def step(self, tokens: Tokens, items: np.ndarray) -> None:
        """Out of memory, it does without graphs, and then takes smaller passes, whose gradients add up to the same."""
        # The first step makes the optimizer's state, which has to outlive any graph.
        if not (self.taken and self._try_replay(tokens, items)):
            while not self._try_passes(tokens, items):
                self.optimizer.zero_grad()
                self.passes *= 2
            self._update(self._rates())
        self.taken += 1

    def close(self) -> None:
        if self.replayer:
            self.replayer.close()
            self.replayer = None

    def _try_passes(self, tokens: Tokens, items: np.ndarray) -> bool:
        passes, device = self.passes, self.model.bias.device
        if device.type == "cpu" and tokens.pooled is None:
            passes = max(passes, math.ceil(len(tokens.ids) / _CPU_TOKENS_A_PASS))
        try:
            for part in np.array_split(np.arange(len(items)), min(passes, len(items))):
                targets = self.objective.lay_out(items[part], 1 / np.float32(len(items)))
                self.objective.backward(self.model(tokens.take(part)), send(device, targets))
        except torch.OutOfMemoryError:
            if passes >= len(items):
                raise
            return False
        return True

    def _try_replay(self, tokens: Tokens, items: np.ndarray) -> bool:
        if not self.replayer:
            return False
        arrays = self.model.lay_out(tokens, fixed=True)
        arrays |= self.objective.lay_out(items, 1 / np.float32(len(items)), fixed=True)
        arrays["rates"] = np.array(self._rates(), np.float32)
        with suppress(torch.OutOfMemoryError):
            self.replayer(self._whole_step, arrays)
            return True
        # Only here, after the error is handled, are the failed step's tensors free.
        self.optimizer.zero_grad()
        self.close()
        return False

    def _whole_step(self, sent: Sent) -> None:
        self.objective.backward(self.model.logits(sent), sent)
        self._update(sent["rates"])

    def _rates(self) -> list[float]:
        warm = math.ceil(self.hyperparameters.warmup * self.steps)
        share = (self.taken + 1) / warm if self.taken < warm else (self.steps - self.taken) / (self.steps - warm)
        return [share * group["peak"] for group in self.optimizer.param_groups]

    def _update(self, rates: Iterable[float | Tensor]) -> None:
        norm = torch.nn.utils.clip_grad_norm_(self.parameters, _MAX_GRADIENT_NORM, foreach=True)
        # On a GPU, reading the norm would stall the queue of kernels; the validation loss tells soon enough.
        if norm.is_cpu and not norm.isfinite():
            raise Diverged(f"the gradient is {float(norm)} at step {self.taken + 1}; lower the learning rate")
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = rate
            # torch refuses to be recorded without this, and warns if it is set at any other time.
            group["capturable"] = norm.is_cuda and torch.cuda.is_current_stream_capturing()
        self.optimizer.step()
        self.optimizer.zero_grad()
