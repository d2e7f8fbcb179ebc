"""Timing several ways to train, which warm up together and then take turns, an epoch each."""

import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection

import torch


@dataclass(frozen=True)
class Side:
    """`train(on_step)` runs epochs of `steps` steps and `items` items. It runs in `members` processes at once."""

    train: Callable
    steps: int
    items: int
    members: int = 1


@dataclass(frozen=True)
class Timing:
    """`rates` has the items a second of each round. `warm_up` is the seconds until the first epoch's end."""

    rates: list[float]
    peak_gb: float
    warm_up: float

    @property
    def rate(self) -> float:
        return statistics.median(self.rates)

    def against(self, other: "Timing") -> float:
        return statistics.median(own / others for own, others in zip(self.rates, other.rates, strict=True))


def take_turns(sides: dict[str, Side], rounds: int) -> dict[str, Timing]:
    """Each side must train `rounds + 1` epochs. One that fails prints its error, and is left out of the result."""
    spawn, pipes, processes = multiprocessing.get_context("spawn"), {name: [] for name in sides}, []
    started = time.monotonic()
    for name, side in sides.items():
        for _ in range(side.members):
            ours, theirs = spawn.Pipe()
            processes.append(spawn.Process(target=_train_when_told, args=(side, theirs)))
            processes[-1].start()
            theirs.close()
            pipes[name].append(ours)
    try:
        warm = {name: end for name, own in pipes.items() if (end := _end_of_epoch(own))}
        rates, peaks = {name: [] for name in warm}, {}
        for _ in range(rounds):
            for name in list(rates):
                start = time.monotonic()
                for pipe in pipes[name]:
                    pipe.send(None)
                if end := _end_of_epoch(pipes[name]):
                    rates[name].append(sides[name].members * sides[name].items / (end[0] - start))
                    peaks[name] = end[1]
                else:
                    del rates[name]
    finally:
        for process in processes:
            process.terminate()
            process.join()
    return {name: Timing(own, peaks[name], warm[name][0] - started) for name, own in rates.items()}


def _end_of_epoch(pipes: list[Connection]) -> tuple[float, float] | None:
    """When the last member ended it, and the sum of their peaks. None if one has died."""
    try:
        ends, peaks = zip(*(pipe.recv() for pipe in pipes), strict=True)
    except (EOFError, ConnectionError):
        return None
    return max(ends), sum(peaks)


def _train_when_told(side: Side, pipe: Connection) -> None:
    taken = 0

    def on_step(*_) -> None:
        nonlocal taken
        taken += 1
        if taken % side.steps == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
            if torch.cuda.is_available():
                torch.cuda.synchronize()
                peak = torch.cuda.max_memory_reserved()
            pipe.send((time.monotonic(), peak / 1e9))
            pipe.recv()

    side.train(on_step=on_step)
