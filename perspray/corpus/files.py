"""Any supported file as a table of text cells, indexed by row number. Nothing is parsed into a number or a null."""

import csv
import json
import math
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from perspray.corpus.columns import USUAL_NAMES, plain
from perspray.corpus.header import ROWS_SEARCHED, Row, likeliest_header, table_rows
from perspray.errors import InputError
from perspray.settings import Table

_ROWS_AT_ONCE = 8192
csv.field_size_limit(2**31 - 1)


def read_table(path: Path, options: Table, expected: Iterable[str] = ()) -> pd.DataFrame:
    return pd.concat(read_chunks(path, options, expected)).fillna("")


def read_chunks(path: Path, options: Table, expected: Iterable[str] = ()) -> Iterator[pd.DataFrame]:
    """A few thousand rows at a time. `expected` names columns, beyond the usual ones, that mark the header."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    names = USUAL_NAMES | {plain(name) for name in expected}
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".tab" | ".txt":
            chunks = _delimited(path, options, names)
        case ".xlsx" | ".xlsm":
            chunks = _excel(path, options.sheet, names)
        case ".jsonl" | ".ndjson" | ".json":
            chunks = _json(path, options.encoding)
        case ".parquet":
            chunks = _parquet(path)
        case _:
            raise InputError(f"{path.name}: perspray reads .csv, .tsv, .xlsx, .jsonl, .json and .parquet files")
    try:
        first = next(chunks, None)
        if first is None:
            raise InputError(f"{path.name} has no rows of data")
        yield first
        yield from chunks
    except UnicodeError:
        raise InputError(
            f"{path.name} is not {options.encoding.removesuffix('-sig').upper()} text. Save it as UTF-8, "
            "or name its encoding, as in --set data.encoding=cp1252 or --set data.encoding=utf-16"
        ) from None
    except (OSError, LookupError, zipfile.BadZipFile, pa.ArrowException) as error:
        raise InputError(f"{path.name} cannot be read: {error}") from None


def from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """A DataFrame of any types, as the readers would give it."""
    if frame.columns.has_duplicates:
        raise InputError(f'two columns are named "{frame.columns[frame.columns.duplicated()][0]}". Rename one')
    cells = {str(name).strip(): [as_text(value) for value in column.tolist()] for name, column in frame.items()}
    return pd.DataFrame(cells, index=range(1, len(frame) + 1), dtype=str)


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float):
        # Beyond 2^53 a float has lost digits, and its exponent shows that.
        return "" if math.isnan(value) else str(int(value)) if value.is_integer() and abs(value) < 1e15 else str(value)
    if isinstance(value, list) and len(value) < 2:
        return as_text(value[0]) if value else ""
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, bool | list | dict) else str(value)


def flattened(record: dict[str, Any]) -> dict[str, str]:
    """{"a": {"b": 1}} has the column "a.b"."""
    cells: dict[str, str] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            cells |= {f"{name}.{inner}": cell for inner, cell in flattened(value).items()}
        else:
            cells[name.strip()] = as_text(value)
    return cells


def _frames(rows: Iterable[tuple[int, Any]], columns: list[str] | None = None) -> Iterator[pd.DataFrame]:
    rows = iter(rows)
    while chunk := list(islice(rows, _ROWS_AT_ONCE)):
        numbers, cells = zip(*chunk, strict=True)
        yield pd.DataFrame(list(cells), index=numbers, columns=columns, dtype=str).fillna("")


def _delimited(path: Path, options: Table, expected: frozenset[str]) -> Iterator[pd.DataFrame]:
    def rows(separator: str, strict: bool) -> Iterator[Row]:
        with path.open(encoding=options.encoding, newline="") as file:
            quoting: Any = csv.QUOTE_MINIMAL if options.quotes else csv.QUOTE_NONE
            reader = csv.reader(file, delimiter=separator, quoting=quoting, strict=strict, skipinitialspace=True)
            number = 0
            try:
                for number, cells in enumerate(reader, 1):
                    yield number, cells
            except csv.Error as error:
                raise InputError(
                    f"{path.name}, row {number + 1}: a quotation mark is not closed or not doubled ({error}). "
                    "If this file never quotes its cells, use --set data.quotes=false"
                ) from None

    separators = "\t,;|" if path.suffix.lower() != ".csv" else ",;\t|"
    tops = {separator: list(islice(rows(separator, strict=False), ROWS_SEARCHED)) for separator in separators}
    fits = {separator: likeliest_header(top, expected) for separator, top in tops.items() if top}
    separator = max(fits, key=lambda each: fits[each][0], default="")
    if separator and fits[separator][0][1]:
        table = islice(rows(separator, strict=True), fits[separator][1], None)
        names, data = table_rows(next(table), table, path.name)
        yield from _frames(data, names)


def _excel(path: Path, wanted: str | None, expected: frozenset[str]) -> Iterator[pd.DataFrame]:
    import openpyxl

    def rows(sheet: Any) -> Iterator[Row]:
        # Some writers record a wrong size, and a read-only sheet would stop there.
        sheet.reset_dimensions()
        return enumerate(([as_text(cell) for cell in row] for row in sheet.iter_rows(values_only=True)), 1)

    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        if wanted and wanted not in book.sheetnames:
            raise InputError(f'{path.name} has no sheet "{wanted}" (data.sheet). It has {book.sheetnames}')
        sheets = [sheet for sheet in book.worksheets if wanted in (None, sheet.title)]
        tops = {sheet.title: list(islice(rows(sheet), ROWS_SEARCHED)) for sheet in sheets}
        fits = {title: likeliest_header(top, expected) for title, top in tops.items() if top}
        hits = {title: fit[0] for title, (fit, _) in fits.items() if fit[1]}
        best = [title for title in hits if hits[title] == max(hits.values())]
        if len(best) > 1:
            raise InputError(f"{path.name}: the table could be on any of {best}. Decide with --set data.sheet=NAME")
        if best:
            table = islice(rows(book[best[0]]), fits[best[0]][1], None)
            names, data = table_rows(next(table), table, path.name)
            yield from _frames(data, names)


def _json(path: Path, encoding: str) -> Iterator[pd.DataFrame]:
    def parsed(text: str, line: int) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise InputError(f"{path.name}, line {line + error.lineno - 1}: not valid JSON: {error.msg}") from None

    def cells(number: int, record: Any) -> tuple[int, dict[str, str]]:
        if not isinstance(record, dict):
            raise InputError(f"{path.name}, row {number}: expected an object with a field for each column")
        return number, flattened(record)

    with path.open(encoding=encoding) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        first = next(lines, None)
        if first and first[1].lstrip().startswith("["):
            records: Iterable[tuple[int, Any]] = enumerate(parsed(first[1] + file.read(), first[0]), 1)
        else:
            records = (
                (number, parsed(line.rstrip(), number)) for number, line in chain([first] if first else [], lines)
            )
        yield from _frames(cells(*each) for each in records)


def _parquet(path: Path) -> Iterator[pd.DataFrame]:
    from pyarrow import parquet

    batches = parquet.ParquetFile(path).iter_batches(_ROWS_AT_ONCE)
    yield from _frames(enumerate((flattened(record) for batch in batches for record in batch.to_pylist()), 1))
