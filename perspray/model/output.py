"""Writing the input's rows, with the model's columns after them."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from perspray.corpus.chunks import Chunk
from perspray.errors import InputError
from perspray.runs.atomic import replacing
from perspray.runs.sheets import rows_of, write_rows

# Some of the input's rows, and the model's columns for them.
Predicted = tuple[Chunk, pd.DataFrame]
_FORMATS = (".csv", ".tsv", ".jsonl", ".parquet")
_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def check_replaceable(out: Path, source: Path) -> None:
    """Raise `InputError` unless `out` is a new or empty file, or one that ends with the columns that predict adds."""
    if out.suffix.lower() not in _FORMATS:
        raise InputError(f"--out {out}: the file's name should end in one of {', '.join(_FORMATS)}")
    if out.is_dir() or (out.exists() and source.exists() and out.samefile(source)):
        raise InputError(f"--out {out} is the input, or a folder. Name another file")
    if out.exists() and out.stat().st_size and not _ends_with_our_columns(out):
        raise InputError(f"--out {out} exists, and is not as predict wrote it. Delete it, or name another file")


def write_file(out: Path, predicted: Iterator[Predicted]) -> None:
    kind = out.suffix.lower()
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out.resolve()) as partial:
            if kind == ".parquet":
                _write_parquet(partial, predicted)
            else:
                with partial.open("w") as file:
                    write_text(file, predicted, kind)
    except OSError as error:
        raise InputError(f"--out {out} cannot be written: {error}") from None


def write_text(file: IO[str], predicted: Iterable[Predicted], kind: str) -> None:
    """In UTF-8, and with the line ends as they are, even on Windows' standard output."""
    if isinstance(file, io.TextIOWrapper):
        # Half of an emoji in a JSON record is written as the escape that it came as.
        file.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    for number, (chunk, added) in enumerate(predicted):
        if kind == ".jsonl":
            file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in _records(chunk, added))
            continue
        if number == 0:
            write_rows(file, [[*_renamed(chunk.header, added), *added]], _SEPARATORS[kind])
        write_rows(file, (own + ours for own, ours in zip(chunk.rows, rows_of(added), strict=True)), _SEPARATORS[kind])


def _records(chunk: Chunk, added: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Records that came from JSON keep their types and their nesting."""
    is_json = isinstance(chunk.originals, list)
    originals = chunk.originals if is_json else (dict(zip(chunk.names, cells, strict=True)) for cells in chunk.rows)
    new_names = dict(zip(names := [*chunk.names, *added], _renamed(names, added), strict=True))
    ours = list(added)
    for record, values in zip(originals, rows_of(added), strict=True):
        yield {new_names.get(name, name): value for name, value in record.items()} | dict(
            zip(ours, values, strict=True)
        )


def _write_parquet(path: Path, predicted: Iterator[Predicted]) -> None:
    from pyarrow import parquet

    tables = (_as_arrow(*each) for each in predicted)
    first = next(tables)
    with parquet.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _as_arrow(chunk: Chunk, added: pd.DataFrame) -> pa.Table:
    """Columns that came from Parquet keep their types."""
    if isinstance(chunk.originals, pa.RecordBatch):
        names, arrays = chunk.originals.schema.names, chunk.originals.columns
    else:
        names, arrays = chunk.names, [pa.array(cells, pa.large_string()) for cells in zip(*chunk.rows, strict=True)]
    ours = [pa.array(column) for _, column in added.items()]
    renamed = _renamed(names, added)
    # pandas keeps its index and its own types in the metadata, under the columns' names.
    metadata = (
        chunk.originals.schema.metadata if isinstance(chunk.originals, pa.RecordBatch) and renamed == names else None
    )
    return pa.table([*arrays, *ours], [*renamed, *added], metadata=metadata)


def _renamed(names: list[str], added: pd.DataFrame) -> list[str]:
    """An input column whose name the model's columns take becomes `input_<name>`."""
    ours, taken, renamed = set(added), {*names, *added}, []
    for name in names:
        if name.strip() in ours:
            name = f"input_{name.strip()}"
            while name in taken:
                name = f"input_{name}"
        renamed.append(name)
    return renamed


def _ends_with_our_columns(path: Path) -> bool:
    """A column or a note that somebody has added on the right, or among ours, makes the file theirs."""
    try:
        return all(map(_are_ours_last, set(_column_names(path))))
    except (OSError, ValueError, TypeError, RecursionError, csv.Error, pa.ArrowException):
        return False


def _are_ours_last(names: tuple[str, ...]) -> bool:
    ours = names[names.index("label") :] if "label" in names else ()
    others = [name for name in ours if not name.startswith(("p_", "annotator_p_"))]
    if others == ["label", "disagreement", "annotator_label"]:
        return ours[-1].startswith("annotator_p_")
    return others == ["label", "disagreement"] and ours[-1].endswith("]")


def _column_names(path: Path) -> Iterator[tuple[str, ...]]:
    """Those of each row. A cell beyond the header has an empty name."""
    kind = path.suffix.lower()
    if kind == ".parquet":
        from pyarrow import parquet

        yield tuple(parquet.read_schema(path).names)
        return
    with path.open(encoding="utf-8", newline="") as file:
        if kind == ".jsonl":
            yield from (tuple(dict(json.loads(line))) for line in file)
            return
        rows = csv.reader(file, delimiter=_SEPARATORS[kind])
        yield (header := tuple(next(rows, [])))
        yield from ((*header, "") for cells in rows if len(cells) > len(header))
