"""`perspray predict`: a table in, the same table out with the model's columns, a chunk at a time."""

import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from perspray.console import say
from perspray.corpus import columns
from perspray.corpus.cells import joined_tokens
from perspray.corpus.chunks import Chunk
from perspray.corpus.sources import source_name
from perspray.errors import listed
from perspray.model.inputs import read_input
from perspray.model.model import UNKNOWN_ANNOTATORS, Model
from perspray.model.output import check_replaceable, write_file, write_text
from perspray.settings import Data, Table


def predict_file(model: Model, source: Path, options: Table, out: Path | None, annotator: str | None = None) -> None:
    """Without `out`, CSV goes to standard output. `annotator` names a column of annotators to answer for."""
    data = Data.model_validate(options.model_dump() | {"path": str(source)})
    predicted = _predicted(model, data, annotator)
    if out is None:
        write_text(sys.stdout, predicted, ".csv")
    else:
        check_replaceable(out, source)
        write_file(out, predicted)


def _predicted(model: Model, data: Data, annotator: str | None) -> Iterator[tuple[Chunk, pd.DataFrame]]:
    """Each chunk of the input, with the model's columns for its rows."""
    known = model.known_annotators() if annotator else None
    source, given = source_name(data), read_input(model, data, annotator)
    names = given.texts
    unknown: Counter[str] = Counter()
    rows = textless = 0
    for chunk in given.chunks:
        first = list(map(joined_tokens, chunk.column(names[0])))
        second = list(map(joined_tokens, chunk.column(names[1]))) if names[1:] else [""] * len(first)
        texts = {row: pair for row, pair in enumerate(zip(first, second, strict=True)) if "".join(pair).strip()}
        if not rows and not data.text and (filled := sum(bool("".join(cells).strip()) for cells in chunk.rows)):
            columns.check_guessed_text(names[0], len(texts) / filled, source)
        who = None
        if annotator and known:
            ids = chunk.column(columns.named(chunk.names, annotator, "--annotator", source))
            who = [ids[row] for row in texts]
            unknown.update(name for name, index in zip(who, known.indexes(who), strict=True) if index < 0)
        with warnings.catch_warnings():
            # They are counted once, for the whole file.
            warnings.filterwarnings("ignore", UNKNOWN_ANNOTATORS)
            added = model.predict_table(texts.values(), who)
        yield chunk, added.set_axis(list(texts)).reindex(np.arange(len(first)))
        rows += len(first)
        textless += len(first) - len(texts)
    blank = f" Rows with no text, and so no prediction: {textless:,}." if textless else ""
    say(f"Rows read, with the text from {listed(names)}: {rows:,}.{blank}", stderr=True)
    if unknown:
        say(f"{UNKNOWN_ANNOTATORS}: {unknown.total():,}. Those annotators are {listed(unknown, 5)}.", stderr=True)
    if model.threshold is not None:
        positive = model.definition.positive
        label, column = model.definition.described(positive), f"p_{model.classes[positive]}"
        say(f"The label is {label} where {column} is at least {model.threshold:.4g}.", stderr=True)
