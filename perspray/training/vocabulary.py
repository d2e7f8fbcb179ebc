"""Training only the embedding rows that the training texts use."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel


@contextmanager
def only_rows_in_use(model: PreTrainedModel, ids: np.ndarray) -> Iterator[None]:
    """Within this, the model's parameters hold only the rows `ids` of its embedding table.

    That is exact: with no weight decay, Adam leaves a row that never has a gradient as it was.
    """
    table = model.get_input_embeddings()
    if type(table) is not nn.Embedding:
        yield
        return
    rows = _RowsInUse(table, np.union1d(ids, [model.config.pad_token_id or 0]))
    model.set_input_embeddings(rows)
    try:
        yield
    finally:
        rows.eval()
        model.set_input_embeddings(table)


class _RowsInUse(nn.Module):
    """Trains on its few rows; on `eval()` writes them into the whole table, and reads from that."""

    def __init__(self, table: nn.Embedding, ids: np.ndarray) -> None:
        super().__init__()
        self.table = table.weight.detach()
        self.ids = torch.tensor(ids, dtype=torch.long, device=self.table.device)
        self.slots = torch.full((len(self.table),), -1, device=self.table.device)
        self.slots[self.ids] = torch.arange(len(ids), device=self.table.device)
        self.weight = nn.Parameter(self.table[self.ids])

    def forward(self, ids: Tensor) -> Tensor:
        if self.training:
            return functional.embedding(self.slots[ids], self.weight)
        return functional.embedding(ids, self.table)

    def train(self, mode: bool = True) -> Self:
        if not mode:
            self.table[self.ids] = self.weight.detach()
        return super().train(mode)
