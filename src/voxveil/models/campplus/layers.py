"""The weights of CAM++, read from an ONNX file.

Exporters disagree on how to spell the network's pooling and on the order of parallel branches.
They agree on the order of the layers that have the same shape, so only that is relied on.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import onnx
from onnx.numpy_helper import to_array

from voxveil._util.arrays import Floats

BLOCK_DEPTHS = (12, 24, 16)
DIMENSION = 192


@dataclass(eq=False)
class Layer:
    """A convolution, or a normalisation as one weight a channel, with its tensors' names."""

    weight: Floats
    bias: Floats
    source: str
    target: str
    dilation: int = 1


@dataclass(frozen=True)
class DenseLayer:
    """Adds 32 channels: a local convolution, gated by the context around it."""

    norm: Layer
    bottleneck: Layer
    local: Layer
    squeeze: Layer
    excitation: Layer


@dataclass(frozen=True)
class DenseBlock:
    layers: list[DenseLayer]
    norm: Layer
    transit: Layer


@dataclass(frozen=True)
class Layers:
    head: list[Layer]
    shortcuts: list[Layer]
    stem: Layer
    blocks: list[DenseBlock]
    projection: Layer

    def watched(self) -> dict[str, int]:
        """The tensors that are held in 8 bits, each with its number of channels."""
        channels = {layer.source: layer.weight.shape[1] for layer in (*self.head[1:], self.stem)}
        for block in self.blocks:
            for dense in block.layers:
                channels[dense.bottleneck.source] = len(dense.norm.bias)
                channels[dense.local.source] = len(dense.bottleneck.bias)
                channels[dense.local.target] = len(dense.local.bias)
            channels[block.norm.source] = channels[block.transit.source] = len(block.norm.bias)
        return channels


def read_layers(model: onnx.ModelProto) -> Layers:
    """Raises LookupError or ValueError if the graph is of another build."""
    shaped: dict[tuple[int, ...], list[Layer]] = defaultdict(list)
    convolutions, norms = _weighted_layers(model.graph)
    for layer in convolutions:
        shaped[len(layer.weight), *layer.weight.shape[2:]].append(layer)
    parts = (norms, shaped[128, 1], shaped[32, 3], shaped[64, 1], shaped[32, 1])
    blocks = []
    for depth, transit in zip(BLOCK_DEPTHS, shaped[256, 1] + shaped[512, 1], strict=True):
        dense = [DenseLayer(*(part.pop(0) for part in parts)) for _ in range(depth)]
        blocks.append(DenseBlock(dense, norms.pop(0), transit))
    return Layers(shaped[32, 3, 3], shaped[32, 1, 1], shaped[128, 5][0], blocks, shaped[192, 1][0])


def _weighted_layers(graph: onnx.GraphProto) -> tuple[list[Layer], list[Layer]]:
    """The convolutions, with any normalisation of their own folded in, and the other norms."""
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    readers = Counter(name for node in graph.node for name in node.input)
    convolutions: list[Layer] = []
    norms: list[Layer] = []
    for node in graph.node:
        settings = {attribute.name: attribute for attribute in node.attribute}
        arrays = [to_array(tensors[name]) for name in node.input[1:] if name in tensors]
        if node.op_type == "Constant" and "value" in settings:
            tensors[node.output[0]] = settings["value"].t
        elif node.op_type == "Identity" and node.input[0] in tensors:
            tensors[node.output[0]] = tensors[node.input[0]]
        elif node.op_type == "Conv":
            bias = arrays[1] if len(arrays) > 1 else np.zeros(len(arrays[0]), np.float32)
            dilation = settings["dilations"].ints[0] if "dilations" in settings else 1
            convolutions.append(Layer(arrays[0], bias, node.input[0], node.output[0], dilation))
        elif node.op_type == "BatchNormalization":
            gain, shift, mean, variance = arrays
            epsilon = settings["epsilon"].f if "epsilon" in settings else 1e-5
            gain = gain / np.sqrt(variance + epsilon)
            norm = Layer(gain[:, None, None], shift - gain * mean, node.input[0], node.output[0])
            owner = next((c for c in convolutions if c.target == norm.source), None)
            if len(gain) == len(convolutions[-1].bias) == DIMENSION:
                _fold(norm, convolutions[-1])
            elif owner and readers[norm.source] == 1:
                _fold(norm, owner)
            else:
                norms.append(norm)
    return convolutions, norms


def _fold(norm: Layer, convolution: Layer) -> None:
    gain = norm.weight.ravel()
    convolution.weight = (convolution.weight.T * gain).T
    convolution.bias = convolution.bias * gain + norm.bias
