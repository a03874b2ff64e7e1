"""CAM++ with every large layer in 8 bits.

A general quantiser gives each tensor one scale and returns to floats around each normalisation,
which costs most of the speed and some accuracy. Here activations stay bytes from end to end,
channels last, each channel with its own scale.
"""

from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto

from voxveil._util.arrays import Floats
from voxveil.features.fbank import BANDS
from voxveil.models.campplus.graph import ONE, SAFE_LEVELS, SIGNED, Bytes, Graph
from voxveil.models.campplus.layers import DIMENSION, DenseLayer, Layer, Layers, read_layers

RANGES = Path(__file__).with_name("ranges.npy")
"""Each watched channel's peak and mean on speech, from `scripts/measure_campplus.py`."""

HEAD_OUTPUT = (32, 10)
SEGMENT_FRAMES = 100
FEATURE_PEAK = 16
COPIES = 4
STAGGER = np.array([-3, -1, 1, 3], np.float32) / 8
"""Where each copy of the input is rounded, in steps."""
BRANCH_RANGE = 1.4
"""A residual branch is signed, so its step is this much coarser than that of the sum.

No multiple of it may end in a half, which x86 rounds to even and ARM rounds up.
"""


def rebuild(model: onnx.ModelProto) -> bytes:
    """An ONNX model that takes one utterance's features."""
    return _Builder(read_layers(model)).build()


