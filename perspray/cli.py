"""The command line, over `api/`.

Each command imports what it needs, so that `--help` and a bad setting answer at once.
"""

import json
import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from perspray.errors import InputError, SweepError
from perspray.experiment import default_source, load_experiment, parse_overrides
from perspray.settings import DEMO_DATA

_plain_program = partial(typer.Typer, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app = _plain_program(no_args_is_help=True)

_SOURCE_HELP = "An experiment file, a data file or folder, or epic, mhs, hs-brexit or demo."
Source = Annotated[str, typer.Argument(metavar="SOURCE", help=_SOURCE_HELP)]
Stored = Annotated[Path, typer.Argument(metavar="RUN_OR_MODEL", help="A run folder, or its model folder.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, as in training.epochs=5. VALUE is YAML."),
]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
RunsData = Annotated[
    str | None, typer.Option("--data", metavar="SOURCE", help="The run's labels, if its folder does not keep them.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.callback()
def _about() -> None:
    """Classifiers that keep the annotators' perspectives."""


@app.command()
def sweep(
    source: Annotated[
        str | None,
        typer.Argument(metavar="[SOURCE]", help=f"{_SOURCE_HELP} Default: $PERSPRAY_EXPERIMENT, else the demo."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder. Default: runs/<name>.")] = None,
    overrides: Overrides = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be trained, and stop.")] = False,
    cluster: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, dir_okay=False, help="Run on the cluster that `ray up FILE` made."),
    ] = None,
) -> None:
    """Find the perspectives, search, and write the report and the model. The same command again resumes."""
    from perspray.api.sweep import sweep as run_sweep

    source, settings = source or default_source(), parse_overrides(overrides)
    if dry_run:
        return run_sweep(source, out, settings, dry_run=True).show()
    is_demo = load_experiment(source, settings).data.path == DEMO_DATA
    try:
        run = run_sweep(source, out, settings, cluster=cluster)
    except KeyboardInterrupt:
        raise typer.Exit(130) from None
    run.show()
    if is_demo:
        from perspray.report.terminal import show_demo_ending

        show_demo_ending(run)


@app.command()
def inspect(source: Source, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Show how the file was read, how far annotators agree, and their groups. Trains nothing."""
    from perspray.api.inspect import inspect as run_inspection

    inspection = run_inspection(source, parse_overrides(overrides))
    if as_json:
        print(json.dumps(inspection.facts, indent=2))
    else:
        inspection.show()


@app.command()
def predict(
    stored: Stored,
    source: Annotated[str, typer.Argument(metavar="INPUT", help="A table of texts, or anything that inspect reads.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help=".csv, .tsv, .jsonl or .parquet. Default: CSV on stdout.")
    ] = None,
    annotator: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Also say how the annotator in this column would label each text."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="T", help="Give the positive class from this probability up.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Add the label, the probabilities and each perspective's view to every row of a table."""
    if others := [each for each in overrides or [] if not each.strip().startswith("data")]:
        raise InputError(f"predict takes only settings of data, such as data.text, and not {others[0]}")
    data = load_experiment(source, parse_overrides(overrides)).data
    from perspray.api.load import load
    from perspray.model.predict import predict_file

    predict_file(load(stored, threshold), Path(data.path or source), data, out, annotator)


@app.command()
def evaluate(stored: Stored, source: Source, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Score a stored model on other labels."""
    from perspray.api.evaluate import evaluate as run_evaluation

    evaluation = run_evaluation(stored, source, parse_overrides(overrides))
    from perspray.console import say

    # Standard output is for the scores alone.
    for note in evaluation.notes:
        say(note, stderr=True)
    if as_json:
        print(evaluation.scores.to_json(indent=2))
    else:
        replace(evaluation, notes=[]).show()


@app.command()
def report(run: RunFolder) -> None:
    """Write a finished run's tables and page again, and print its scores."""
    from perspray.console import say
    from perspray.report.finished import FinishedRun
    from perspray.report.run import Run
    from perspray.report.write import write_report
    from perspray.runs.publish import publishing

    # The scores come first, so that a folder which cannot be written to still shows them.
    FinishedRun.of(Run.read(run)).show()
    with publishing(run, partial(say, stderr=True)) as staged:
        # A sweep may have published since the first reading.
        write_report(Run.read(run), staged)


@app.command()
def export(
    run: RunFolder,
    format: Annotated[
        str,
        typer.Option(
            metavar="onnx|transformers", help="The winner as one graph, or a stock classifier distilled from it."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    int8: Annotated[bool, typer.Option("--int8", help="Quantise an ONNX export: smaller, and faster.")] = False,
    data: RunsData = None,
) -> None:
    """Write the winner so that it runs without perspray, and check it on the validation items."""
    from perspray.api.export import export as run_export

    run_export(run, format, out, int8, data=data).show()


@app.command()
def audit(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE_OR_RUN", help="Anything that inspect reads, or a run folder.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: runs/<name>-audit, or audit in the run folder.")
    ] = None,
    overrides: Overrides = None,
    data: RunsData = None,
) -> None:
    """Describe each annotator and trait, find likely slips, and say what to label next. Trains nothing."""
    from perspray.api.audit import audit as run_audit

    run_audit(source, out, parse_overrides(overrides), data=data).show()


@app.command()
def threshold(
    run: RunFolder,
    recall: Annotated[float | None, typer.Option(metavar="R", help="Catch at least this share.")] = None,
    precision: Annotated[float | None, typer.Option(metavar="P", help="Be right in this share of flags.")] = None,
    value: Annotated[float | None, typer.Option(metavar="T", help="Flag from this probability up.")] = None,
    save: Annotated[bool, typer.Option("--save", help="Make it the model's threshold.")] = False,
    data: RunsData = None,
) -> None:
    """Choose a threshold on the validation items, and show what it catches and misses on the test items."""
    from perspray.api.threshold import threshold as choose

    choose(run, recall=recall, precision=precision, value=value, save=save, data=data).show()


@app.command()
def compare(first: RunFolder, second: RunFolder, as_json: AsJson = False, data: RunsData = None) -> None:
    """Give the paired difference of two runs on the test items that they share, and the items that changed."""
    from perspray.api.compare import compare as run_comparison

    comparison = run_comparison(first, second, data=data)
    if as_json:
        print(json.dumps(comparison.to_dict(), indent=2))
    else:
        comparison.show()


def main(sweep_only: bool = False) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    program = app
    if sweep_only:
        program = _plain_program()
        program.command()(sweep)
    try:
        program()
    except (InputError, SweepError) as error:
        from perspray.console import say

        say(f"Error: {error}", stderr=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
