"""Some items' tokens on a device: end to end, with the means to pad them where an operation needs it."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from perspray.training.tokens import Tokens


class Batch:
    """`ids`, `types`, `positions` and `owners` (each token's item) are [tokens]; `starts` and `sizes` are [items]."""

    def __init__(self, tokens: Tokens, device: torch.device) -> None:
        self.lengths: list[int] = tokens.lengths.tolist()
        owners = np.repeat(np.arange(len(self.lengths)), tokens.lengths)
        positions = np.arange(len(owners)) - tokens.starts[owners]
        by_token = np.stack([tokens.ids, tokens.types, positions, owners], dtype=np.int64)
        self.ids, self.types, self.positions, self.owners = torch.from_numpy(by_token).to(device)
        self.starts, self.sizes = torch.from_numpy(np.stack([tokens.starts, tokens.lengths])).to(device)

    @cached_property
    def mask(self) -> Tensor:
        """[items, longest]: true at real tokens."""
        return torch.arange(max(self.lengths), device=self.ids.device) < self.sizes[:, None]

    def pad(self, values: Tensor, fill: int = 0) -> Tensor:
        """[tokens, ...] to [items, longest, ...]."""
        padded = values.new_full((*self.mask.shape, *values.shape[1:]), fill)
        return padded.index_put_((self.owners, self.positions), values)

    def unpad(self, values: Tensor) -> Tensor:
        """[items, longest, ...] to [tokens, ...]."""
        return values[self.owners, self.positions]
