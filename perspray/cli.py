"""The command line. Each command imports what it needs, so that `--help` and a bad setting answer at once."""

import json
import os
import sys
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perspray.errors import InputError, SweepError

if TYPE_CHECKING:
    from perspray.settings import Experiment

_STARTED = time.time()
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
    experiment = _experiment(source, overrides)
    out = out or Path("runs") / experiment.name
    from perspray.report import terminal

    if dry_run:
        return _show_what_would_run(experiment, out)
    from perspray.pipeline import sweep as run_sweep
    from perspray.settings import DEMO_DATA

    try:
        run = run_sweep(experiment, out, started=_STARTED, cluster=cluster)
    except KeyboardInterrupt:
        kept = "The job goes on in the cluster" if cluster else f"Finished fine-tunes are kept in {out}"
        print(f"Stopped. {kept}: the same command resumes.", file=sys.stderr)
        raise typer.Exit(130) from None
    terminal.show_run(run)
    if experiment.data.path == DEMO_DATA:
        terminal.show_demo_ending(run)


@app.command()
def inspect(source: Source, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Show how the file was read, how far annotators agree, and their groups. Trains nothing."""
    experiment = _experiment(source, overrides)
    from perspray.report.terminal import show_inspection
    from perspray.study.inspection import inspect_experiment

    facts = inspect_experiment(experiment)
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        show_inspection(facts, experiment.is_synthetic)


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
    overrides: Overrides = None,
) -> None:
    """Add the label, the probabilities and each perspective's view to every row of a table."""
    if others := [each for each in overrides or [] if not each.strip().startswith("data")]:
        raise InputError(f"predict takes only settings of data, such as data.text, and not {others[0]}")
    data = _experiment(source, overrides).data
    from perspray.model.model import Model
    from perspray.model.predict import predict_file

    predict_file(Model(stored), Path(data.path or source), data, out, annotator)


@app.command()
def evaluate(stored: Stored, source: Source, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Score a stored model on other labels."""
    experiment = _experiment(source, overrides)
    from perspray.console import say, score_figure, show_table
    from perspray.model.evaluate import evaluate as scores_of
    from perspray.model.model import Model

    notes: list[str] = []
    table = scores_of(Model(stored), experiment, notes)
    for note in notes:
        say(note, stderr=True)
    if as_json:
        print(table.to_json(indent=2))
    else:
        show_table(["metric", *table.columns], table.map(score_figure).itertuples())


@app.command()
def report(run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]) -> None:
    """Write a finished run's tables and page again, and print its scores."""
    from perspray.console import say
    from perspray.report.run import Run
    from perspray.report.terminal import show_run
    from perspray.report.write import write_report
    from perspray.runs.publish import publishing

    # The scores come first, so that a folder which cannot be written to still shows them.
    show_run(Run.read(run))
    with publishing(run, partial(say, stderr=True)) as staged:
        # A sweep may have published since the first reading.
        write_report(Run.read(run), staged)


@app.command()
def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    format: Annotated[
        str,
        typer.Option(
            metavar="onnx|transformers", help="The winner as one graph, or a stock classifier distilled from it."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    int8: Annotated[bool, typer.Option("--int8", help="Quantise an ONNX export: smaller, and faster.")] = False,
    source: Annotated[
        str | None,
        typer.Option("--data", metavar="SOURCE", help="The run's labels, if its folder does not keep them."),
    ] = None,
) -> None:
    """Write the winner so that it runs without perspray, and check it on the validation items."""
    data = _experiment(source, None).data if source else None
    from perspray.console import say, show_table
    from perspray.serving.export import export as write_export

    result = write_export(run, format, out, int8, data, on_step=partial(say, stderr=True))
    show_table(["distance from the winner", *result.moved], result.moved.map("{:.2g}".format).itertuples())
    say()
    show_table(["validation score", *result.scores], result.scores.map("{:z.4f}".format).itertuples())
    say()
    for note in result.notes:
        say(note)
    say(f"Wrote {', '.join(result.files)} in {out}. README.md has the lines that run it.")


@app.command()
def audit(
    source: Annotated[str, typer.Argument(metavar="SOURCE_OR_RUN", help="Anything that inspect reads, or a run folder.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: runs/<name>-audit, or audit in the run folder.")
    ] = None,
    overrides: Overrides = None,
    data: RunsData = None,
) -> None:
    """Describe each annotator and trait, find likely slips, and say what to label next. Trains nothing."""
    from perspray.api.audit import audit as run_audit
    from perspray.experiment import parse_overrides

    run_audit(source, out, parse_overrides(overrides or []), data=data).show()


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


def _show_what_would_run(experiment: "Experiment", out: Path) -> None:
    from perspray.report import terminal
    from perspray.runs.folder import FINE_TUNES, check_usable
    from perspray.runs.format_1 import renamings
    from perspray.runs.store import Store
    from perspray.study.estimate import estimate_seconds
    from perspray.study.forecast import forecast
    from perspray.study.plan import make_plan
    from perspray.study.reading import read_for_sweep
    from perspray.study.timing import seconds_of_setting_up

    check_usable(out)
    plan, store = make_plan(experiment, read_for_sweep(experiment)), Store(out / FINE_TUNES)
    reading = seconds_of_setting_up(_STARTED)
    terminal.show_forecast(plan, forecast(plan, store.keys() | set(renamings(plan, store).values())))
    terminal.show_estimate(plan, estimate_seconds(plan, reading))


def _experiment(source: str | None, overrides: list[str] | None) -> "Experiment":
    from perspray.experiment import load_experiment, parse_overrides

    return load_experiment(source, parse_overrides(overrides or []))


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
