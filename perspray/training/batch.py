"""Some items' tokens on a device: end to end, with the means to pad them where an operation needs it."""

import numpy as np
import torch
from torch import Tensor

from perspray.training.tokens import Tokens
from perspray.training.transfer import send


class Batch:
    """`ids`, `types`, `positions`, `owners` (each token's item) and `places` are [tokens].

    `starts` and `sizes` are [items]. `states` are the stored states of `tokens`, if it has any, end to end.

    Padded, the batch is [items, length], and the length is a multiple of `multiple`. `mask` is 1 at its real tokens.
    `places` has each token's flat index in it, and `sources` the token at each flat index. In the padding, that is
    the item's last.
    """

    def __init__(self, tokens: Tokens, device: torch.device, first_position: int = 0, multiple: int = 1) -> None:
        self.lengths: list[int] = tokens.lengths.tolist()
        columns = np.arange(-(-max(self.lengths) // multiple) * multiple)
        mask = columns < tokens.lengths[:, None]
        owners, offsets = np.nonzero(mask)
        sources = tokens.starts[:, None] + np.minimum(columns, tokens.lengths[:, None] - 1)
        of_tokens, of_items, of_places, *states = send(
            device,
            np.stack(
                [tokens.ids, tokens.types, first_position + offsets, owners, np.flatnonzero(mask)], dtype=np.int64
            ),
            np.stack([tokens.starts, tokens.lengths]),
            np.stack([mask, sources], dtype=np.int64),
            *([] if tokens.states is None else [np.concatenate(tokens.states.tolist())]),
        )
        self.ids, self.types, self.positions, self.owners, self.places = of_tokens
        self.starts, self.sizes = of_items
        self.mask, self.sources = of_places[0], of_places[1].flatten()
        self.states = states[0] if states else None

    def pad(self, values: Tensor, fill: int = 0) -> Tensor:
        """[tokens] to [items, length]."""
        return values[self.sources].view(self.mask.shape).masked_fill(self.mask == 0, fill)

    def unpad(self, values: Tensor) -> Tensor:
        """[items, length, ...] to [tokens, ...]."""
        return values.flatten(0, 1).index_select(0, self.places)
