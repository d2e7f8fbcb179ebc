"""`perspray sweep`."""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from perspray import pipeline
from perspray.api.sources import Folder, Settings, Source, experiment_and_frame
from perspray.errors import InputError

if TYPE_CHECKING:
    from perspray.report.dry_run import DryRun
    from perspray.report.finished import FinishedRun


@overload
def sweep(
    source: Source,
    out: Folder | None = None,
    settings: Settings | None = None,
    quiet: bool = False,
    *,
    dry_run: Literal[False] = False,
    cluster: str | os.PathLike[str] | None = None,
) -> FinishedRun: ...
@overload
def sweep(
    source: Source,
    out: Folder | None = None,
    settings: Settings | None = None,
    quiet: bool = False,
    *,
    dry_run: Literal[True],
    cluster: str | os.PathLike[str] | None = None,
) -> DryRun: ...
def sweep(
    source: Source,
    out: Folder | None = None,
    settings: Settings | None = None,
    quiet: bool = False,
    *,
    dry_run: bool = False,
    cluster: str | os.PathLike[str] | None = None,
) -> FinishedRun | DryRun:
    """Search, train and choose a model, and write its run folder. The same call again resumes.

    Args:
        source: The labels: a DataFrame, a `Dataset` or `DatasetDict`, or any SOURCE of the command line.
        out: The run folder. The default is `runs/<name>`, and for data in memory `name` defaults to `sweep`.
        settings: Dotted keys and their values, as `--set` takes them: `{"training.epochs": 5}`.
        quiet: Print no progress.
        dry_run: Only say what would be trained, and how long that would take.
        cluster: The file that `ray up` was given, to run on that cluster. `source` must then be a path.

    Returns:
        The finished run, with its `summary`, `scores`, `intervals` and `trials`. The other functions take it in place
        of its folder. With `dry_run`, the `systems` that would be trained, and an estimate in `seconds`.

    Raises:
        InputError: The data or the settings are wrong. Nothing has been trained.
        SweepError: The input was sound, but the sweep could not finish.

    Example:
        >>> import pandas as pd
        >>> import perspray
        >>> labels = pd.read_csv("labels.csv", dtype=str, keep_default_na=False)
        >>> run = perspray.sweep(labels, "runs/quick", {"search.trials": 1, "groupings": "everyone"}, quiet=True)
        >>> run.summary["winner"]["grouping"]
        'everyone'
        >>> perspray.load(run).classes
        ['fine', 'rude']
    """
    started = time.time()
    experiment, frame = experiment_and_frame(source, settings)
    folder = Path(out or Path("runs") / experiment.name)
    if cluster and frame is not None:
        raise InputError(
            'A cluster is sent files. Save the labels, as with to_parquet("labels.parquet"), and give that'
        )
    if cluster and not Path(cluster).is_file():
        raise InputError(f"{cluster}: no such file. A cluster is named by the file that `ray up` was given")
    if dry_run:
        return pipeline.dry_run(experiment, folder, frame, started)
    try:
        return pipeline.sweep(experiment, folder, frame, started, quiet, Path(cluster) if cluster else None)
    except KeyboardInterrupt:
        kept = "The job goes on in the cluster" if cluster else f"Finished fine-tunes are kept in {folder}"
        print(f"Stopped. {kept}: the same command resumes.", file=sys.stderr)
        raise
