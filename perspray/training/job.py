"""What a fine-tune is given, and what it gives back, as plain data."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

# Part of every fine-tune's key. Raise it with any change to what a job learns, beyond rounding and dropout's draws.
TRAINING_VERSION = 1

Pooling = Literal["mean", "first"]
Weights = dict[str, np.ndarray]


class Diverged(ArithmeticError):
    """The loss stopped being a number. The same job would do so again."""


@dataclass(frozen=True)
class Encoder:
    """A pretrained model, free of the disk that it came from."""

    config: dict[str, Any]
    weights: Weights

    @property
    def parameters(self) -> int:
        return sum(array.size for array in self.weights.values())


@dataclass(frozen=True)
class Device:
    kind: Literal["cpu", "cuda"]
    precision: Literal["fp32", "bf16"]


@dataclass(frozen=True)
class Targets:
    """`rows` [items] index the tokens. `shares` is [items, heads, classes].

    `weights` is [items, heads], and 0 where a head has no label for the item.
    """

    rows: np.ndarray
    shares: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Recipe:
    learning_rate: float
    focal_gamma: float
    balanced: bool
    epochs: int
    patience: int
    batch_size: int
    warmup: float
    pooling: Pooling
    seed: int
    # Keys hash the repr, and those of format 1 were made without this.
    stop_calibrated: bool = field(default=False, repr=False)


@dataclass(frozen=True)
class Job:
    """`predict` holds the rows whose logits are wanted."""

    train: Targets
    validation: Targets
    predict: np.ndarray
    recipe: Recipe
    device: Device


@dataclass(frozen=True)
class FineTune:
    """`logits` is [predicted items, heads, classes], from the epoch with the lowest of `validation_losses`."""

    logits: np.ndarray
    validation_losses: list[float]
    seconds: float
