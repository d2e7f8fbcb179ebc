"""What each way to speed up a GPU is worth, on DistilRoBERTa's shape. Needs a GPU with 40 GB.

    python -m benchmarks.gpu_choices

It gives the items a second of training steps, and the seconds of a whole fine-tune in a warm process.
"""

import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from benchmarks.finetune import with_perspray
from benchmarks.gpu_speed import ROUNDS, work_for
from benchmarks.meta_gpu import graphs
from benchmarks.stacked import stacked
from benchmarks.synthetic import SHAPES, random_encoder, random_tokens, spec_for
from benchmarks.turns import take_turns
from perspray.training.classifier import Classifier
from perspray.training.device import dedicate_process, describe, find_device
from perspray.training.finetune import fine_tune
from perspray.training.trunk import with_states

# Whether a choice has CUDA graphs, and whether torch may take cuDNN's attention.
CHOICES = {
    "the default": (False, True),
    "no cuDNN": (False, False),
    "graphs": (True, True),
    "graphs, no cuDNN": (True, False),
}


def with_choice(choice: str, work, on_step, frozen: int) -> None:
    replayed, cudnn = CHOICES[choice]
    torch.backends.cuda.enable_cudnn_sdp(cudnn)
    with_perspray(work, on_step, frozen_layers=frozen, replayed=replayed)


def time_steps(work, frozen: int) -> None:
    trains = {choice: partial(with_choice, choice, frozen=frozen) for choice in CHOICES}
    sides = {choice: work.side(train) for choice, train in trains.items()}
    for choice in "no cuDNN", "graphs, no cuDNN":
        sides[f"{choice}, 3 workers"] = work.side(trains[choice], 3)
    for count in (1, 6) if frozen else ():
        side = work.side(partial(stacked, members=count))
        sides[f"{count} stacked"] = replace(side, items=count * side.items)
    for name, timing in take_turns(sides, ROUNDS).items():
        seen = timing if isinstance(timing, str) else f"{timing.rate:,.0f} items/s, {timing.peak_gb:.1f} GB"
        print(f"{frozen} frozen, {name}: {seen}", flush=True)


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
    for choice, (replayed, cudnn) in CHOICES.items():
        torch.backends.cuda.enable_cudnn_sdp(cudnn)
        started = time.perf_counter()
        model.trunk_states(tokens)
        trunk = time.perf_counter() - started
        with graphs(replayed):
            seconds = ", ".join(f"{fine_tune(encoder, stored, spec)[0].seconds:.2f}" for _ in range(3))
        print(f"{choice}: trunk {trunk:.2f} s; fine-tunes {seconds} s", flush=True)


def main() -> None:
    print(describe(find_device()))
    with tempfile.TemporaryDirectory() as scratch:
        work = work_for("random:distilroberta", Path(scratch), 100)
        for frozen in 4, 0:
            time_steps(work, frozen)
    time_fine_tunes()


if __name__ == "__main__":
    main()
