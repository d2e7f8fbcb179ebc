"""Running a frozen trunk once for the whole corpus: workers share the work, and the object store holds the result."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import ray

from perspray.training.spec import Encoder, FineTuneSpec
from perspray.training.tokens import Tokens
from perspray.training.trunk import shards, with_states

# A worker keeps these views of its node's object store. Otherwise Ray could evict the states between two fine-tunes,
# and would then send them again.
_held: dict[Any, Tokens] = {}


class SharedTrunk:
    """The actor that hands out shards to compute. It puts their states itself, so that they outlive their worker."""

    def __init__(self, count: int) -> None:
        self._states: list[Any] = [None] * count
        self._times_handed = [0] * count
        self._seconds = 0.0

    def next_shard(self) -> int | None:
        """None once all are in. The last ones go to several workers, so none waits for another that may have died."""
        missing = [index for index, states in enumerate(self._states) if states is None]
        if not missing:
            return None
        index = min(missing, key=lambda index: self._times_handed[index])
        self._times_handed[index] += 1
        return index

    def receive(self, index: int, states: np.ndarray, seconds: float) -> None:
        self._seconds += seconds
        if self._states[index] is None:
            self._states[index] = ray.put(states)

    def references(self) -> list[Any]:
        return self._states

    def seconds(self) -> float:
        return self._seconds


def with_shared_states(
    trunk: Any, encoder: Encoder, tokens: Tokens, spec: FineTuneSpec, between: Callable[[], None]
) -> Tokens:
    """On a worker: help to compute whatever is missing, and give the tokens with every item's states."""
    from perspray.training.classifier import Classifier

    if trunk in _held:
        return _held[trunk]

    @cache
    def model() -> Classifier:
        return Classifier(encoder, 1, 2, spec.hyperparameters.pooling, spec.device, spec.hyperparameters.frozen_layers)

    rows = shards(tokens)
    while (index := ray.get(trunk.next_shard.remote())) is not None:
        started = time.perf_counter()
        states = model().trunk_states(tokens.take(rows[index]))
        ray.get(trunk.receive.remote(index, states, time.perf_counter() - started))
        between()
    _held[trunk] = with_states(tokens, ray.get(ray.get(trunk.references.remote())))
    return _held[trunk]
