"""How many operations a training step gives a GPU, and how often the host waits for it. Needs no GPU.

    python -m benchmarks.operations [--by-name]

The CUDA branch runs on meta tensors, in bf16, with six layers. An operation is one call of torch's dispatcher that
computes or copies, in the forward pass, the backward pass or the optimizer. Most launch one kernel, and some several.
"""

import argparse

import numpy as np

from benchmarks.meta_gpu import Record, meta_gpu
from benchmarks.synthetic import SHAPES, random_encoder, random_tokens, spec_for
from perspray.training.encoder import shape
from perspray.training.finetune import fine_tune
from perspray.training.spec import Device, Encoder
from perspray.training.trunk import with_states

CASES = {
    "all six layers trained, layout joint": {"layout": "joint"},
    "four of six frozen, layout annotator": {"layout": "annotator", "frozen_layers": 4},
}


def second_step(encoder: Encoder, precision: str = "bf16", stored_trunk: bool = True, **settings) -> Record:
    """Runs a whole fine-tune of two steps. The first also makes the optimizer's state."""
    tokens, steps = random_tokens(40, 20, 64), []
    spec = spec_for(tokens, Device("cuda", precision), **settings)
    if spec.hyperparameters.frozen_layers and stored_trunk:
        states = np.zeros((len(tokens.ids), shape(encoder)[0]), np.int16 if precision == "bf16" else np.float32)
        tokens = with_states(tokens, [states])
    with meta_gpu() as record:
        fine_tune(encoder, tokens, spec, on_step=lambda _: steps.append(record.take()))
    return steps[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--by-name", action="store_true", help="also list the operations")
    given, encoder = parser.parse_args(), random_encoder(SHAPES["random:tiny"])
    for case, settings in CASES.items():
        for gamma in 0.0, 2.0:
            step = second_step(encoder, focal_gamma=gamma, **settings)
            print(f"{case}, gamma {gamma:g}: {step.operations.total()} operations, {len(step.waits)} waits")
            if given.by_name:
                print("   ", ", ".join(f"{count} {name}" for name, count in step.operations.most_common()))


if __name__ == "__main__":
    main()
