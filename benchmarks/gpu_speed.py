"""The part of the GPU check that times training steps beside `transformers.Trainer`."""

from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.finetune import Work, encoder_folder, sample, with_perspray, with_trainer
from benchmarks.synthetic import random_tokens
from benchmarks.turns import Timing, take_turns

PEERS = {"tuned": None, "compiled": "default", "compiled, with CUDA graphs": "reduce-overhead"}
ROUNDS = 3
_MEAN_TOKENS = 64
_MAX_TOKENS = 128


def work_for(shape: str, scratch: Path, steps: int) -> Work:
    tokens, folder = random_tokens(2000, _MEAN_TOKENS, _MAX_TOKENS), scratch / shape.removeprefix("random:")
    if not folder.exists():
        encoder_folder(shape, str(folder))
    some = tokens.take(sample(tokens.lengths, steps, seed=0))
    return Work(str(folder), some, np.unique(tokens.ids), _MAX_TOKENS, epochs=ROUNDS + 1)


def time_cases(cases: dict[str, tuple[Work, int]], peers: list[str], members: int = 1) -> list[list[str]]:
    """Rows of a table. A case is the work and its number of frozen layers."""
    sides = {}
    for case, (work, frozen) in cases.items():
        sides[case, "perspray"] = work.side(partial(with_perspray, frozen_layers=frozen), members)
        for peer in peers:
            sides[case, peer] = work.side(partial(with_trainer, frozen_layers=frozen, compiled=PEERS[peer]), members)
    timings, rows = take_turns(sides, ROUNDS), []
    for case in cases:
        ours = timings[case, "perspray"]
        rows.append([case, "**perspray**", *_cells(ours), ""])
        for peer in peers:
            theirs = timings.get((case, peer))
            cells = [*_cells(theirs), f"{ours.against(theirs):.1f}x"] if theirs else ["failed", "", "", ""]
            rows.append(["", f"`Trainer`, {peer}", *cells])
    return rows


def _cells(timing: Timing) -> list[str]:
    return [f"{timing.rate:,.0f}", f"{timing.peak_gb:.1f}", f"{timing.warm_up:.0f}"]
