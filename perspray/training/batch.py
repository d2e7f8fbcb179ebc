"""Some items' tokens on a device: end to end, with the means to pad them where an operation needs it."""

from functools import cached_property

import numpy as np
from torch import Tensor

from perspray.training.tokens import Tokens
from perspray.training.transfer import Arrays, Sent

_FIXED_LENGTH_STEP = 64
_FIXED_TOKENS_STEP = 256


def lay_out(tokens: Tokens, first_position: int = 0, multiple: int = 1, fixed: bool = False) -> Arrays:
    """The arrays of a `Batch`. Its padded length is a multiple of `multiple`.

    With `fixed`, their sizes are rounded up to one of a few, so that batches share a CUDA graph. The spare tokens
    repeat real ones. They stand in the padding and belong to no item, so they change no output and no gradient.
    """
    items, real = len(tokens.lengths), len(tokens.ids)
    columns = np.arange(_round_up(int(tokens.lengths.max()), _FIXED_LENGTH_STEP if fixed else multiple))
    mask = columns < tokens.lengths[:, None]
    spare = min(_fixed_number_of_tokens(real), mask.size) - real if fixed else 0
    owners, offsets = np.nonzero(mask)
    taken = np.arange(real + spare) % real
    of_tokens = [
        tokens.ids[taken],
        tokens.types[taken],
        first_position + offsets[taken],
        np.concatenate([owners, np.full(spare, items)]),
        np.concatenate([np.flatnonzero(mask), np.flatnonzero(~mask)[:spare]]),
    ]
    sources = tokens.starts[:, None] + np.minimum(columns, tokens.lengths[:, None] - 1)
    arrays = {
        "of_tokens": np.stack(of_tokens, dtype=np.int64),
        "of_items": np.stack([tokens.starts, tokens.lengths]),
        "of_places": np.stack([mask, sources], dtype=np.int64),
    }
    if tokens.states is not None:
        first = tokens.states[0]
        arrays["states"] = np.concatenate([*tokens.states, np.zeros((spare, first.shape[1]), first.dtype)])
    return arrays


def _fixed_number_of_tokens(real: int) -> int:
    """There are at most four sizes between one power of two and the next."""
    return _round_up(real, max(_FIXED_TOKENS_STEP, 2 ** real.bit_length() // 8))


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


class Batch:
    """`ids`, `types`, `positions`, `owners` (each token's item) and `places` are [tokens].

    `starts` and `sizes` are [items]. `states` are the tokens' stored states, if they have any, end to end.
    The owner of a spare token is the number of items.

    Padded, the batch is [items, length], and `mask` is 1 at its real tokens. `places` has each token's flat index in
    it, and `sources` the token at each flat index. In the padding, that is the item's last.
    """

    def __init__(self, sent: Sent) -> None:
        self.ids, self.types, self.positions, self.owners, self.places = sent["of_tokens"]
        self.starts, self.sizes = sent["of_items"]
        self.mask, sources = sent["of_places"]
        self.sources = sources.flatten()
        self.states = sent.get("states")

    @cached_property
    def lengths(self) -> list[int]:
        """`sizes` on the host, which waits for a GPU to give them."""
        return self.sizes.tolist()

    def pad(self, values: Tensor, fill: int = 0) -> Tensor:
        """[tokens] to [items, length]."""
        return values[self.sources].view(self.mask.shape).masked_fill(self.mask == 0, fill)

    def unpad(self, values: Tensor) -> Tensor:
        """[items, length, ...] to [tokens, ...]."""
        return values.flatten(0, 1).index_select(0, self.places)
