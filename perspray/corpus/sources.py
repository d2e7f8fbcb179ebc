"""The rows that a `path` and a `where` stand for, wherever they are kept."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from perspray.corpus import columns
from perspray.corpus.files import from_frame, read_table
from perspray.corpus.hub import read_dataset
from perspray.corpus.lewidi import read_lewidi
from perspray.corpus.values import canonical, canonical_column
from perspray.demo import synthetic_corpus
from perspray.errors import InputError, listed
from perspray.settings import DEMO_DATA, HUB, Table


def source_name(options: Table) -> str:
    return Path(options.path).name if options.path else "the table"


def read_source(options: Table, expected: Iterable[str | None] = (), section: str = "data") -> pd.DataFrame:
    if not options.path:
        raise InputError(f"{section}.path is not set: name the table of labels")
    if options.path == DEMO_DATA:
        return from_frame(synthetic_corpus())
    if options.path.startswith(HUB):
        return read_dataset(options.path.removeprefix(HUB))
    path = Path(options.path)
    if path.is_dir():
        return read_lewidi(path)
    return read_table(path, options, filter(None, [*expected, options.label, *(options.text or [])]))


def rows_where(table: pd.DataFrame, options: Table, section: str = "data") -> pd.DataFrame:
    source = source_name(options)
    for name, wanted in options.where.items():
        column = table[columns.named(table, name, f"{section}.where", source)]
        values = canonical_column(column)
        present = set(values.unique())
        if absent := [value for value in wanted if canonical(value) not in present]:
            raise InputError(
                f'{source}: no row has {listed(absent)} in "{name}" ({section}.where). '
                f"It holds {listed(column.unique())}"
            )
        table = table[values.isin([canonical(value) for value in wanted])]
    return table
