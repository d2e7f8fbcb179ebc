"""The parts of a layer of the BERT family, whatever each architecture calls them."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn
from transformers import PreTrainedModel


class Layer(NamedTuple):
    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    attention_dropout: float
    merge: nn.Linear
    merge_dropout: float
    merge_norm: nn.LayerNorm
    expand: nn.Linear
    activation: Callable[[Tensor], Tensor]
    contract: nn.Linear
    contract_dropout: float
    contract_norm: nn.LayerNorm


def layers_of(model: PreTrainedModel) -> list[Layer]:
    if model.config.model_type == "distilbert":
        return [
            Layer(
                query=block.attention.q_lin,
                key=block.attention.k_lin,
                value=block.attention.v_lin,
                attention_dropout=block.attention.dropout.p,
                merge=block.attention.out_lin,
                merge_dropout=0.0,
                merge_norm=block.sa_layer_norm,
                expand=block.ffn.lin1,
                activation=block.ffn.activation,
                contract=block.ffn.lin2,
                contract_dropout=block.ffn.dropout.p,
                contract_norm=block.output_layer_norm,
            )
            for block in model.transformer.layer
        ]
    return [
        Layer(
            query=block.attention.self.query,
            key=block.attention.self.key,
            value=block.attention.self.value,
            attention_dropout=block.attention.self.dropout.p,
            merge=block.attention.output.dense,
            merge_dropout=block.attention.output.dropout.p,
            merge_norm=block.attention.output.LayerNorm,
            expand=block.intermediate.dense,
            activation=block.intermediate.intermediate_act_fn,
            contract=block.output.dense,
            contract_dropout=block.output.dropout.p,
            contract_norm=block.output.LayerNorm,
        )
        for block in model.encoder.layer
    ]
