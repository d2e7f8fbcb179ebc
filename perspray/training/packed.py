"""The forward pass of the BERT family with no padding, on the stock model's own modules."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from perspray.training.batch import Batch, lay_out
from perspray.training.dropout import PooledDropout
from perspray.training.fused import PADDED_TO, run_fused
from perspray.training.layers import Layer, layers_of
from perspray.training.spec import Device
from perspray.training.tokens import Tokens
from perspray.training.transfer import Arrays

_POSITIONS_FOLLOW_PADDING = {"roberta", "xlm-roberta", "camembert"}


def can_pack(config: dict[str, Any]) -> bool:
    """Whether an encoder of this configuration can run here, and so also be split into a trunk and the rest."""
    return config["model_type"] in {"bert", "distilbert", *_POSITIONS_FOLLOW_PADDING} and not config.get("is_decoder")


class PackedEncoder:
    """Every linear layer sees real tokens only, and attention keeps the items apart.

    On a CPU the layers run here, with the least arithmetic. On a GPU they are `fused`, for the fewest operations.
    """

    def __init__(self, model: PreTrainedModel, device: Device) -> None:
        self.model = model
        self.device = device
        self.fused = device.kind != "cpu"
        self.dtype = torch.bfloat16 if device.precision == "bf16" else torch.float32
        self.heads: int = model.config.num_attention_heads
        self.layers = layers_of(model)
        self.first_position = 0
        if model.config.model_type in _POSITIONS_FOLLOW_PADDING:
            self.first_position = model.config.pad_token_id + 1
        self._dropout = PooledDropout()

    def lay_out(self, tokens: Tokens, fixed: bool = False) -> Arrays:
        if getattr(self.model.config, "type_vocab_size", 0) <= 1:
            tokens = replace(tokens, types=np.zeros_like(tokens.types))
        return lay_out(tokens, self.first_position, PADDED_TO, fixed)

    def __call__(self, batch: Batch, first_only: bool, states: Tensor | None = None, frozen_layers: int = 0) -> Tensor:
        """The last hidden states: [tokens, width], or with `first_only` those of each item's first token.

        `states` are the outputs of the first `frozen_layers`, which are then not run.
        """
        training = self.model.training
        states = self._embed(batch, training) if states is None else states
        return self._run(self.layers[frozen_layers:], states, batch, first_only, training)

    @torch.no_grad()
    def trunk(self, batch: Batch, frozen_layers: int) -> Tensor:
        """The outputs [tokens, width] of the first layers, which never have dropout."""
        states = self._embed(batch, training=False)
        return self._run(self.layers[:frozen_layers], states, batch, first_only=False, training=False)

    def _run(self, layers: list[Layer], states: Tensor, batch: Batch, first_only: bool, training: bool) -> Tensor:
        if self.fused:
            with torch.autocast(self.device.kind, enabled=False):
                return run_fused(layers, self.heads, self.dtype, states, batch, first_only, training)
        states = states.float()
        for layer in layers:
            states = self._layer(layer, states, batch, first_only and layer is layers[-1], training)
        return states

    def _embed(self, batch: Batch, training: bool) -> Tensor:
        embeddings = self.model.embeddings
        states = embeddings.word_embeddings(batch.ids)
        if hasattr(embeddings, "token_type_embeddings"):
            states = states + embeddings.token_type_embeddings(batch.types)
        states = states + embeddings.position_embeddings(batch.positions)
        return self._dropout(embeddings.LayerNorm(states), embeddings.dropout.p if training else 0.0)

    def _layer(self, layer: Layer, states: Tensor, batch: Batch, first_only: bool, training: bool) -> Tensor:
        def drop(values: Tensor, rate: float) -> Tensor:
            return self._dropout(values, rate) if training else values

        # Autocast would cast the same input once for each of the three projections.
        inputs = states.to(self.dtype)
        if first_only:
            # Nothing reads the other tokens' outputs, so they are needed as keys and values alone.
            states = states[batch.starts]
        query, key, value = (
            projected.unflatten(1, (self.heads, -1))
            for projected in (layer.query(states if first_only else inputs), layer.key(inputs), layer.value(inputs))
        )
        rate = layer.attention_dropout if training else 0.0
        attended = self._attend_item_by_item(query, key, value, batch, rate).flatten(1)
        states = layer.merge_norm(states + drop(layer.merge(attended), layer.merge_dropout))
        expanded = layer.activation(layer.expand(states))
        return layer.contract_norm(states + drop(layer.contract(expanded), layer.contract_dropout))

    def _attend_item_by_item(self, query: Tensor, key: Tensor, value: Tensor, batch: Batch, rate: float) -> Tensor:
        """`key` and `value` are [tokens, heads, size]. So are `query` and the result, or they have a row an item."""
        queries = (query * query.shape[-1] ** -0.5).split(batch.lengths if len(query) == len(key) else 1)
        attended = []
        for q, k, v in zip(queries, key.split(batch.lengths), value.split(batch.lengths), strict=True):
            weights = torch.bmm(q.transpose(0, 1), k.permute(1, 2, 0)).softmax(-1)
            attended.append(torch.bmm(self._dropout(weights, rate), v.transpose(0, 1)).transpose(0, 1))
        return torch.cat(attended)
