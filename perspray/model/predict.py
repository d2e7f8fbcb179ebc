"""`perspray predict`: a table in, the same table out with the model's columns, a chunk at a time."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import pandas as pd

from perspray.corpus import columns
from perspray.corpus.files import read_chunks
from perspray.errors import InputError, listed
from perspray.model.model import Model
from perspray.report.console import say
from perspray.runs.atomic import replacing
from perspray.runs.sheets import append_csv
from perspray.settings import Table

_FORMATS = (".csv", ".tsv", ".jsonl", ".parquet")


def predict_file(model: Model, source: Path, options: Table, out: Path | None) -> None:
    """Without `out`, CSV goes to standard output."""
    if out is None:
        return _write_text(sys.stdout, _predicted(model, source, options), ".csv")
    kind = out.suffix.lower()
    if kind not in _FORMATS:
        raise InputError(f"--out {out}: the file's name should end in one of {', '.join(_FORMATS)}")
    if out.is_dir() or (out.exists() and source.exists() and out.samefile(source)):
        raise InputError(f"--out {out} is the input, or a folder. Name another file")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as partial:
            if kind == ".parquet":
                _write_parquet(partial, _predicted(model, source, options))
            else:
                with partial.open("w", encoding="utf-8", newline="") as file:
                    _write_text(file, _predicted(model, source, options), kind)
    except OSError as error:
        raise InputError(f"--out {out} cannot be written: {error}") from None


def text_columns_for(model: Model, present: Iterable[str], given: list[str] | None, source: str) -> list[str]:
    """Those given; else the ones that the model was trained on; else as many under the usual names."""
    present, trained = list(present), model.text_columns
    if given or {columns.plain(name) for name in trained} <= {columns.plain(name) for name in present}:
        return columns.text_columns(present, given or trained, source)
    found = columns.text_columns(present, None, source)[: len(trained)]
    if len(found) < len(trained):
        raise InputError(
            f'The model reads pairs of "{trained[0]}" and "{trained[1]}", and {source} has only "{found[0]}". '
            f"Name both with --set 'data.text=[A, B]', or go without the second: --set data.text={found[0]}"
        )
    return found


def _predicted(model: Model, source: Path, options: Table) -> Iterator[pd.DataFrame]:
    expected = options.text or model.text_columns
    # A later JSON record may bring a new field, and the header must have it.
    every = [chunk.columns for chunk in read_chunks(source, options)] if "json" in source.suffix.lower() else []
    names = list(dict.fromkeys(name for chunk in every for name in chunk))
    rows = textless = 0
    for chunk in read_chunks(source, options, expected):
        chunk = chunk.reindex(columns=names or chunk.columns, fill_value="").reset_index(drop=True)
        first, *second = text_columns_for(model, chunk, options.text, source.name)
        texts = zip(chunk[first].tolist(), chunk[second[0]].tolist() if second else [""] * len(chunk), strict=True)
        empty = (chunk[[first, *second]].sum(axis=1).str.strip() == "").to_numpy()
        if not options.text and not rows:
            columns.check_guessed_text(first, 1 - empty.mean(), source.name)
        rows += len(chunk)
        added = model.predict_table(texts)
        added.loc[empty] = None
        textless += int(empty.sum())
        for name in (name for name in added if name in chunk):
            free = f"input_{name}"
            while free in chunk:
                free = f"input_{free}"
            chunk = chunk.rename(columns={name: free})
        yield pd.concat([chunk, added], axis=1)
    blank = f" Rows with no text, and so no prediction: {textless:,}." * bool(textless)
    say(f"Rows read, with the text from {listed([first, *second])}: {rows:,}.{blank}", stderr=True)
    if model.threshold is not None:
        positive = model.classes[model.definition.positive]
        say(f"The label is {positive} where p_{positive} is at least {model.threshold:.3f}.", stderr=True)


def _write_text(file: IO[str], chunks: Iterable[pd.DataFrame], kind: str) -> None:
    for number, chunk in enumerate(chunks):
        if kind == ".jsonl":
            file.write(chunk.to_json(orient="records", lines=True, force_ascii=False))
        else:
            append_csv(file, chunk, header=number == 0, separator="\t" if kind == ".tsv" else ",")


def _write_parquet(path: Path, chunks: Iterator[pd.DataFrame]) -> None:
    from pyarrow import Table as Arrow
    from pyarrow import parquet

    first = Arrow.from_pandas(next(chunks), preserve_index=False)
    with parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for chunk in chunks:
            writer.write_table(Arrow.from_pandas(chunk, first.schema, preserve_index=False))
