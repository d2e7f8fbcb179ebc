"""Running a function's kernels again from a CUDA graph, without the Python that launched them."""

import os
from collections.abc import Callable, Hashable
from functools import cache

import torch
from torch import Tensor

from perspray.training.transfer import Arrays, Sent, pack, send, unpack

SWITCH = "PERSPRAY_CUDA_GRAPHS"


def graphs_are_wanted() -> bool:
    """They are not the default, since they have not run on a GPU."""
    return os.environ.get(SWITCH) == "1"


class Replayer:
    """Calls a function on arrays. The first call with each set of shapes runs it, and the second records it.

    The function must launch the same kernels whatever the values, never wait for the device, and keep no tensor that it
    makes. The graphs can then share their memory.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._seen: set[Hashable] = set()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, function: Callable[[Sent], None], arrays: Arrays) -> None:
        shapes = tuple(array.shape for array in arrays.values())
        if shapes not in self._graphs:
            stream, usual = _recording_stream(), torch.cuda.current_stream()
            stream.wait_stream(usual)
            try:
                with torch.cuda.stream(stream):
                    if shapes not in self._seen:
                        # Libraries set themselves up in their first call with a shape, and that cannot be recorded.
                        self._seen.add(shapes)
                        return function(send(self._device, arrays))
                    self._graphs[shapes] = self._record(function, arrays)
            finally:
                usual.wait_stream(stream)
        graph, inputs = self._graphs[shapes]
        inputs.copy_(pack(self._device, arrays), non_blocking=True)
        graph.replay()

    def close(self) -> None:
        """Give the graphs' memory back. torch would keep it, and use it for nothing else."""
        self._graphs.clear()
        torch.cuda.empty_cache()

    def _record(self, function: Callable[[Sent], None], arrays: Arrays) -> tuple[torch.cuda.CUDAGraph, Tensor]:
        graph, inputs = torch.cuda.CUDAGraph(), torch.empty_like(pack(self._device, arrays), device=self._device)
        # `torch.cuda.graph` would first wait for the device, and empty the allocator's cache.
        graph.capture_begin(self._pool)
        try:
            function(unpack(inputs, arrays))
        finally:
            graph.capture_end()
        return graph, inputs


@cache
def _recording_stream() -> torch.cuda.Stream:
    """The default stream cannot be recorded. cuBLAS keeps a workspace for each stream, so a process uses one."""
    return torch.cuda.Stream()
