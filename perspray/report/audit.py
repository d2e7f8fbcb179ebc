"""An audit as users get it: in the terminal or a notebook, and as a folder of tables with a page."""

import base64
import hashlib
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from perspray.auditing.audit import AuditTables
from perspray.console import counted
from perspray.display import Block, Shown
from perspray.report import audit_words
from perspray.report.annotators import SCRIPT, STYLE, annotators_section, template
from perspray.runs.atomic import write_text
from perspray.runs.sheets import write_csv

PAGE = "audit.html"
TABLES = ("annotators", "traits", "groups", "members", "telling_items", "items", "slips")
FILES = (*(f"{name}.csv" for name in TABLES), PAGE)
_ROWS_IN_THE_TERMINAL = 10
_ROWS_IN_THE_PAGE = 25


@dataclass(frozen=True)
class Audit(AuditTables, Shown):
    """The tables, which `folder` holds as CSV files. `notes` say what reading the labels dropped or noticed."""

    name: str
    synthetic: bool
    notes: list[str]
    folder: Path

    def blocks(self) -> list[Block]:
        least = self.annotators.dropna(subset="reliability").nsmallest(_ROWS_IN_THE_TERMINAL, "reliability")
        blocks: list[Block] = [self.size, "\n".join(audit_words.of_annotators(self))]
        if len(least):
            blocks.append(f"From the least reliable up. {audit_words.what_strictness_is(self.classes)}")
            blocks.append(least[["annotator", "finding", "labels", "strictness", "agreement", "reliability"]])
        paragraphs = [
            self.trait_sentences,
            audit_words.of_groups(self.groups.to_dict("records"), self.telling_items.to_dict("records")),
            list(audit_words.of_items(self).values()),
            self.notes,
            [f"The page is {self.folder / PAGE}, and the tables are beside it."],
        ]
        return blocks + ["\n".join(sentences) for sentences in paragraphs if sentences]

    @property
    def size(self) -> str:
        """What was audited, as a sentence."""
        counts = counted(int(self.annotators["labels"].sum()), "label"), counted(len(self.items), "item")
        kind = "Synthetic corpus: " if self.synthetic else ""
        return f"{kind}{counts[0]} on {counts[1]}, from {counted(len(self.annotators), 'annotator')}."

    @property
    def trait_sentences(self) -> list[str]:
        return audit_words.of_traits(self.traits.to_dict("records")) if self.has_traits else []


def write_audit(audit: Audit, folder: Path) -> None:
    """Write `FILES` into a staging folder. An empty table is written too, so that none of an earlier audit stays."""
    for name in TABLES:
        write_csv(folder / f"{name}.csv", getattr(audit, name))
    write_text(folder / PAGE, _page(audit))


def _page(audit: Audit) -> str:
    disputed = audit.items.dropna(subset="dispute").sort_values("dispute_weight", ascending=False, kind="stable")
    return template(PAGE).render(
        audit=audit,
        script=SCRIPT,
        script_hash=base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode(),
        style=STYLE,
        annotators=annotators_section(audit),
        traits=audit.traits.to_dict("records"),
        of_groups=audit_words.of_groups(audit.groups.to_dict("records"), []),
        members={group: rows["annotator"] for group, rows in audit.members.groupby("group")},
        telling=audit.telling_items.to_dict("records"),
        of_items=audit_words.of_items(audit),
        disputed=_first_rows(disputed),
        slips=_first_rows(audit.slips),
        next=_first_rows(audit.items),
    )


def _first_rows(table: pd.DataFrame) -> list[dict[str, object]]:
    return table.head(_ROWS_IN_THE_PAGE).to_dict("records")
