"""The fine-tunes' encoders as ONNX operators, from token ids to what the heads read."""

import logging
import warnings
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from onnxscript import ir
from torch import Tensor, nn
from transformers import PreTrainedModel

from perspray.errors import InputError
from perspray.model.fine_tune import StoredFineTune
from perspray.serving.graph import OPSET, Graph, Value
from perspray.training.encoder import build
from perspray.training.packed import PackedEncoder, can_pack
from perspray.training.spec import Device, Pooling

# By transformers' name for it: an activation's operator, and that operator's attributes.
_ACTIVATIONS: dict[str, tuple[str, dict[str, str]]] = {
    "gelu": ("Gelu", {}),
    "gelu_new": ("Gelu", {"approximate": "tanh"}),
    "gelu_pytorch_tanh": ("Gelu", {"approximate": "tanh"}),
    "relu": ("Relu", {}),
}


class Inputs:
    """One tokenizer's outputs [texts, tokens], padded on the right. `types` is None if the encoder has none."""

    def __init__(self, graph: Graph, ids: Value, mask: Value, types: Value | None = None) -> None:
        self._graph, self.ids, self.mask, self.types = graph, ids, mask, types

    @cached_property
    def weights(self) -> Value:
        """[texts, 1, tokens]: 1.0 at real tokens, and 0.0 at padding."""
        return self._graph.op("Unsqueeze", self._graph.op("Cast", self.mask, to=ir.DataType.FLOAT), [1])

    @cached_property
    def real(self) -> Value:
        """[real tokens, 2]: the text and the position of each."""
        return self._graph.op("Transpose", self._graph.op("NonZero", self.mask))

    @cached_property
    def places(self) -> Value:
        """[texts, tokens]: each token's place among the real ones. Padding repeats the real token before it."""
        op = self._graph.op
        return op("Reshape", op("Sub", op("CumSum", op("Reshape", self.mask, [-1]), 0), 1), op("Shape", self.mask))

    @cached_property
    def attention_bias(self) -> Value:
        """[texts, 1, 1, tokens]: what keeps attention away from padding."""
        op = self._graph.op
        return op("Unsqueeze", op("Mul", op("Sub", self.weights, 1.0), 1e9), [1])


def pooled_states(
    graph: Graph, fine_tunes: Sequence[StoredFineTune], inputs: Sequence[Inputs], pooling: Pooling
) -> list[Value]:
    """[texts, width] for each fine-tune, from its own `inputs`. A trunk that several share is written once."""
    trunks: dict[int, Value] = {}
    pooled = []
    for fine_tune, own in zip(fine_tunes, inputs, strict=True):
        model, frozen = build(fine_tune.encoder, fine_tune.frozen_layers).eval(), fine_tune.frozen_layers
        activation = fine_tune.config.get("hidden_act", fine_tune.config.get("activation"))
        if can_pack(fine_tune.config) and activation in _ACTIVATIONS:
            writer = _PackedWriter(graph, own, PackedEncoder(model, Device("cpu", "fp32")), activation)
            if not frozen or fine_tune.trunk not in trunks:
                trunks[fine_tune.trunk] = writer.layers(writer.embeddings(), slice(frozen))
            states = graph.op("Gather", writer.layers(trunks[fine_tune.trunk], slice(frozen, None)), own.places)
        else:
            states = _traced(graph, own, model)
        if pooling == "first":
            pooled.append(graph.op("Gather", states, 0, axis=1))
        else:
            shares = graph.op("Div", own.weights, graph.op("ReduceSum", own.weights, [2]))
            pooled.append(graph.op("Squeeze", graph.op("MatMul", shares, states), [1]))
    return pooled


