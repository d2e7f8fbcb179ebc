"""Whether training is right on this machine's GPU, and how fast it is. Prints tables in Markdown.

    python -m benchmarks.gpu_check [--parts sweep faults speed members] [--minutes N] [--out FILE]

It needs torch and transformers[torch], and no network. The sweep runs only if Ray is installed too.
With no GPU, it runs small on the CPU. The exit status is 1 if a check fails.
"""

import argparse
import importlib.util
import os
import platform
import sys
import tempfile
import time
from pathlib import Path

import torch
import transformers

from benchmarks.gpu_faults import find_faults
from benchmarks.gpu_speed import COLUMNS, DEFAULT, SIDES, cells, time_sides, work_for
from benchmarks.synthetic import SHAPES
from benchmarks.turns import FAILED
from perspray.training.device import describe, find_device, gpu_memory
from perspray.training.spec import Device

PARTS = "sweep", "faults", "speed", "members"
_MEMBERS = 11
# Of both the GPU and the host.
_GB_FOR_MEMBERS = 40


def findings(parts: list[str], device: Device, scratch: Path):
    on_gpu = device.kind == "cuda"
    config = SHAPES["random:distilroberta" if on_gpu else "random:tiny"]
    if "sweep" in parts and importlib.util.find_spec("ray"):
        from benchmarks.gpu_sweep import check_sweep

        smaller = () if on_gpu else ("search.trials=1", "training.epochs=1")
        yield from check_sweep(scratch, config, 3000 if on_gpu else 200, device.kind, *smaller)
    elif "sweep" in parts:
        print("Ray is not installed, so no sweep is run.", file=sys.stderr)
    if "faults" in parts:
        yield from find_faults(config, device)


def speeds(parts: list[str], device: Device, scratch: Path, deadline: float):
    """Yields the name of each case, and its sides' timings. The cases share the time that is left."""
    on_gpu, cases = device.kind == "cuda", {}
    if "speed" in parts and on_gpu:
        cases |= {"Four of six layers frozen": (4, list(SIDES), 1), "Every layer trained": (0, list(SIDES), 1)}
    elif "speed" in parts:
        cases["A tiny BERT"] = 4, [DEFAULT, "`Trainer`, tuned"], 1
    if "members" in parts and on_gpu:
        if min(gpu_memory(), os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")) >= _GB_FOR_MEMBERS * 1e9:
            cases["Eleven at once, four layers frozen"] = 4, list(SIDES)[:3], _MEMBERS
        else:
            print(
                f"Eleven at once need {_GB_FOR_MEMBERS} GB on the GPU and the host, and are not timed.", file=sys.stderr
            )
    for done, (case, (frozen, sides, members)) in enumerate(cases.items()):
        work = work_for("random:distilroberta", scratch, 100) if on_gpu else work_for("random:tiny", scratch, 4)
        seconds = (deadline - time.monotonic()) / (len(cases) - done)
        yield case, time_sides(work, frozen, sides, seconds, members)


def line(*row: str) -> str:
    return f"| {' | '.join(row)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--minutes", type=float, default=7.5, help="the timings end by then")
    parser.add_argument("--out", type=Path, help="also write the tables to this file")
    given, device, lines, failures = parser.parse_args(), find_device(), [], 0
    deadline = time.monotonic() + 60 * given.minutes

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
        show("", line(*COLUMNS), "|---|---|---:|---:|---:|---:|")
        for case, timings in speeds(given.parts, device, Path(scratch), deadline):
            show(*(line(case, side, *cells(timing, timings[DEFAULT])) for side, timing in timings.items()))
            failures += timings[DEFAULT] == FAILED
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
