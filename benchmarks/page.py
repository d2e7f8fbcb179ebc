"""How long a run's report takes to open in Chromium, and how long the commands that review the run take.

python -m benchmarks.page make RUN   sweeps a synthetic corpus with as many items and annotators as MHS into RUN
python -m benchmarks.page open RUN   times opening the page, moving its slider and sorting its annotators
python -m benchmarks.page review RUN times threshold, compare and report, on a copy
"""

import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from benchmarks.scale import crowd, short_sweep, timed
from perspray.runs.record import read_json

_ROUNDS = 5
# The second callback runs once the browser has drawn a frame.
_DRAWN = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def make(run: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        crowd(1).to_csv(file := Path(folder) / "synthetic.csv", index=False)
        settings = "training.batch_size=256", "training.frozen_layers=1", "training.max_tokens=8", "synthetic=true"
        print(f"sweep: {short_sweep(file, run, *settings)}")


def one_visit(browser: Browser, file: Path) -> dict[str, float]:
    """Seconds for each action, until its result is drawn. Nothing is cached from an earlier visit."""
    page = browser.new_context(offline=True).new_page()

    def seconds_of(action: Callable[[], object]) -> float:
        started = time.perf_counter()
        action()
        page.evaluate(_DRAWN)
        return time.perf_counter() - started

    seconds = {"open": seconds_of(lambda: page.goto(file.as_uri()))}
    # Finding the controls among thousands of rows is Playwright's work, and is not timed.
    slider = page.get_by_label("Threshold").element_handle()
    heading = page.locator("#annotators").get_by_role("button", name="strictness").element_handle()
    seconds["move the slider"] = seconds_of(lambda: slider.press("PageUp"))
    seconds["sort the annotators"] = seconds_of(heading.click)
    page.context.close()
    return seconds


def open_page(run: Path) -> None:
    file = run.resolve() / "report.html"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("google-chrome"))
        visits = [one_visit(browser, file) for _ in range(_ROUNDS)]
    annotators = read_json(run / "details.json")["corpus"]["annotators"]
    print(f"{annotators:,} annotators, {file.stat().st_size / 1e6:.1f} MB.")
    print(f"The median of {_ROUNDS} visits, and the slowest:")
    for name in visits[0]:
        seconds = [visit[name] for visit in visits]
        print(f"{name}: {statistics.median(seconds):.2f} s, {max(seconds):.2f} s")


def review(run: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(run, Path(folder) / "run")
        timed("threshold", "threshold", copy, "--recall", 0.8)
        timed("compare", "compare", run, copy)
        timed("report", "report", copy)
        timed("threshold --save", "threshold", copy, "--recall", 0.8, "--save")


def main(what: str = "", run: str = "") -> None:
    parts = {"make": make, "open": open_page, "review": review}
    if what in ("-h", "--help"):
        print(__doc__)
    elif what in parts and run:
        parts[what](Path(run))
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
