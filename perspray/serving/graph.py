"""Writing an ONNX graph, one operator at a time."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnxscript import ir

OPSET = 20
# The domain of ONNX Runtime's own operators.
RUNTIME = "com.microsoft"
_IR_VERSION = 10
# Protocol Buffers cannot hold 2 GiB.
_MOST_BYTES_IN_ONE_FILE = 2_000_000_000

Value = ir.Value


class Graph:
    """An operator's inputs are values of the graph, or constants. Floats become fp32, and Python's integers int64."""

    def __init__(self, inputs: dict[str, str]) -> None:
        """`inputs` is {a name: that of its second axis}. ONNX Runtime takes axes of one name to be of one length."""
        self.inputs = {
            name: Value(name=name, type=ir.TensorType(ir.DataType.INT64), shape=ir.Shape(["texts", axis]))
            for name, axis in inputs.items()
        }
        self.body = ir.Graph(list(self.inputs.values()), [], nodes=[], opset_imports={"": OPSET}, name="perspray")
        self._numbers = count()

    def op(self, kind: str, *inputs: Any, domain: str = "", **attributes: Any) -> Value:
        return self.op_with_outputs(1, kind, *inputs, domain=domain, **attributes)[0]

    def op_with_outputs(
        self, outputs: int, kind: str, *inputs: Any, domain: str = "", **attributes: Any
    ) -> Sequence[Value]:
        values = [each if each is None or isinstance(each, Value) else self.constant(each) for each in inputs]
        node = ir.node(kind, values, attributes, domain=domain, num_outputs=outputs, name=self.new_name(kind))
        for output in node.outputs:
            output.name = self.new_name("value")
        self.body.opset_imports.setdefault(domain, 1)
        self.body.append(node)
        return node.outputs

    def constant(self, content: Any) -> Value:
        array = np.asarray(content)
        array = np.asarray(array, np.float32 if array.dtype.kind == "f" else None, order="C")
        tensor = ir.Tensor(array, name=self.new_name("constant"))
        value = Value(name=tensor.name, type=ir.TensorType(tensor.dtype), shape=tensor.shape, const_value=tensor)
        self.body.register_initializer(value)
        return value

    def absorb(self, other: ir.Graph, inputs: Sequence[Value]) -> Value:
        """Move the operators of a graph with one output into this one, where they read `inputs`."""
        output, nodes, constants = other.outputs.pop(), list(other), list(other.initializers.values())
        ir.convenience.replace_all_uses_with(list(other.inputs), inputs)
        other.initializers.clear()
        other.remove(nodes)
        for constant in constants:
            constant.name = self.new_name("constant")
            self.body.register_initializer(constant)
        for node in nodes:
            # The exporter notes where each operator came from, with the paths of this machine.
            node.name = self.new_name(node.op_type)
            node.metadata_props.clear()
            for value in node.outputs:
                value.name, value.shape = self.new_name("value"), None
                value.metadata_props.clear()
        self.body.extend(nodes)
        return output

    def output(self, name: str, value: Value, shape: Sequence[int | str], integers: bool = False) -> None:
        named = self.op("Identity", value)
        named.name, named.shape = name, ir.Shape(shape)
        named.dtype = ir.DataType.INT64 if integers else ir.DataType.FLOAT
        self.body.outputs.append(named)

    def new_name(self, kind: str) -> str:
        return f"{kind}.{next(self._numbers)}"

    def save(self, path: Path, metadata: dict[str, str] | None = None) -> None:
        """Weights that one file cannot hold go beside it, into a file whose name has `.data` added."""
        self.body.sort()
        for name, constant in list(self.body.initializers.items()):
            if not constant.uses():
                del self.body.initializers[name]
        size = sum(each.const_value.nbytes for each in self.body.initializers.values() if each.const_value is not None)
        model = ir.Model(self.body, ir_version=_IR_VERSION, producer_name="perspray", metadata_props=metadata)
        ir.save(model, path, external_data=f"{path.name}.data" if size > _MOST_BYTES_IN_ONE_FILE else None)


def open_session(path: Path, threads: int = 0) -> onnxruntime.InferenceSession:
    """With 0 `threads`, ONNX Runtime takes one for each core."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Threads that spin while they wait cost many times the work, where other programs use the same cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
