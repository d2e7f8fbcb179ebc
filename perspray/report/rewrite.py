"""A run's results and report, written again for a threshold that is saved."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from perspray.errors import listed
from perspray.report.opening import opening_of
from perspray.report.run import Run
from perspray.report.write import write_report
from perspray.review.saving import SavedThreshold, write_threshold
from perspray.review.scored import ScoredRun
from perspray.runs.publish import publishing
from perspray.runs.record import write_json


def rewrite_with_threshold(scored: ScoredRun, threshold: float, target: dict[str, float], staged: Path) -> list[str]:
    """Write all that depends on the threshold into a staging folder. Returns what to tell the user."""
    run = Run.read(scored.folder)
    summary = write_threshold(scored, run.summary, threshold, target, staged)
    write_json(staged / "summary.json", summary)
    run = replace(run, summary=summary)
    write_report(run, staged, opening_of(run, scored.with_threshold(threshold)))
    notes = [
        f"Saved. The model in {scored.folder} now uses this threshold, and so do its predictions.csv, summary.json "
        "and report. Copies and exports that were made before keep the old one."
    ]
    if unscored := [name for name, scores in summary["winner"]["cross_domain"].items() if scores["accuracy"] is None]:
        notes.append(
            f"The folder does not keep the labels of {listed(unscored)}, so summary.json has no scores of labels "
            "there now. perspray evaluate gives them."
        )
    return notes


@contextmanager
def keeping_saved_threshold(folder: Path, tell: Callable[[str], None]) -> Iterator[None]:
    """For a block that brings in results which were written elsewhere, where the saved threshold was not known."""
    saved = SavedThreshold.read(folder)
    yield
    if saved and saved.suits(folder):
        with publishing(folder, tell) as staged:
            rewrite_with_threshold(ScoredRun.read(folder), saved.value, saved.target, staged)
    elif saved:
        tell(saved.why_not_kept)
