"""The tables and the page of a run."""

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from perspray.console import figure, score_figure
from perspray.errors import InputError
from perspray.report import annotators, formats
from perspray.report.answer import answer, why_scores_differ
from perspray.report.audit_words import shortened
from perspray.report.evidence import grouping_in_words
from perspray.report.opening import Opening, read_opening
from perspray.report.plots import draw_plots
from perspray.report.run import SYSTEM, Run
from perspray.report.slider import slider_of
from perspray.report.tables import Table, make_tables
from perspray.review.audit import audit_of_run
from perspray.review.mistakes import surest_mistakes
from perspray.review.scored import ScoredRun
from perspray.review.words import flagged_labels
from perspray.runs.atomic import write_text
from perspray.runs.sheets import write_csv

_FOLDER = Path(__file__).parent
_SCRIPT = Markup((_FOLDER / "slider.js").read_text(encoding="utf-8")) + annotators.SCRIPT


def write_report(run: Run, folder: Path, opening: Opening | None = None) -> None:
    """Write `tables/` and `report.html` into a staging folder. The `opening` is read from the run unless given."""
    tables = make_tables(run)
    (folder / "tables").mkdir()
    for table in tables:
        write_csv(folder / f"tables/{table.name}.csv", formats.with_deviations(table))
        write_text(folder / f"tables/{table.name}.md", formats.markdown(table))
        write_text(folder / f"tables/{table.name}.tex", formats.latex(table))
    write_text(folder / "report.html", _page(run, tables, opening or read_opening(run)))


def _page(run: Run, tables: list[Table], opening: Opening) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "figure": figure,
        "score": score_figure,
        "cells": formats.cells,
        "numeric": formats.numeric,
        "shortened": shortened,
    }
    facts = run.details["corpus"]
    leaders = [
        {
            "system": system,
            "validation": run.interval(system, "validation", run.goal.metric),
            "test": [run.interval(system, "test", metric) for metric in run.headline_metrics],
        }
        for system in map(tuple, run.leaders()[SYSTEM].to_numpy())
    ]
    return environment.get_template("page.html").render(
        run=run,
        corpus=facts,
        opening=opening,
        **(_about_the_flags(opening.scored) if opening.scored else {}),
        annotators=_annotators(opening.scored) if opening.scored else "",
        groupings={name: grouping_in_words(facts, name) for name in facts["groupings"]},
        answer=answer(run),
        why_scores_differ=why_scores_differ(run),
        leaders=leaders,
        tables={table.name: table for table in tables},
        members=_briefly(next(table for table in tables if table.name == "members-test")),
        plots=draw_plots(run),
        style=annotators.STYLE,
        script=_SCRIPT,
        script_hash=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
    )


def _about_the_flags(scored: ScoredRun) -> dict[str, Any]:
    misses, wrong_flags = surest_mistakes(scored)
    flagged = flagged_labels(scored.corpus.classes)
    return {"slider": slider_of(scored), "flagged": flagged, "misses": misses, "wrong_flags": wrong_flags}


def _annotators(scored: ScoredRun) -> Markup:
    try:
        return annotators.annotators_section(audit_of_run(scored.folder, scored.corpus))
    except InputError as error:
        return Markup('<p class="quiet">{}.</p>').format(error)


def _briefly(members: Table) -> Table:
    names = ["encoder"] * (members.rows["encoder"].nunique() > 1) + ["grouping", "member"]
    metrics = [name for name in ("macro_f1", "accuracy", "cross_entropy", "perspective_f1") if name in members.rows]
    deviations = None if members.deviations is None else members.deviations[metrics]
    return Table(members.name, members.title, members.rows[names + metrics], deviations)
