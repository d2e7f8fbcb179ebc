"""What each choice of the GPU path is worth, on DistilRoBERTa's shape. Needs a GPU with 40 GB.

    python -m benchmarks.gpu_choices

It gives the items a second of training steps, and the seconds of a whole fine-tune in a warm process.
"""

import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

from torch.nn.attention import SDPBackend

from benchmarks.finetune import with_perspray
from benchmarks.gpu_speed import ROUNDS, work_for
from benchmarks.stacked import stacked
from benchmarks.synthetic import SHAPES, random_encoder, random_tokens, spec_for
from benchmarks.turns import take_turns
from perspray.training.classifier import Classifier
from perspray.training.device import dedicate_process, describe, find_device
from perspray.training.finetune import fine_tune
from perspray.training.trunk import with_states

_NO_GRAPHS = {"perspray.training.stepper.Replayer": lambda _: None}
_CUDNN = {"perspray.training.device._GPU_ATTENTION": [SDPBackend.CUDNN_ATTENTION]}
CHOICES = {
    "as shipped": {},
    "no graphs": _NO_GRAPHS,
    "cuDNN's attention": _CUDNN,
    "cuDNN's attention, no graphs": _CUDNN | _NO_GRAPHS,
}


def with_choice(choice: str, function, *given, **named):
    with ExitStack() as stack:
        for name, value in CHOICES[choice].items():
            stack.enter_context(patch(name, value))
        return function(*given, **named)


def time_steps(work, frozen: int) -> None:
    train = partial(with_perspray, frozen_layers=frozen)
    sides = {choice: work.side(partial(with_choice, choice, train)) for choice in CHOICES}
    sides |= {f"{count} workers": work.side(train, count) for count in (2, 4)}
    for count in (1, 6) if frozen else ():
        side = work.side(partial(stacked, members=count))
        sides[f"{count} stacked"] = replace(side, items=count * side.items)
    for name, timing in take_turns(sides, ROUNDS).items():
        print(f"{frozen} frozen, {name}: {timing.rate:,.0f} items/s, {timing.peak_gb:.1f} GB", flush=True)


def time_fine_tunes() -> None:
    """The trunk's run and three fine-tunes of a default sweep's kind, on a corpus of EPIC's size."""
    dedicate_process(1)
    encoder, tokens, device = (
        random_encoder(SHAPES["random:distilroberta"]),
        random_tokens(2500, 64, 128),
        find_device(),
    )
    spec = spec_for(tokens, device, "annotator", frozen_layers=4, epochs=3, patience=3, stop_calibrated=True)
    model = Classifier(encoder, 1, 2, "mean", device, 4)
    stored = with_states(tokens, [model.trunk_states(tokens)])
    fine_tune(encoder, stored, spec)
    for choice in CHOICES:
        started = time.perf_counter()
        with_choice(choice, model.trunk_states, tokens)
        trunk = time.perf_counter() - started
        seconds = [with_choice(choice, fine_tune, encoder, stored, spec)[0].seconds for _ in range(3)]
        print(
            f"{choice}: trunk {trunk:.2f} s; fine-tunes", ", ".join(f"{each:.2f}" for each in seconds), "s", flush=True
        )


def main() -> None:
    print(describe(find_device()))
    with tempfile.TemporaryDirectory() as scratch:
        work = work_for("random:distilroberta", Path(scratch), 100)
        for frozen in 4, 0:
            time_steps(work, frozen)
    time_fine_tunes()


if __name__ == "__main__":
    main()
