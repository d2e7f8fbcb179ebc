"""The annotators as a plot and a sortable table, for the audit's page and for a run's report.

A page puts `STYLE` in its style sheet and `SCRIPT` in a script element, and allows that script by its hash.
"""

from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np
from markupsafe import Markup

from perspray.auditing.audit import AuditTables
from perspray.auditing.findings import FINDINGS
from perspray.auditing.reliability import FEWEST_LABELS
from perspray.console import figure
from perspray.report import audit_words

_FOLDER = Path(__file__).parent
SCRIPT = Markup((_FOLDER / "annotators.js").read_text(encoding="utf-8"))
STYLE = Markup((_FOLDER / "annotators.css").read_text(encoding="utf-8"))

# Laying out thousands of rows takes a browser seconds, so the rest are hidden until they are asked for.
_ROWS_SHOWN = 200
_TICK_STEPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_MOST_TICKS = 8


@dataclass(frozen=True)
class _Axis:
    """Runs from the first of its `ticks`, at the pixel `start`, to the last, at the pixel `end`."""

    ticks: list[float]
    start: int
    end: int

    @classmethod
    def around(cls, values: np.ndarray, start: int, end: int) -> "_Axis":
        """One that holds the values and 0."""
        low, high = values.min(initial=-0.01), values.max(initial=0.01)
        step = next((step for step in _TICK_STEPS if high - low <= _MOST_TICKS * step), 1)
        return cls((step * np.arange(np.floor(low / step), np.ceil(high / step) + 1)).round(2).tolist(), start, end)

    def at(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


def annotators_section(tables: AuditTables) -> Markup:
    """The findings in words, the plot and the table, with the least reliable first. The page gives the heading."""
    rows = tables.annotators.sort_values("reliability", kind="stable")
    points = rows.dropna(subset=["strictness", "reliability"])
    page = template("annotators.html").render(
        sentences=audit_words.of_annotators(tables),
        strictness_means=audit_words.what_strictness_is(tables.classes),
        fewest_labels=FEWEST_LABELS,
        rows=rows.to_dict("records"),
        shown=_ROWS_SHOWN,
        kinds={finding: f"kind-{index}" for index, finding in enumerate(FINDINGS)},
        # The least reliable are drawn last, and so on top.
        points=points[::-1].to_dict("records"),
        legend=[finding for finding in FINDINGS if (points["finding"] == finding).any()],
        x=_Axis.around(points["strictness"].to_numpy(), 60, 700),
        y=_Axis.around(points["reliability"].to_numpy(), 330, 10),
    )
    return Markup(page)


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"figure": figure, "signed": audit_words.signed, "shortened": audit_words.shortened}
    return environment.get_template(name)
