"""`splits.csv`: the items that a run trained, validated and tested on, so that they are known again in any file."""

import hashlib
import re
from pathlib import Path

import numpy as np
import pandas as pd

from perspray.corpus.corpus import Corpus
from perspray.corpus.load import load_corpus
from perspray.errors import InputError
from perspray.runs.record import read_json
from perspray.runs.sheets import ends_within_a_row, read_csv
from perspray.settings import Data

RUN_SPLITS = ("train", "validation", "test")
# Labels may have been corrected since the run, and a few items with them.
_SHARE_FOUND_AGAIN = 0.9


def splits_table(corpus: Corpus) -> pd.DataFrame:
    """Columns split, item, and a hash of each text."""
    table = hashed_items(corpus)
    table.insert(0, "split", corpus.splits)
    return table[np.isin(corpus.splits, RUN_SPLITS)]


def read_splits(run: Path, readings: list[Data], frame: pd.DataFrame | None = None) -> pd.DataFrame | None:
    """The run's `splits_table`, or None if that cannot be known.

    Format 1 stored none. It is then made again from the first of `readings` that gives the run's held-out items.
    `frame` is the table of a reading that has no path.
    """
    if (run / "splits.csv").exists():
        table, sizes = read_csv(run / "splits.csv", []), read_json(run / "details.json")["corpus"]["splits"]
        if ends_within_a_row(run / "splits.csv") or len(table) != sum(sizes[split] for split in RUN_SPLITS):
            raise ValueError("splits.csv is cut short")
        return table
    predicted = read_csv(run / "predictions.csv", [])
    held_out = predicted[predicted["split"].isin(RUN_SPLITS)][["split", "item"]]
    for data in readings:
        try:
            table = splits_table(load_corpus(data, None if data.path else frame))
        except InputError:
            continue
        found = table.merge(held_out)
        if len(found) >= _SHARE_FOUND_AGAIN * len(held_out):
            return pd.concat([table[table["split"] == "train"], found])
    return None


def splits_in_run(corpus: Corpus, known: pd.DataFrame) -> pd.DataFrame:
    """For each item, the columns train, validation and test: whether it is one of the run's items of that split.

    An item is known by its id and text, or else by its texts alone, which several splits may have.
    """
    items = hashed_items(corpus)

    def matched(keys: list[str]) -> pd.DataFrame:
        own = pd.MultiIndex.from_frame(items[keys])
        parts = {split: pd.MultiIndex.from_frame(known.loc[known["split"] == split, keys]) for split in RUN_SPLITS}
        return pd.DataFrame({split: own.isin(part) for split, part in parts.items()})

    by_id = matched(["item", "text_hash"])
    return by_id.where(by_id.any(axis=1), matched(["text_hash", "pair_hash"]), axis=0)


def hashed_items(corpus: Corpus) -> pd.DataFrame:
    """Columns item, text_hash and pair_hash. Letter case and spacing do not count."""

    def hashes(texts: list[str]) -> list[str]:
        plain = (re.sub(r"\s+", " ", text.casefold()) for text in texts)
        return [hashlib.blake2b(text.encode(), digest_size=8).hexdigest() if text else "" for text in plain]

    columns = {"item": corpus.items, "text_hash": hashes(corpus.texts), "pair_hash": hashes(corpus.pairs)}
    return pd.DataFrame(columns, dtype=str)
