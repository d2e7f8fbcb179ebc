"""Writing tables that a spreadsheet will open."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import pandas as pd

from perspray.runs.atomic import replacing

# A cell that starts so is run as a formula, unless it is a plain number.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def write_csv(path: Path, table: pd.DataFrame) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        write_rows(file, [list(table), *rows_of(table)])


def write_rows(file: IO[str], rows: Iterable[list[Any]], separator: str = ",") -> None:
    """A text that a spreadsheet would take for a formula gets an apostrophe in front. None is an empty cell."""
    # With this ending, a text that holds a lone carriage return is quoted too.
    writer = csv.writer(file, delimiter=separator, lineterminator="\r\n")
    writer.writerows([f"'{cell}" if _is_formula(cell) else cell for cell in row] for row in rows)


def rows_of(table: pd.DataFrame) -> list[list[Any]]:
    """In Python's own types, with None for what is missing."""
    return table.astype(object).where(table.notna(), None).to_numpy().tolist()


def read_csv(path: Path, numbers: list[str]) -> pd.DataFrame:
    """A table that `write_csv` wrote, with its texts as they were."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    table = table.apply(unguarded)
    return table.assign(**{name: pd.to_numeric(table[name]) for name in numbers})


def unguarded(cells: pd.Series) -> pd.Series:
    """Without the apostrophe that `write_rows` adds. A text that began with such an apostrophe loses it too."""
    return cells.str.replace(f"^'([{re.escape(''.join(_FORMULA_STARTS))}])", r"\1", regex=True)


def ends_within_a_row(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1))
        return file.read() != b"\n"


def _is_formula(cell: Any) -> bool:
    return isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(cell)
