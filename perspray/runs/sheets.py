"""Writing tables that a spreadsheet will open."""

from pathlib import Path
from typing import IO

import pandas as pd

from perspray.runs.atomic import replacing

# A cell that starts so is run as a formula, unless it is a plain number.
_FORMULA = r"[=+\-@\t\r]"
_NUMBER = r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?"


def write_csv(path: Path, table: pd.DataFrame) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        append_csv(file, table)


def append_csv(file: IO[str], table: pd.DataFrame, header: bool = True, separator: str = ",") -> None:
    """A text that a spreadsheet would take for a formula gets an apostrophe in front."""
    safe = table.assign(**{name: _as_text(column) for name, column in table.items() if column.dtype.kind == "O"})
    names = _as_text(pd.Series(table.columns)).tolist() if header else False
    # With this ending, a text that holds a lone carriage return is quoted too.
    safe.to_csv(file, index=False, header=names, sep=separator, lineterminator="\r\n")


def read_csv(path: Path, numbers: list[str]) -> pd.DataFrame:
    """A table that `write_csv` wrote, with its texts as they were."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    table = table.apply(lambda column: column.str.replace(rf"^'({_FORMULA})", r"\1", regex=True))
    return table.assign(**{name: pd.to_numeric(table[name]) for name in numbers})


def _as_text(column: pd.Series) -> pd.Series:
    column = column.astype(str)
    return column.mask(column.str.match(_FORMULA) & ~column.str.fullmatch(_NUMBER), "'" + column)
