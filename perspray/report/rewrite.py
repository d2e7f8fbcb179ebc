"""A run's results and report, written again for a threshold that is saved."""

from dataclasses import replace
from pathlib import Path

from perspray.errors import listed
from perspray.report.opening import opening_of
from perspray.report.run import Run
from perspray.report.write import write_report
from perspray.review.saving import write_threshold
from perspray.review.scored import ScoredRun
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
