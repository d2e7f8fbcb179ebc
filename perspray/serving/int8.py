"""Turning the encoders' weights, and their linear layers' inputs, into 8-bit integers.

The usual dynamic quantisation finds one scale for a whole batch, so a text's answer depends on its neighbours.
Here a scale is either fixed beforehand, on training texts, or is a single token's own.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from onnxscript import ir

from perspray.errors import InputError
from perspray.serving.graph import RUNTIME, Graph, Value, open_session

# An x86 processor without VNNI adds two products in 16 bits, and with larger weights those could overflow.
_LARGEST_WEIGHT = 64
_LARGEST_EMBEDDING = 127
_TINY = 1e-8
# PyTorch's exporter spells these defaults out.
_PLAIN_GEMM = {"alpha": 1, "beta": 1, "transA": 0, "transB": 0}


@dataclass(frozen=True)
class _Seen:
    """The lowest, highest and mean value [width] of each of a layer's inputs."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray


def quantise(graph: Graph, examples: Iterable[dict[str, np.ndarray]], scratch: Path) -> None:
    """Replace the graph's linear layers and embedding tables.

    `examples` are inputs of the graph with no padding. `scratch` is a folder with room for the graph in fp32.
    """
    linear = [node for node in graph.body if _is_linear(node)]
    tables = [node for node in graph.body if _is_embedding(node)]
    if not linear:
        raise InputError("This encoder has no linear layer that perspray can quantise. Leave out --int8")
    for node in graph.body:
        if node.op_type == "Gelu":
            # This form takes 40% less time, and is within 0.0005 of the exact one: less than rounding loses next.
            node.attributes["approximate"] = ir.AttrString("approximate", "tanh")
    replaced = {}
    for node, seen in zip(linear, _observe(graph, linear, examples, scratch), strict=True):
        replaced[node.outputs[0]] = _linear(graph, node, seen)
    for node in tables:
        replaced[node.outputs[0]] = _embedding(graph, node)
    ir.convenience.replace_all_uses_with(list(replaced), list(replaced.values()))
    graph.body.remove(linear + tables, safe=True)


def _is_linear(node: ir.Node) -> bool:
    if node.op_type not in ("MatMul", "Gemm"):
        return False
    if any(each.value != _PLAIN_GEMM[name] for name, each in node.attributes.items()):
        return False
    return _is_matrix(node.inputs[1]) and all(each and each.const_value is not None for each in node.inputs[2:])


def _is_embedding(node: ir.Node) -> bool:
    return node.op_type == "Gather" and _is_matrix(node.inputs[0]) and not node.attributes.get_int("axis", 0)


def _is_matrix(value: Value | None) -> bool:
    tensor = value.const_value if value else None
    return tensor is not None and len(tensor.shape) == 2 and tensor.dtype == ir.DataType.FLOAT


def _content(value: Value | None) -> np.ndarray:
    assert value is not None and value.const_value is not None
    return value.const_value.numpy()


def _observe(
    graph: Graph, layers: list[ir.Node], examples: Iterable[dict[str, np.ndarray]], scratch: Path
) -> list[_Seen]:
    op, before = graph.op, set(graph.body)
    for number, layer in enumerate(layers):
        rows = op("Flatten", layer.inputs[0], axis=-1)
        parts = (op(kind, rows, [0]) for kind in ("ReduceMin", "ReduceMax", "ReduceMean"))
        graph.output(f"seen_{number}", op("Concat", *parts, axis=0), [3, len(_content(layer.inputs[1]))])
    with TemporaryDirectory(dir=scratch) as folder:
        graph.save(Path(folder) / "observed.onnx")
        session = open_session(Path(folder) / "observed.onnx")
        by_example = [session.run(None, example) for example in examples]
        del session
    graph.body.outputs.clear()
    graph.body.remove([node for node in graph.body if node not in before], safe=True)
    by_layer = (np.stack(each) for each in zip(*by_example, strict=True))
    return [_Seen(each[:, 0].min(0), each[:, 1].max(0), each[:, 2].mean(0)) for each in by_layer]


def _linear(graph: Graph, node: ir.Node, seen: _Seen) -> Value:
    op, states, weights = graph.op, node.inputs[0], _content(node.inputs[1])
    bias = _content(node.inputs[2]) if len(node.inputs) > 2 else 0.0
    # A layer that narrows reads an activation function, whose range differs too widely from token to token.
    by_token = weights.shape[0] > weights.shape[1]
    factors = np.ones(len(weights)) if by_token else _smoothing(weights, seen)
    integers, scales = _rounded(weights / factors[:, None], _LARGEST_WEIGHT, axis=0)
    # What rounding the weights adds to the mean output is taken off again.
    bias = bias + seen.mean @ (weights - integers * scales * factors[:, None])
    low, high = min((seen.low * factors).min(), -_TINY), max((seen.high * factors).max(), _TINY)
    if not by_token:
        step = (high - low) / 255
        zero = np.uint8(round(-low / step))
        small = op("QuantizeLinear", op("Mul", states, factors), step, zero)
        return op("MatMulIntegerToFloat", small, integers, step, scales[0], zero, None, bias, domain=RUNTIME)
    rows = op("Flatten", states, axis=-1)
    zero = np.uint8(np.clip(round(255 * -low / (high - low)), 16, 239))
    steps = op("Max", op("Div", op("ReduceMax", rows, [1]), 255.0 - zero), max(-low / zero, _TINY))
    zeros = op("Expand", zero, op("Shape", rows, end=1))
    small = op("QuantizeLinear", rows, op("Squeeze", steps, [1]), zeros, axis=0)
    product = op("MatMulIntegerToFloat", small, integers, 1.0, scales[0], zero, domain=RUNTIME)
    shape = op("Concat", op("Shape", states, end=-1), [weights.shape[1]], axis=0)
    return op("Reshape", op("Add", op("Mul", product, steps), bias), shape)


def _smoothing(weights: np.ndarray, seen: _Seen) -> np.ndarray:
    """A factor for each input, by which its weights are divided: SmoothQuant (Xiao et al. 2023).

    A few inputs are ten times the size of the others, and would leave those only a few of the 256 steps.
    """
    sizes = np.maximum(seen.high, -seen.low)
    # An input that was all but silent in the examples need not be so in other texts.
    sizes = np.maximum(sizes, max(np.median(sizes) / 2, _TINY))
    return np.sqrt(np.maximum(np.abs(weights).max(1), _TINY) / sizes)


def _embedding(graph: Graph, node: ir.Node) -> Value:
    integers, scales = _rounded(_content(node.inputs[0]), _LARGEST_EMBEDDING, axis=1)
    rows = graph.op("Cast", graph.op("Gather", integers, node.inputs[1]), to=ir.DataType.FLOAT)
    return graph.op("Mul", rows, graph.op("Gather", scales, node.inputs[1]))


def _rounded(matrix: np.ndarray, largest: int, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Integers, and the scales that they are multiplied by. The values along `axis` share one."""
    scales = np.maximum(np.abs(matrix).max(axis, keepdims=True), _TINY) / largest
    return np.rint(matrix / scales).astype(np.int8), scales