class _Builder:
    def __init__(self, layers: Layers) -> None:
        self._layers, self._graph = layers, Graph()
        watched = layers.watched()
        ranges = np.load(RANGES).astype(np.float32)
        parts = np.split(ranges, np.cumsum(list(watched.values()))[:-1], axis=1)
        self._ranges = dict(zip(watched, parts, strict=True))

    def build(self) -> bytes:
        graph, layers = self._graph, self._layers
        x = self._stem(self._head("features"))
        segments = self._segments(x.name)
        for block, following in zip_longest(layers.blocks, layers.blocks[1:]):
            steps = self._step(block.norm.source, SIGNED)
            for dense in block.layers:
                grown = steps[: len(x.step) + len(dense.local.bias)]
                added = self._dense(x, dense, grown[len(x.step) :], *segments)
                x = Bytes(graph.node("Concat", x.name, added, axis=2), grown, SIGNED)
            x = self._normalised(x, block.norm, block.transit)
            weight, bias = block.transit.weight, block.transit.bias
            if following:
                step = self._step(following.norm.source, SIGNED)[: len(bias)]
                x = graph.convolve(x, weight, bias, step, SIGNED)
        frames = graph.node("Relu", graph.to_floats(x, weight, bias))
        embedding = self._linear(self._statistics(frames), layers.projection)
        return graph.serialised("features", BANDS, embedding, DIMENSION)

    def _step(self, tensor: str, zero: int = 0) -> Floats:
        peaks = self._ranges[tensor][0]
        # A channel that the measured speech never woke may wake for other speech.
        step: Floats = np.maximum(peaks, peaks.mean() / 10) / (255 - zero)
        return step

    def _feeding(self, x: Bytes, layer: Layer) -> Bytes:
        return replace(x, mean=self._ranges[layer.source][1])

    def _head(self, features: str) -> Bytes:
        """The two-dimensional residual layers, on (time, band, channel)."""
        graph, head = self._graph, self._layers.head

        def convolve(x: Bytes, layer: Layer, step: Floats, zero: int = 0, stride: int = 1) -> Bytes:
            shape = {"strides": [1, stride], "pads": [layer.weight.shape[2] // 2] * 4}
            x = self._feeding(x, layer) if layer.source in self._ranges else x
            return graph.convolve(x, layer.weight.swapaxes(2, 3), layer.bias, step, zero, **shape)

        spread = replace(head[0], weight=_spread(head[0].weight))
        x = convolve(self._staggered(features), spread, self._step(head[1].source))
        for shortcut, at in zip(self._layers.shortcuts, (1, 5), strict=True):
            step = np.maximum(self._step(head[at + 2].source), self._step(head[at + 4].source))
            skipped = convolve(x, shortcut, BRANCH_RANGE * step, SIGNED, stride=2)
            for index, stride in ((at, 2), (at + 2, 1)):
                first, second = head[index : index + 2]
                branch = convolve(x, first, self._step(second.source), stride=stride)
                x = skipped = graph.add(
                    convolve(branch, second, BRANCH_RANGE * step, SIGNED), skipped, step
                )
        step = self._step(self._layers.stem.source).reshape(HEAD_OUTPUT).max(axis=1)
        return convolve(x, head[-1], step, stride=2)

    def _stem(self, x: Bytes) -> Bytes:
        """The first layer over time. Its input arrives as (band, channel), not the reverse."""
        graph, stem = self._graph, self._layers.stem
        order = np.arange(stem.weight.shape[1]).reshape(HEAD_OUTPUT).T.ravel()
        flat = Bytes(
            graph.node("Reshape", x.name, [1, -1, len(order)]),
            np.resize(x.step, len(order)),
            mean=self._ranges[stem.source][1][order],
        )
        step = self._step(self._layers.blocks[0].norm.source, SIGNED)[: len(stem.bias)]
        weight = stem.weight[:, order]
        x = graph.convolve(flat, weight, stem.bias, step, SIGNED, strides=[2], pads=[2, 2])
        return replace(x, name=graph.node("Clip", x.name, np.uint8(SIGNED), np.uint8(255)))

    def _staggered(self, features: str) -> Bytes:
        """Copies of the features, each rounded at other points, so that their mean has 10 bits."""
        node, step = self._graph.node, np.float32(2 * FEATURE_PEAK / 256)
        copies = node("MatMul", features, np.eye(BANDS, dtype=np.float32).repeat(COPIES, axis=1))
        shifted = node("Add", copies, np.tile(STAGGER * step, BANDS))
        rounded = node("QuantizeLinear", shifted, step, np.uint8(SIGNED))
        return Bytes(
            node("Reshape", rounded, [1, -1, BANDS, COPIES]), np.full(COPIES, step), SIGNED
        )

    def _segments(self, frames: str) -> tuple[str, str]:
        """Each frame's segment, and the matrix that adds a segment's mean to the overall mean."""
        node = self._graph.node
        count = node("Gather", node("Shape", frames), 1)
        segment = node("Div", node("Range", 0, count, 1), SEGMENT_FRAMES)
        every = node("Range", 0, node("Add", node("Gather", segment, -1), 1), 1)
        member = node("Equal", node("Unsqueeze", every, [1]), segment)
        member = node("Cast", member, to=TensorProto.FLOAT)
        local = node("Div", member, node("ReduceSum", member, [1]))
        return segment, node("Add", local, node("Reciprocal", node("ReduceSum", member)))

    def _normalised(self, x: Bytes, norm: Layer, following: Layer) -> Bytes:
        """Normalisation and ReLU, as a convolution of each channel by itself."""
        step = self._step(following.source)
        y = self._graph.convolve(x, norm.weight, norm.bias, step, group=len(step))
        return self._feeding(y, following)

    def _dense(self, x: Bytes, dense: DenseLayer, step: Floats, segment: str, pooling: str) -> str:
        graph, node, local = self._graph, self._graph.node, dense.local
        x = self._normalised(x, dense.norm, dense.bottleneck)
        x = graph.convolve(
            x, dense.bottleneck.weight, dense.bottleneck.bias, self._step(local.source)
        )
        y = graph.convolve(
            self._feeding(x, local), local.weight, local.bias, self._step(local.target, SIGNED),
            SIGNED, dilations=[local.dilation], pads=[local.dilation] * 2,
        )  # fmt: skip
        context = node("MatMul", pooling, node("DequantizeLinear", x.name, ONE))
        squeeze = replace(dense.squeeze, weight=dense.squeeze.weight * x.step[:, None])
        hidden = node("Relu", self._linear(node("Flatten", context, axis=2), squeeze))
        gate = node("Mul", node("Sigmoid", self._linear(hidden, dense.excitation)), y.step / step)
        ungated = node("DequantizeLinear", y.name, ONE, np.uint8(SIGNED))
        gated = node("Mul", ungated, node("Gather", gate, segment))
        return node("QuantizeLinear", gated, ONE, np.uint8(SIGNED))

    def _linear(self, rows: str, layer: Layer) -> str:
        return self._graph.node("Gemm", rows, layer.weight[:, :, 0], layer.bias, transB=1)

    def _statistics(self, frames: str) -> str:
        """Each channel's mean and unbiased deviation over time."""
        node = self._graph.node
        mean = node("ReduceMean", frames, axes=[1], keepdims=0)
        centred = node("Sub", frames, mean)
        squares = node("ReduceSum", node("Mul", centred, centred), [1], keepdims=0)
        count = node("Cast", node("Gather", node("Shape", frames), 1), to=TensorProto.FLOAT)
        deviation = node("Sqrt", node("Div", squares, node("Sub", count, ONE)))
        return node("Concat", mean, deviation, axis=1)


def _spread(weight: Floats) -> Floats:
    """The first layer's weights for the copies of its input, staggered likewise."""
    step = np.abs(weight).max(axis=(1, 2, 3), keepdims=True) / SAFE_LEVELS
    spread: Floats = (weight + step * STAGGER[:, None, None]) / COPIES
    return spread
