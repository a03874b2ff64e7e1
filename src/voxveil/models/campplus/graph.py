"""An ONNX graph under construction, whose activations are bytes with a scale for each channel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from voxveil._util.arrays import Floats, Integers

RUNTIME_DOMAIN = "com.microsoft"
SIGNED = 128
SAFE_LEVELS = 63
"""The largest weight for signed inputs, whose bytes sit near 128.

An x86 processor without VNNI sums two products in 16 bits, which larger weights would overflow.
"""
ONE = np.float32(1)


@dataclass(frozen=True)
class Bytes:
    """A tensor with channels last, whose real value is `(byte - zero) * step`.

    After a ReLU `zero` is 0, so rounding into a byte is the ReLU. `mean` is its usual value.
    """

    name: str
    step: Floats
    zero: int = 0
    mean: Floats | None = None


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._scalars: dict[tuple[str, float], str] = {}

    def node(self, operator: str, *inputs: Any, domain: str = "", **settings: Any) -> str:
        """Add a node, whose inputs are names or arrays, and name its output."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        output = f"t{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], domain=domain, **settings))
        return output

    def convolve(
        self, x: Bytes, weight: Floats, bias: Floats, step: Floats, zero: int = 0, **settings: Any
    ) -> Bytes:
        """A convolution whose result has this step and zero."""
        whole, scale, bias = self._rounded(x, weight, bias)
        inputs = (x.name, ONE, np.uint8(x.zero), whole, np.float32(scale / step), np.int8(0))
        name = self.node(
            "QLinearConv", *inputs, ONE, np.uint8(zero), np.rint(bias / scale).astype(np.int32),
            domain=RUNTIME_DOMAIN, channels_last=1, **settings,
        )  # fmt: skip
        return Bytes(name, step, zero)

    def to_floats(self, x: Bytes, weight: Floats, bias: Floats) -> str:
        """A convolution of width one whose result is real."""
        whole, scale, bias = self._rounded(x, weight, bias)
        inputs = (x.name, whole[:, :, 0].T, ONE, np.float32(scale), np.uint8(x.zero), np.int8(0))
        return self.node("MatMulIntegerToFloat", *inputs, np.float32(bias), domain=RUNTIME_DOMAIN)

    def add(self, first: Bytes, second: Bytes, step: Floats) -> Bytes:
        """The ReLU of a sum. Each term's step must be a multiple of `step`."""
        terms = [
            (x.name, np.float32(x.step[0] / step[0]), np.uint8(x.zero)) for x in (first, second)
        ]
        name = self.node(
            "QLinearAdd", *terms[0], *terms[1], ONE, np.uint8(0), domain=RUNTIME_DOMAIN
        )
        return Bytes(name, step)

    def serialised(self, source: str, bands: int, result: str, dimension: int) -> bytes:
        graph = helper.make_graph(
            self._nodes,
            "campplus-int8",
            [helper.make_tensor_value_info(source, TensorProto.FLOAT, [1, "frames", bands])],
            [helper.make_tensor_value_info(result, TensorProto.FLOAT, [1, dimension])],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        data: bytes = helper.make_model(
            graph, opset_imports=opsets, ir_version=8
        ).SerializeToString()
        return data

    def _rounded(self, x: Bytes, weight: Floats, bias: Floats) -> tuple[Integers, Floats, Floats]:
        """Whole weights for the bytes of `x`, their scale, and a bias that offsets the rounding."""
        rows = weight.reshape(*weight.shape[:2], -1)
        per_channel = weight.shape[1] == 1
        rows = rows * (x.step[:, None, None] if per_channel else x.step[:, None])
        levels = SAFE_LEVELS if x.zero else 127
        # The second term keeps the bias of a channel with vanishing weights within 32 bits.
        scale = np.abs(rows).max(axis=(1, 2)) / levels + (np.abs(bias) + 1e-12) / 2**24
        whole = np.rint(rows / scale[:, None, None])
        if x.mean is not None and not per_channel:
            bias = bias + (rows - whole * scale[:, None, None]).sum(axis=2) @ (x.mean / x.step)
        return whole.astype(np.int8).reshape(weight.shape), scale, bias

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        name = f"c{len(self._constants)}"
        if array.ndim == 0:
            known = self._scalars.setdefault((array.dtype.str, array.item()), name)
            if known != name:
                return known
        self._constants.append(numpy_helper.from_array(array, name))
        return name
