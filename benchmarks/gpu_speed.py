"""The part of the GPU check that times training steps beside `transformers.Trainer`."""

from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.finetune import Work, encoder_folder, sample, with_perspray, with_trainer
from benchmarks.synthetic import random_tokens
from benchmarks.turns import Timing, take_turns

DEFAULT = "perspray"
SIDES = {
    DEFAULT: with_perspray,
    "perspray, with CUDA graphs": partial(with_perspray, replayed=True),
    "`Trainer`, tuned": with_trainer,
    "`Trainer`, compiled": partial(with_trainer, compiled="default"),
    "`Trainer`, compiled with CUDA graphs": partial(with_trainer, compiled="reduce-overhead"),
}
COLUMNS = "Work", "Side", "Items a second", "Peak GB", "Warm after, s", "perspray's ratio to it"
ROUNDS = 3
_MEAN_TOKENS = 64
_MAX_TOKENS = 128


def work_for(shape: str, scratch: Path, steps: int) -> Work:
    tokens, folder = random_tokens(2000, _MEAN_TOKENS, _MAX_TOKENS), scratch / shape.removeprefix("random:")
    if not folder.exists():
        encoder_folder(shape, str(folder))
    some = tokens.take(sample(tokens.lengths, steps, seed=0))
    return Work(str(folder), some, np.unique(tokens.ids), _MAX_TOKENS, epochs=ROUNDS + 1)


def time_sides(work: Work, frozen: int, names: list[str], seconds: float, members: int = 1) -> dict[str, Timing | str]:
    """Single fine-tunes take turns. Many at once fill the memory, so there one side ends before the next starts."""
    sides = {name: work.side(partial(SIDES[name], frozen_layers=frozen), members) for name in names}
    if members == 1:
        return take_turns(sides, ROUNDS, seconds)
    return {name: take_turns({name: side}, ROUNDS, seconds / len(sides))[name] for name, side in sides.items()}


def cells(timing: Timing | str, default: Timing | str) -> list[str]:
    if isinstance(timing, str):
        return [timing, "", "", ""]
    ratio = "" if isinstance(default, str) else f"{default.against(timing):.2f}"
    return [f"{timing.rate:,.0f}", f"{timing.peak_gb:.1f}", f"{timing.warm_up:.0f}", ratio]
