"""Timing several ways to train, which warm up together and then take turns, an epoch each."""

import math
import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection

import torch

FAILED, TOO_SLOW = "failed", "out of time"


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


def take_turns(sides: dict[str, Side], rounds: int, seconds: float = math.inf) -> dict[str, Timing | str]:
    """Each side must train `rounds + 1` epochs. One that fails prints its error, and its result is `FAILED`.

    It takes at most `seconds`, of which the sides may warm up for three quarters. One that is slower is `TOO_SLOW`.
    """
    spawn, started = multiprocessing.get_context("spawn"), time.monotonic()
    pipes, processes = {name: [] for name in sides}, {name: [] for name in sides}
    for name, side in sides.items():
        for _ in range(side.members):
            ours, theirs = spawn.Pipe()
            processes[name].append(spawn.Process(target=_train_when_told, args=(side, theirs)))
            processes[name][-1].start()
            theirs.close()
            pipes[name].append(ours)
    results, rates, warm, peaks = {}, {name: [] for name in sides}, {}, {}
    try:
        for turn in range(rounds + 1):
            for name in [each for each in sides if each not in results]:
                start = time.monotonic()
                try:
                    for pipe in pipes[name] if turn else ():
                        pipe.send(None)
                    end, peaks[name] = _end_of_epoch(pipes[name], started + (1 if turn else 0.75) * seconds)
                except (TimeoutError, EOFError, ConnectionError) as error:
                    results[name] = TOO_SLOW if isinstance(error, TimeoutError) else FAILED
                    # It would go on working, and slow the others.
                    _end(processes[name])
                    continue
                if turn:
                    rates[name].append(sides[name].members * sides[name].items / (end - start))
                else:
                    warm[name] = end - started
    finally:
        for own in processes.values():
            _end(own)
    return {name: results.get(name) or Timing(rates[name], peaks[name], warm[name]) for name in sides}


def _end(processes: list[multiprocessing.Process]) -> None:
    for process in processes:
        process.terminate()
    for process in processes:
        process.join()


def _end_of_epoch(pipes: list[Connection], deadline: float) -> tuple[float, float]:
    """When the last member ended it, and the sum of their peaks."""
    for pipe in pipes:
        if not pipe.poll(None if deadline == math.inf else max(0, deadline - time.monotonic())):
            raise TimeoutError
    ends, peaks = zip(*(pipe.recv() for pipe in pipes), strict=True)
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
