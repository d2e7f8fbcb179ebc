"""What a tracker gets of a finished run.

Only what is named here is sent, so whatever is added to the run's own page or tables stays private until it is.
Of the user's own words, that leaves the names of the experiment, its encoders, groupings and cross-domain sets.
"""

import html
from typing import Any, get_args

import pandas as pd

from perspray.report import formats
from perspray.report.run import SYSTEM, Run
from perspray.report.steps import steps_table
from perspray.report.tables import Table
from perspray.settings import Metric
from perspray.tracking.tracker import SHARE, WINNER, Report, TrackedRun, encoder_name, trial_name

_SETTINGS = ["learning_rate", "focal_gamma", "clusters"]
_INTERVALS = [*SYSTEM, "split", "metric", "value", "low", "high", "difference", "difference_low", "difference_high"]
_STEPS = ["metric", "step", "test", "low", "high", "change", "change_low", "change_high"]
# A trial's error is left out, since it can quote anything.
_TRIALS = ["encoder", "grouping", "trial", *_SETTINGS, "rule", "score", "state", SHARE]
_STYLE = (
    "body { font: 14px/1.5 system-ui, sans-serif; background: #fff; color: #1c2330 } "
    "table { border-collapse: collapse } th, td { padding: .2rem .6rem; border-bottom: 1px solid #e1e5ec }"
)


def tracked_winner(run: Run, full_report: bool) -> TrackedRun:
    """With `full_report`, the page is the run's own, which quotes texts and names annotators."""
    winner = run.summary["winner"]
    _, grouping, rule = run.winner
    encoders = winner["encoder"] if isinstance(winner["encoder"], list) else [winner["encoder"]]
    settings = {"encoder": " + ".join(map(encoder_name, encoders)), "grouping": grouping, "rule": rule}
    # Under `selected` each member has its own.
    if isinstance(winner["settings"], dict):
        settings |= _given(winner["settings"], _SETTINGS)
    settings |= {"metric": run.goal.metric, "synthetic": run.summary["synthetic"]}

    splits = {"validation": winner["validation"], "test": winner["test"], **winner["cross_domain"]}
    by_split = {split: _given(scores, list(get_args(Metric))) for split, scores in splits.items()}
    # MLflow refuses a plus sign in a metric's name.
    scores = {
        f"{split.replace('+', '_')}/{metric}": value
        for split, each in by_split.items()
        for metric, value in each.items()
    }

    title = run.summary["name"] + (" (synthetic data)" if run.summary["synthetic"] else "")
    tables = _tables(run, settings, by_split)
    markdown = "\n".join(f"## {table.title}\n\n{formats.markdown(table)}" for table in tables)
    page = (run.folder / "report.html").read_text(encoding="utf-8") if full_report else _page(title, tables)
    return TrackedRun(WINNER, settings, scores, Report(page, markdown))


def tracked_trials(run: Run) -> list[TrackedRun]:
    """Each trial at its last rung, for a sweep whose Tune ran elsewhere."""
    trials = []
    for row in run.trials.to_dict("records"):
        settings = _given(row, ["grouping", *_SETTINGS, "state"]) | {"encoder": encoder_name(row["encoder"])}
        scores = _given(row | {run.goal.metric: row["score"]}, [run.goal.metric, SHARE])
        trials.append(TrackedRun(trial_name(row["encoder"], row["grouping"], row["trial"]), settings, scores))
    return trials


def _given(values: dict[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: values[name] for name in names if pd.notna(values.get(name))}


def _tables(run: Run, settings: dict[str, Any], by_split: dict[str, dict[str, float]]) -> list[Table]:
    winner = pd.DataFrame({"setting": list(settings), "value": list(map(str, settings.values()))})
    leaders = run.leaders()[SYSTEM].merge(run.intervals)[_INTERVALS]
    trials = run.trials[_TRIALS]
    trials = trials.assign(**{key: trials[key].map("{:g}".format, na_action="ignore") for key in _SETTINGS})
    titled = {
        "The winner": winner,
        "The winner's scores": pd.DataFrame(by_split).rename_axis("metric").reset_index(),
        "What each step adds, on the test items": steps_table(run).filter(_STEPS),
        "Each system's best rule, with 95% intervals and its difference from everyone": _without_paths(leaders),
        f"Every trial, with its {run.goal.metric} on validation": _without_paths(trials),
    }
    return [Table("", title, rows) for title, rows in titled.items() if len(rows)]


def _without_paths(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(encoder=[" + ".join(map(encoder_name, each.split(" + "))) for each in rows["encoder"]])


def _page(title: str, tables: list[Table]) -> str:
    parts = [f'<!doctype html><meta charset="utf-8"><style>{_STYLE}</style><h1>{html.escape(title)}</h1>']
    for table in tables:
        header, *rows = formats.cells(table)
        grid = pd.DataFrame(rows, columns=header).to_html(index=False, border=0, justify="left")
        parts += [f"<h2>{html.escape(table.title)}</h2>", grid]
    return "\n".join([*parts, "<p>The full report, with texts and annotators, is in the run folder.</p>"])
