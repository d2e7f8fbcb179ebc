"""Texts as token ids, laid end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_TEXTS_AT_ONCE = 4096


@dataclass(frozen=True)
class Tokens:
    """`ids` and `types` are [tokens]; `lengths` and `cut` (whether the text was cut short) are [items]."""

    ids: np.ndarray
    types: np.ndarray
    lengths: np.ndarray
    starts: np.ndarray
    cut: np.ndarray

    def take(self, rows: np.ndarray) -> "Tokens":
        """The items at `rows`, in that order."""
        lengths = self.lengths[rows]
        starts = np.cumsum(lengths) - lengths
        index = np.repeat(self.starts[rows] - starts, lengths) + np.arange(lengths.sum())
        return Tokens(self.ids[index], self.types[index], lengths, starts, self.cut[rows])


def tokenize(tokenizer: "Tokenizer", texts: Sequence[str], pairs: Sequence[str], max_tokens: int) -> Tokens:
    """Encode each text, with its pair where that is not empty. The longer of a pair is cut first."""
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    # A "[SEP]" that somebody typed is text, not a separator.
    tokenizer.encode_special_tokens = True
    inputs = [(text, pair) if pair else text for text, pair in zip(texts, pairs, strict=True)]
    ids, types, sizes, cut = [np.empty(0, np.int32)], [np.empty(0, np.int8)], [], []
    for start in range(0, len(inputs), _TEXTS_AT_ONCE):
        encodings = tokenizer.encode_batch_fast(inputs[start : start + _TEXTS_AT_ONCE])
        ids.append(np.fromiter(chain.from_iterable(each.ids for each in encodings), np.int32))
        types.append(np.fromiter(chain.from_iterable(each.type_ids for each in encodings), np.int8))
        sizes += [len(each) for each in encodings]
        cut += [bool(each.overflowing) for each in encodings]
    lengths = np.array(sizes, np.int64)
    return Tokens(
        np.concatenate(ids), np.concatenate(types), lengths, np.cumsum(lengths) - lengths, np.array(cut, bool)
    )
