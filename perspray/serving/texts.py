"""The texts that an export is made from and checked on."""

from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer

from perspray.corpus.corpus import Corpus

Pairs = Sequence[tuple[str, str]]

_TEXTS_A_BATCH = 16


def texts_in(corpus: Corpus, *splits: str) -> list[tuple[str, str]]:
    """(text, second text or "") for each item of these splits."""
    return [(corpus.texts[row], corpus.pairs[row]) for split in splits for row in corpus.rows(split)]


def synthetic_texts(tokenizer: Tokenizer, count: int, most_tokens: int, pairs: bool) -> list[tuple[str, str]]:
    """Random words of the tokenizer's vocabulary. Most texts are short, and some have more than `most_tokens`."""
    random = np.random.default_rng(0)

    def text() -> str:
        length = round((1.5 * most_tokens) ** random.random())
        return tokenizer.decode(random.integers(tokenizer.get_vocab_size(), size=length).tolist()).strip() or "."

    return [(text(), text() if pairs else "") for _ in range(count)]


def sampled(texts: Pairs, most: int) -> list[tuple[str, str]]:
    return [texts[row] for row in np.random.default_rng(0).permutation(len(texts))[:most].tolist()]


def as_inputs(texts: Pairs) -> list[str | tuple[str, str]]:
    """As a tokenizer takes them. A text whose second is empty goes alone, as in training."""
    return [(first, second) if second.strip() else first for first, second in texts]


def batches_by_length(texts: Pairs) -> list[np.ndarray]:
    """The places of texts of about the same length, which need little padding."""
    order = np.argsort([len(first) + len(second) for first, second in texts], kind="stable")
    return np.split(order, range(_TEXTS_A_BATCH, len(order), _TEXTS_A_BATCH))
