"""The BERT family's layers in few operations. On a GPU, launching a small one takes longer than running it.

The arithmetic is that of autocast: products in `dtype`, and the residual stream and its norms in fp32.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from perspray.training.batch import Batch
from perspray.training.layers import Layer

# torch's attention pads any other length of mask itself, in every call. It also leaves cuDNN few shapes to plan for.
PADDED_TO = 16


def run_fused(
    layers: list[Layer], heads: int, dtype: torch.dtype, states: Tensor, batch: Batch, first_only: bool, training: bool
) -> Tensor:
    """From `states` [tokens, width] to the last layer's, or with `first_only` to those of each item's first token."""
    inputs, states = states.to(dtype), states.float()
    rates = [rate for layer in layers for rate in (layer.merge_dropout, layer.contract_dropout)]
    dropout_masks = _dropout_masks([rate if training else 0.0 for rate in rates], inputs)
    # The logarithm is 0 at real tokens, and -inf at padding.
    attention_mask = torch.log(batch.mask, out=inputs.new_empty(batch.mask.shape))[:, None, None]
    for layer, (project, merge, expand, contract) in zip(layers, _joined_weights(layers, dtype), strict=True):
        padded = _PadForAttention.apply(functional.linear(inputs, *project), batch).view(
            *batch.mask.shape, 3, heads, -1
        )
        query, key, value = (part.transpose(1, 2) for part in padded.unbind(2))
        rate = layer.attention_dropout if training else 0.0
        attended = functional.scaled_dot_product_attention(query, key, value, attention_mask, rate)
        attended = attended.transpose(1, 2).flatten(2)
        if first_only and layer is layers[-1]:
            states, attended = states.index_select(0, batch.starts), attended[:, 0]
        else:
            attended = batch.unpad(attended)
        merged = functional.linear(attended, *merge)
        states, inputs = add_and_norm(states, merged, next(dropout_masks), layer.merge_norm)
        contracted = functional.linear(layer.activation(functional.linear(inputs, *expand)), *contract)
        states, inputs = add_and_norm(states, contracted, next(dropout_masks), layer.contract_norm)
    return states


class _PadForAttention(torch.autograd.Function):
    """The padding repeats a real token. Its keys are masked and its outputs are not read, so it has no gradient."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, batch: Batch) -> Tensor:
        ctx.places = batch.places
        return values.index_select(0, batch.sources)

    @staticmethod
    def backward(ctx: Any, of_padded: Tensor) -> tuple[Tensor, None]:
        return of_padded.index_select(0, ctx.places), None


def _dropout_masks(rates: list[float], like: Tensor) -> Iterator[Tensor | None]:
    """One for each rate: 0 where it drops, and 1 / (1 - rate) elsewhere. Those of one rate are drawn together."""
    drawn = {
        rate: iter(like.new_empty(count, *like.shape).bernoulli_(1 - rate).div_(1 - rate))
        for rate, count in Counter(filter(None, rates)).items()
    }
    return (next(drawn[rate]) if rate else None for rate in rates)


def _joined_weights(layers: list[Layer], dtype: torch.dtype) -> list[list[tuple[Tensor, Tensor]]]:
    """The weight and bias of each layer's four products, in `dtype`. The first gives queries, keys and values."""
    products = [
        [(each.query, each.key, each.value), (each.merge,), (each.expand,), (each.contract,)] for each in layers
    ]
    groups = [
        [getattr(linear, name) for linear in product]
        for of_layer in products
        for product in of_layer
        for name in ("weight", "bias")
    ]
    is_ready = [len(group) == 1 and group[0].dtype == dtype for group in groups]
    to_copy = [group for group, ready in zip(groups, is_ready, strict=True) if not ready]
    copies = iter(_Join.apply(dtype, [len(group) for group in to_copy], *(part for each in to_copy for part in each)))
    joined = (group[0] if ready else next(copies) for group, ready in zip(groups, is_ready, strict=True))
    return [[(next(joined), next(joined)) for _ in of_layer] for of_layer in products]


class _Join(torch.autograd.Function):
    """Concatenates runs of tensors, `counts` to a run, and casts them, all in one operation each way."""

    @staticmethod
    def forward(ctx: Any, dtype: torch.dtype, counts: list[int], *parts: Tensor) -> tuple[Tensor, ...]:
        ctx.counts, ctx.dtype = counts, parts[0].dtype
        wholes, start = [], 0
        for count in counts:
            rows, *others = parts[start].shape
            wholes.append(parts[start].new_empty((count * rows, *others), dtype=dtype))
            start += count
        torch._foreach_copy_(_pieces(wholes, counts), parts)
        return tuple(wholes)

    @staticmethod
    def backward(ctx: Any, *of_wholes: Tensor) -> tuple[Tensor | None, ...]:
        pieces = _pieces(of_wholes, ctx.counts)
        of_parts = [piece.new_empty(piece.shape, dtype=ctx.dtype) for piece in pieces]
        torch._foreach_copy_(of_parts, pieces)
        return None, None, *of_parts


def _pieces(wholes: Sequence[Tensor], counts: list[int]) -> list[Tensor]:
    runs = (whole.chunk(count) if count > 1 else [whole] for whole, count in zip(wholes, counts, strict=True))
    return [piece for run in runs for piece in run]


def add_and_norm(states: Tensor, update: Tensor, mask: Tensor | None, norm: nn.LayerNorm) -> tuple[Tensor, Tensor]:
    """`norm(states + mask * update)`, and a copy of that in the type of `update`. `mask` may have rows to spare."""
    return _AddAndNorm.apply(
        states, update, None if mask is None else mask[: len(update)], norm.weight, norm.bias, norm.eps
    )


class _AddAndNorm(torch.autograd.Function):
    """Autograd would cast each gradient in an operation of its own. Here the sums and products cast as they go."""

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, update: Tensor, mask: Tensor | None, weight: Tensor, bias: Tensor, epsilon: float
    ) -> tuple[Tensor, Tensor]:
        summed = states + update if mask is None else torch.addcmul(states, update, mask)
        normed, mean, inverse_deviation = torch.native_layer_norm(summed, weight.shape, weight, bias, epsilon)
        ctx.save_for_backward(summed, mean, inverse_deviation, weight, bias, mask)
        ctx.set_materialize_grads(False)
        ctx.dtype = update.dtype
        return normed, normed.to(update.dtype, copy=True)

    @staticmethod
    def backward(ctx: Any, of_normed: Tensor, of_copy: Tensor | None) -> tuple[Tensor | None, ...]:
        summed, mean, inverse_deviation, weight, bias, mask = ctx.saved_tensors
        of_both = of_normed if of_copy is None else of_normed + of_copy
        of_sum, of_weight, of_bias = torch.ops.aten.native_layer_norm_backward.default(
            of_both, summed, weight.shape, mean, inverse_deviation, weight, bias, [True] * 3
        )
        of_update = of_sum.to(ctx.dtype) if mask is None else torch.mul(of_sum, mask, out=torch.empty_like(mask))
        return of_sum, of_update, None, of_weight, of_bias, None
