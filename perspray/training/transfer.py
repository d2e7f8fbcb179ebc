"""Sending arrays to the device without waiting for it."""

import numpy as np
import torch
from torch import Tensor

_ALIGNMENT = 64


def send(device: torch.device, *arrays: np.ndarray) -> list[Tensor]:
    """The arrays as tensors on `device`. They go in one copy, from pinned memory.

    From ordinary memory, the host would first wait for all the work that the GPU has queued.
    """
    sizes = np.array([array.nbytes for array in arrays])
    rooms = -(-sizes // _ALIGNMENT) * _ALIGNMENT
    spans = [slice(start, start + size) for start, size in zip(rooms.cumsum() - rooms, sizes, strict=True)]
    together = torch.empty(int(rooms.sum()), dtype=torch.uint8, pin_memory=device.type != "cpu")
    for array, span in zip(arrays, spans, strict=True):
        together.numpy()[span] = array.ravel().view(np.uint8)
    sent = together.to(device, non_blocking=True)
    return [
        sent[span].view(getattr(torch, array.dtype.name)).view(array.shape)
        for array, span in zip(arrays, spans, strict=True)
    ]
