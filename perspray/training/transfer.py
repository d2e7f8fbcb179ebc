"""Sending arrays to the device without waiting for it."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

Arrays = dict[str, np.ndarray]
Sent = dict[str, Tensor]
_ALIGNMENT = 64


def send(device: torch.device, arrays: Arrays) -> Sent:
    """The arrays as tensors on `device`, in one copy."""
    return unpack(pack(device, arrays).to(device, non_blocking=True), arrays)


def pack(device: torch.device, arrays: Arrays) -> Tensor:
    """The arrays' bytes in one piece, which is pinned if it is bound for a GPU.

    From ordinary memory, the host would first wait for all the work that the GPU has queued.
    """
    spans = list(_spans(arrays))
    packed = torch.empty(spans[-1].stop, dtype=torch.uint8, pin_memory=device.type != "cpu")
    room = packed.numpy()
    for array, span in zip(arrays.values(), spans, strict=True):
        room[span] = array.ravel().view(np.uint8)
    return packed


def unpack(packed: Tensor, like: Arrays) -> Sent:
    """Views of what `pack` made of arrays with these names, types and shapes."""
    return {
        name: packed[span].view(getattr(torch, array.dtype.name)).view(array.shape)
        for (name, array), span in zip(like.items(), _spans(like), strict=True)
    }


def _spans(arrays: Arrays) -> Iterator[slice]:
    start = 0
    for array in arrays.values():
        yield slice(start, start + array.nbytes)
        start += -(-array.nbytes // _ALIGNMENT) * _ALIGNMENT
