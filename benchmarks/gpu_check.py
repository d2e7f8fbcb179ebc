"""Whether training is right on this machine's GPU, and how fast it is. Prints tables in Markdown.

    python -m benchmarks.gpu_check [--parts faults sweep speed members] [--out FILE]

It needs torch and transformers[torch], and no network. The sweep runs only if Ray is installed too.
With no GPU, it runs small on the CPU. The exit status is 1 if a check fails.
"""

import argparse
import importlib.util
import platform
import sys
import tempfile
from pathlib import Path

import torch
import transformers

from benchmarks.gpu_faults import find_faults
from benchmarks.gpu_speed import PEERS, time_cases, work_for
from benchmarks.synthetic import SHAPES
from perspray.training.device import describe, find_device
from perspray.training.spec import Device

PARTS = "faults", "sweep", "speed", "members"
SPEED_COLUMNS = "Work", "Side", "Items a second", "Peak GB", "Warm after, s", "perspray's ratio"


def findings(parts: list[str], device: Device, scratch: Path):
    on_gpu = device.kind == "cuda"
    config = SHAPES["random:distilroberta" if on_gpu else "random:tiny"]
    if "faults" in parts:
        yield from find_faults(config, device)
    if "sweep" in parts and importlib.util.find_spec("ray"):
        from benchmarks.gpu_sweep import check_sweep

        smaller = () if on_gpu else ("search.trials=1", "training.epochs=1")
        yield from check_sweep(scratch, config, 3000 if on_gpu else 200, device.kind, *smaller)
    elif "sweep" in parts:
        print("Ray is not installed, so no sweep is run.", file=sys.stderr)


def speeds(parts: list[str], device: Device, scratch: Path):
    if device.kind == "cpu":
        if {"speed", "members"} & set(parts):
            yield from time_cases({"A tiny BERT": (work_for("random:tiny", scratch, 4), 0)}, ["tuned"])
        return
    six_layers = work_for("random:distilroberta", scratch, 100)
    if "speed" in parts:
        cases = {
            "DistilRoBERTa, four layers frozen": (six_layers, 4),
            "DistilRoBERTa": (six_layers, 0),
            "RoBERTa": (work_for("random:roberta", scratch, 100), 0),
        }
        yield from time_cases(cases, list(PEERS))
    if "members" in parts:
        cases = {
            "Eleven at once, four layers frozen": (six_layers, 4),
            "Eleven at once, every layer trained": (six_layers, 0),
        }
        for case in cases:
            yield from time_cases({case: cases[case]}, ["tuned"], members=11)


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--out", type=Path, help="also write the tables to this file")
    given, device, lines, failures = parser.parse_args(), find_device(), [], 0

    def show(*new: str) -> None:
        print(*new, sep="\n", flush=True)
        lines.extend(new)
        if given.out:
            given.out.parent.mkdir(parents=True, exist_ok=True)
            given.out.write_text("\n".join(lines) + "\n")

    versions = f"Python {platform.python_version()}, torch {torch.__version__}, transformers {transformers.__version__}"
    show(f"{describe(device)}, {device.precision}; {versions}.")
    with tempfile.TemporaryDirectory() as scratch:
        show("", line("Check", "Seen", "Result"), "|---|---|---|")
        for finding in findings(given.parts, device, Path(scratch)):
            show(line(finding.check, finding.seen, "passed" if finding.passed else "**failed**"))
            failures += not finding.passed
        show("", line(*SPEED_COLUMNS), "|---|---|---:|---:|---:|---:|")
        for row in speeds(given.parts, device, Path(scratch)):
            show(line(*row))
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
