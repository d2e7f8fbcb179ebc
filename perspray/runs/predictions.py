"""Reading `predictions.csv` back, and files of its layout."""

from pathlib import Path

import numpy as np
import pandas as pd

from perspray.corpus.corpus import Classes, Corpus
from perspray.ensembles.rules import Predictions
from perspray.errors import InputError
from perspray.runs.sheets import ends_within_a_row, read_csv, unguarded
from perspray.settings import MAJORITY_VOTE, Training


def baseline_grouping(training: Training) -> str:
    """The grouping under which a sweep scores its model that is trained on the majority vote, if it has one."""
    return "everyone" if training.targets == "majority" else MAJORITY_VOTE


def read_predictions(path: Path, corpus: Corpus, splits: tuple[str, ...]) -> dict[str, Predictions]:
    """For each split, in the corpus's order of its items. Raises `InputError` if the file lacks any of them."""
    try:
        if ends_within_a_row(path):
            raise ValueError("the last row is not whole")
        table, by_split = read_csv(path, []), {}
        # Saving a threshold rewrites the rows of every split.
        predictions_in(table, corpus.classes)
        for split in splits:
            rows = table[table["split"] == split].set_index("item")
            if not rows.index.is_unique:
                raise ValueError("an item has several rows")
            items = unguarded(pd.Series(corpus.items[corpus.rows(split)], dtype=str))
            by_split[split] = predictions_in(rows.loc[items], corpus.classes)
    except (OSError, ValueError, KeyError):
        raise InputError(
            f"{path} is missing, cut short or damaged. Running the sweep's command again restores it"
        ) from None
    return by_split


def predictions_in(rows: pd.DataFrame, classes: Classes) -> Predictions:
    """From rows of the file, as text. Raises `ValueError` or `KeyError` if they are not as they were written."""
    names = unguarded(pd.Series(classes.names, dtype=str)).tolist()
    labels = np.array([names.index(label) for label in rows["label"]], int)
    # Unlike pandas' parser, this gives back the very numbers that were written.
    probabilities = rows[[f"p_{name}" for name in classes.names]].to_numpy(object).astype(float)
    return Predictions(labels, probabilities)
