"""An ONNX graph from NumPy code, so that the browser runs the same arithmetic as Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import helper, numpy_helper

from voxveil._util.arrays import Floats

_OPERATORS = {
    np.add: "Add", np.subtract: "Sub", np.multiply: "Mul", np.divide: "Div", np.matmul: "MatMul",
    np.minimum: "Min", np.exp: "Exp", np.sqrt: "Sqrt",
}  # fmt: skip


def traced(outputs: Mapping[str, Callable[[Floats], Floats]], name: str, length: int) -> bytes:
    """A graph with an output for each of these functions of one vector, which is called `name`."""
    graph = onnx.GraphProto(name="traced")
    graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [length]))
    vector = _Value(graph, name)
    for output, function in outputs.items():
        result = vector.name_of(function(cast(Floats, vector)))
        graph.node.append(helper.make_node("Identity", [result], [output]))
        graph.output.append(helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    serialised: bytes = model.SerializeToString()
    return serialised


class _Value(NDArrayOperatorsMixin):
    """Stands in for an array, and adds a node to the graph for each thing done to it."""

    def __init__(self, graph: onnx.GraphProto, name: str) -> None:
        self._graph, self.name = graph, name

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_: Any) -> _Value:
        return self._node(_OPERATORS[ufunc], *map(self.name_of, operands))

    def name_of(self, operand: Any) -> str:
        return operand.name if isinstance(operand, _Value) else self._constant(np.float32(operand))

    def sum(self, axis: int, keepdims: bool) -> _Value:
        axes = self._constant(np.array([axis], np.int64))
        return self._node("ReduceSum", self.name, axes, keepdims=keepdims)

    def max(self, axis: int, keepdims: bool) -> _Value:
        axes = self._constant(np.array([axis], np.int64))
        return self._node("ReduceMax", self.name, axes, keepdims=keepdims)

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> _Value:
        name = f"value{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [name], **attributes))
        return _Value(self._graph, name)

    def _constant(self, value: Any) -> str:
        """A matrix is stored once, however often it is used and whichever way round."""
        array = np.asarray(value)
        if array.ndim == 2 and not array.flags.c_contiguous:
            return self._node("Transpose", self._constant(np.ascontiguousarray(array.T))).name
        tensor = numpy_helper.from_array(array)
        for known in self._graph.initializer:
            if (known.dims, known.raw_data) == (tensor.dims, tensor.raw_data):
                return str(known.name)
        tensor.name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(tensor)
        return str(tensor.name)