class _PackedWriter:
    """As `training/packed.py`: the states are [real tokens, width], and only attention sees padding."""

    def __init__(self, graph: Graph, inputs: Inputs, encoder: PackedEncoder, activation: str) -> None:
        self.graph, self.op, self.inputs, self.encoder = graph, graph.op, inputs, encoder
        self.activation = _ACTIVATIONS[activation]

    def embeddings(self) -> Value:
        op, inputs, tables = self.op, self.inputs, self.encoder.model.embeddings
        by_position = _array(tables.position_embeddings.weight)[self.encoder.first_position :]
        states = op("Gather", _array(tables.word_embeddings.weight), op("GatherND", inputs.ids, inputs.real))
        if inputs.types is not None:
            types = op("GatherND", inputs.types, inputs.real)
            states = op("Add", states, op("Gather", _array(tables.token_type_embeddings.weight), types))
        elif hasattr(tables, "token_type_embeddings"):
            by_position = by_position + _array(tables.token_type_embeddings.weight)[0]
        positions = op("Gather", by_position, op("Gather", inputs.real, 1, axis=1))
        return self._normalised(states, positions, tables.LayerNorm)

    def layers(self, states: Value, which: slice) -> Value:
        for layer in self.encoder.layers[which]:
            attended = self._attend(self._linear(states, layer.query, layer.key, layer.value))
            states = self._normalised(states, self._linear(attended, layer.merge), layer.merge_norm)
            expanded = self.op(self.activation[0], self._linear(states, layer.expand), **self.activation[1])
            states = self._normalised(states, self._linear(expanded, layer.contract), layer.contract_norm)
        return states

    def _attend(self, projected: Value) -> Value:
        """From the queries, keys and values side by side, [real tokens, 3 * width]."""
        op, inputs, heads = self.op, self.inputs, self.encoder.heads
        width = self.encoder.model.config.hidden_size
        # One Gather pads the tokens, and puts each head's together: [3, texts, heads, tokens, size].
        offsets = np.arange(3 * heads).reshape(3, 1, heads, 1)
        rows = op("Add", op("Unsqueeze", op("Mul", inputs.places, 3 * heads), [0, 2]), offsets)
        by_head = op("Reshape", projected, [-1, width // heads])
        query, key, value = (op("Gather", by_head, op("Gather", rows, part)) for part in range(3))
        scores = op("Mul", op("MatMul", query, op("Transpose", key, perm=[0, 1, 3, 2])), (width // heads) ** -0.5)
        attended = op("MatMul", op("Softmax", op("Add", scores, inputs.attention_bias)), value)
        return op("Reshape", op("GatherND", op("Transpose", attended, perm=[0, 2, 1, 3]), inputs.real), [-1, width])

    def _linear(self, states: Value, *layers: nn.Module) -> Value:
        """Several layers' outputs lie side by side."""
        weights = np.concatenate([_array(layer.get_parameter("weight")) for layer in layers])
        bias = np.concatenate([_array(layer.get_parameter("bias")) for layer in layers])
        return self.op("Gemm", states, weights.T, bias)

    def _normalised(self, states: Value, change: Value, norm: nn.Module) -> Value:
        assert isinstance(norm, nn.LayerNorm)
        total = self.op("Add", states, change)
        return self.op("LayerNormalization", total, _array(norm.weight), _array(norm.bias), epsilon=norm.eps)


class _LastStates(nn.Module):
    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor, types: Tensor | None = None) -> Tensor:
        typed = {} if types is None else {"token_type_ids": types}
        return self.model(input_ids=ids, attention_mask=mask, **typed).last_hidden_state


def _traced(graph: Graph, inputs: Inputs, model: PreTrainedModel) -> Value:
    """[texts, tokens, width], by PyTorch's own exporter."""
    given = [each for each in (inputs.ids, inputs.mask, inputs.types) if each is not None]
    # Without padding in the example, transformers may leave the mask out.
    example = (
        torch.full((2, 5), model.config.vocab_size // 2),
        torch.ones(2, 5).tril(3).long(),
        torch.zeros(2, 5).long(),
    )
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    try:
        logger.setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _LastStates(model).eval(),
                example[: len(given)],
                dynamic_shapes=[{0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}] * len(given),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(
            f"PyTorch cannot write a {model.config.model_type} encoder as ONNX ({cause}). Try --format transformers"
        ) from None
    finally:
        logger.setLevel(level)
    assert program is not None
    return graph.absorb(program.model.graph, given)


def _array(parameter: Tensor) -> np.ndarray:
    return parameter.detach().numpy()
