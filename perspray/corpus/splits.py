"""One split of the items, for every member and seed."""

import hashlib

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from perspray.corpus.values import SPACING, canonical_column
from perspray.errors import InputError
from perspray.settings import Data

_SPELLINGS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "development"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def split_names(column: pd.Series, labelled: pd.Series, source: str) -> pd.Series:
    """Our name for each row's split. A row with no label needs none."""
    names = canonical_column(column).map(_SPELLINGS)
    if (unknown := np.flatnonzero(names.isna() & labelled)).size:
        raise InputError(
            f'{source}, row {column.index[unknown[0]]}: split "{column.iloc[unknown[0]]}" is not train, validation '
            "(or dev) or test. Correct it, or ignore the column with --set data.split=false"
        )
    return names.fillna("")


def split_items(items: pd.DataFrame, data: Data, notes: list[str]) -> np.ndarray:
    """Each item's split. `items` has text, pair and labelled, and may have split and together."""
    labelled = items["labelled"].to_numpy()
    texts = (items["text"] + " \0 " + items["pair"]).str.casefold().str.replace(SPACING, " ", regex=True)
    if twins := int(texts.duplicated().sum()):
        notes.append(f"Items that repeat the text of another: {twins:,}.")
    keys = {"their text": texts}
    if "together" in items:
        keys[f'their "{data.keep_together}"'] = "\1" + items["together"].where(items["together"] != "")
    if "split" not in items:
        draws = _draws(list(keys.values()), data.split_seed)
        edges = [data.test_share, data.test_share + data.validation_share]
        splits = np.array(["test", "validation", "train"], object)[np.searchsorted(edges, draws, side="right")]
        return np.where(labelled, splits, "unlabelled")

    splits = np.where(labelled, items["split"].to_numpy(object), "unlabelled")
    for what, key in keys.items():
        spread = pd.Series(splits[labelled]).groupby(key[labelled].to_numpy()).transform("nunique")
        if shared := int((spread > 1).sum()):
            notes.append(f"Items that share {what} with an item of another given split: {shared:,}.")
    if not (splits == "validation").any():
        drawn = _draws(list(keys.values()), data.split_seed) < data.validation_share / (1 - data.test_share)
        splits[drawn & (splits == "train")] = "validation"
        notes.append("The given split has no validation items, so they are drawn from its training items.")
    return splits


def _draws(keys: list[pd.Series], seed: int) -> np.ndarray:
    """A number in [0, 1) for each item, equal for items that any key links, and set by content alone."""
    codes, values = pd.factorize(pd.concat(keys, ignore_index=True))
    count = len(keys[0])
    items, known = np.tile(np.arange(count), len(keys)), codes >= 0
    size = count + len(values)
    links = coo_array((np.ones(known.sum()), (items[known], count + codes[known])), shape=(size, size))
    component = connected_components(links, directed=False)[1][:count]
    # The last key is the widest, so a thread keeps its split as it gains items.
    anchor = keys[-1].fillna("\2" + keys[0]).groupby(component).transform("min")
    digests = b"".join(hashlib.blake2b(f"{seed}:{text}".encode(), digest_size=4).digest() for text in anchor.tolist())
    return np.frombuffer(digests, ">u4") / 2**32
