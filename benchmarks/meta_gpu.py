"""A stand-in for a GPU, on which the CUDA branch runs with shapes but no values.

Whatever is sent to "cuda" becomes a meta tensor. torch's own fake CUDA tensors cannot take part in a backward pass on
a machine with no GPU.
"""

import os
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from perspray.training.packed import PackedEncoder
from perspray.training.replay import SWITCH
from perspray.training.transfer import send

aten = torch.ops.aten
_ALLOCATING = {aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty, aten.new_empty_strided}
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class StrayTensor(RuntimeError):
    """An operation was given tensors of both the host and the device."""


@dataclass
class Record:
    """`operations` counts, by name, those that give the device work. Views and allocations do not.

    `waits` names each at which the host would have waited for the device.
    """

    operations: Counter = field(default_factory=Counter)
    waits: list[str] = field(default_factory=list)

    def take(self) -> "Record":
        """What has happened since the last call."""
        taken = Record(self.operations, self.waits)
        self.operations, self.waits = Counter(), []
        return taken


class WithoutGraphs:
    """In place of `Replayer`, this runs every step as it would be recorded."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def __call__(self, function, arrays) -> None:
        function(send(self.device, arrays))

    def close(self) -> None:
        """It holds no memory."""


def graphs(are_wanted: bool):
    """A context in which fine-tunes take the way of CUDA graphs, or do not."""
    return patch.dict(os.environ, {SWITCH: str(int(are_wanted))})


@contextmanager
def gpu_layers_on_cpu():
    """Within this, a fine-tune on the CPU takes the GPU's layers, with real values."""
    start = PackedEncoder.__init__

    def start_fused(self, *given):
        start(self, *given)
        self.fused = True

    with (
        patch.object(PackedEncoder, "__init__", start_fused),
        patch("perspray.training.stepper.Replayer", WithoutGraphs),
    ):
        yield


@contextmanager
def meta_gpu():
    """Yields a `Record`. Values that are read back from the device are zeros."""
    record, pinned = Record(), []

    replaced = {
        "perspray.training.stepper.Replayer": WithoutGraphs,
        "torch.cuda._lazy_init": lambda: None,
        "torch.cuda.synchronize": lambda *_: record.waits.append("synchronize"),
        "torch.cuda.is_bf16_supported": lambda **_: True,
        "torch.cuda.amp.common.amp_definitely_not_available": lambda: False,
        "torch.optim.optimizer._get_fused_kernels_supported_devices": lambda: ["meta"],
        "torch.utils._foreach_utils._get_foreach_kernels_supported_devices": lambda: ["meta"],
    }
    with ExitStack() as stack:
        for name, replacement in replaced.items():
            stack.enter_context(patch(name, replacement))
        with _AsOnCuda(pinned), _Watch(record, pinned):
            yield record


class _AsOnCuda(TorchFunctionMode):
    """Makes the choices that torch makes for CUDA tensors alone: autocast, and fused dropout and attention."""

    def __init__(self, pinned: list[Tensor]) -> None:
        super().__init__()
        self.pinned = pinned

    def __torch_function__(self, function, types, args=(), kwargs=None):
        args, kwargs = tree_map(_meta_for_cuda, (args, kwargs or {}))
        if kwargs.pop("pin_memory", False):
            self.pinned.append(function(*args, **kwargs))
            return self.pinned[-1]
        if function in (torch.tensor, torch.as_tensor) and str(kwargs.get("device")) == "meta":
            # These copy from the host without passing the dispatcher.
            return function(*args, **kwargs | {"device": None}).to("meta")
        if not (args and isinstance(args[0], Tensor) and args[0].is_meta):
            return function(*args, **kwargs)
        if function in (functional.linear, functional.scaled_dot_product_attention):
            args, kwargs = tree_map(_autocast, (args, kwargs))
        own = {functional.dropout: _dropout, functional.scaled_dot_product_attention: _attention}
        return own.get(function, function)(*args, **kwargs)


def _meta_for_cuda(value):
    return torch.device("meta") if isinstance(value, str | torch.device) and str(value).startswith("cuda") else value


def _autocast(value):
    if torch.is_autocast_enabled("cuda") and isinstance(value, Tensor) and value.is_floating_point():
        return value.to(torch.get_autocast_dtype("cuda"))
    return value


def _dropout(values, p=0.5, training=True, inplace=False):
    return torch.native_dropout(values, p, True)[0] if training and p else values


def _attention(query, key, value, attn_mask=None, dropout_p=0.0, **_):
    if attn_mask is not None:
        if attn_mask.dtype == torch.bool:
            attn_mask = torch.empty_like(attn_mask, dtype=query.dtype).masked_fill_(attn_mask, 0)
        attn_mask = attn_mask.expand(*query.shape[:3], key.shape[2])
    return aten._scaled_dot_product_efficient_attention(query, key, value, attn_mask, True, dropout_p)[0]


class _Watch(TorchDispatchMode):
    def __init__(self, record: Record, pinned: list[Tensor]) -> None:
        super().__init__()
        self.record, self.pinned = record, pinned

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs, kind = kwargs or {}, operation.overloadpacket
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        if not any(each.is_meta for each in tensors) and str(kwargs.get("device")) != "meta":
            return operation(*args, **kwargs)
        if not (operation.is_view or kind is aten._unsafe_view or kind in _ALLOCATING):
            self.record.operations[kind.__name__] += 1

        if kind is aten._to_copy:
            source, to_host = args[0], str(kwargs.get("device")) == "cpu"
            if to_host:
                self.record.waits.append("a copy to the host")
                return torch.zeros(source.shape, dtype=kwargs.get("dtype", source.dtype))
            self._check_copy(source, kwargs.get("non_blocking", False))
        elif kind is aten.copy_ and args[0].is_meta:
            self._check_copy(args[1], len(args) > 2 and args[2])
        elif kind is aten._local_scalar_dense:
            self.record.waits.append("reading a number")
            return torch.zeros((), dtype=args[0].dtype).item()
        elif any(each.is_cpu and each.ndim for each in tensors):
            raise StrayTensor(f"{kind.__name__} was given a tensor of the host")
        elif _size_depends_on_values(operation, args):
            self.record.waits.append(f"the size of the result of {kind.__name__}")
        with torch.fx.experimental._config.patch(meta_nonzero_assume_all_nonzero=True):
            return operation(*args, **kwargs)

    def _check_copy(self, source: Tensor, non_blocking: bool) -> None:
        """CUDA copies in the background only from pinned memory."""
        if source.is_cpu and not (non_blocking and any(source is each for each in self.pinned)):
            self.record.waits.append("a blocking copy to the device")


def _size_depends_on_values(operation, args) -> bool:
    if operation.overloadpacket in _INDEXING:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    return torch.Tag.dynamic_output_shape in operation.tags
