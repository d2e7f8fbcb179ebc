"""Dropout that costs one multiplication."""

import torch
from torch import Tensor
from torch.nn import functional

_POOL = 1 << 22


class PooledDropout:
    """On a CPU, drawing a mask costs many times more than applying it.

    So each mask is a window, at a random offset, onto one long mask that is drawn once. Within a window the
    elements are independent, as in stock dropout, and the backward pass keeps a view instead of a copy.
    """

    def __init__(self) -> None:
        self._pools: dict[tuple[float, torch.dtype], Tensor] = {}

    def __call__(self, values: Tensor, rate: float) -> Tensor:
        if rate == 0:
            return values
        size = values.numel()
        if not values.is_cpu:
            return functional.dropout(values, rate)
        if size > _POOL // 2:
            return torch.cat([self(part, rate) for part in values.flatten().split(_POOL // 2)]).view(values.shape)
        kind = rate, values.dtype
        if kind not in self._pools:
            self._pools[kind] = torch.rand(_POOL).ge_(rate).div_(1 - rate).to(values.dtype)
        start = int(torch.randint(_POOL - size, ()))
        return values * self._pools[kind][start : start + size].view(values.shape)
