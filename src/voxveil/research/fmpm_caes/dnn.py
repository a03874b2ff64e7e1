"""A fully connected network with sigmoid hidden layers and linear outputs, on numpy."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from voxveil._util.arrays import Floats, Integers

Loss = Literal["cross-entropy", "squared"]
BATCH = 128
_MOMENTUM, _SQUARE_MEMORY = 0.9, 0.99


def parameter_count(sizes: Sequence[int]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))


@dataclass(frozen=True, eq=False)
class Network:
    """`sizes` runs from inputs to outputs. `parameters` has each layer's weights, then biases."""

    sizes: tuple[int, ...]
    parameters: Floats

    @classmethod
    def from_position(cls, sizes: tuple[int, ...], position: Floats) -> "Network":
        """Map the unit cube to weights in [-1, 1], and less where that would saturate a layer."""
        network = cls(sizes, 2 * position.astype(np.float32) - 1)
        for weights, biases in network.layers():
            limit = min(1, 4 * (6 / sum(weights.shape)) ** 0.5)  # Glorot's bound for sigmoids.
            weights *= limit
            biases *= limit
        return network

    def with_outputs(self, count: int) -> "Network":
        """The same hidden layers under a new output layer of zeros."""
        sizes = (*self.sizes[:-1], count)
        parameters = np.zeros(parameter_count(sizes), np.float32)
        hidden = parameter_count(sizes[:-1])
        parameters[:hidden] = self.parameters[:hidden]
        return Network(sizes, parameters)

    def layers(self) -> list[tuple[Floats, Floats]]:
        """Views of each layer's weights and biases."""
        layers, start = [], 0
        for inputs, outputs in pairwise(self.sizes):
            block = self.parameters[start : start + (inputs + 1) * outputs].reshape(-1, outputs)
            layers.append((block[:-1], block[-1]))
            start += block.size
        return layers

    def outputs(self, frames: Floats) -> Floats:
        return _activations(self.layers(), frames)[-1]

    def error(self, frames: Floats, labels: Integers, loss: Loss) -> float:
        outputs = self.outputs(frames)
        if loss == "squared":
            return float(np.square(_output_slopes(outputs, labels, loss)).sum(axis=1).mean() / 2)
        wanted = outputs[np.arange(len(labels)), labels]
        return float(np.mean(np.logaddexp.reduce(outputs, axis=1) - wanted))

    def gradient(self, frames: Floats, labels: Integers, loss: Loss) -> Floats:
        """The slope of `error` along each parameter, by backpropagation."""
        layers = self.layers()
        *inputs, outputs = _activations(layers, frames)
        slopes = _output_slopes(outputs, labels, loss) / len(frames)
        gradient = Network(self.sizes, np.empty_like(self.parameters))
        for depth, (weights, biases) in reversed(list(enumerate(gradient.layers()))):
            np.matmul(inputs[depth].T, slopes, out=weights)
            slopes.sum(axis=0, out=biases)
            if depth:
                slopes = slopes @ layers[depth][0].T
                slopes *= 0.25 - np.square(inputs[depth])
        return gradient.parameters

    def trained(
        self, classes: Sequence[Floats], *, steps: int, learning_rate: float, loss: Loss, seed: int
    ) -> "Network":
        """A copy after Adam with a falling rate, on batches in which all classes are as likely."""
        network = Network(self.sizes, self.parameters.copy())
        parameters, frames = network.parameters, np.concatenate(classes)
        mean, square = np.zeros_like(parameters), np.zeros_like(parameters)
        batches = zip(*balanced_rows(classes, (steps, BATCH), seed), strict=True)
        for step, (rows, labels) in enumerate(batches, 1):
            gradient = network.gradient(frames[rows], labels, loss)
            # Both are plain decaying sums; `rate` holds the factors that make them unbiased means.
            mean *= _MOMENTUM
            mean += gradient
            square *= _SQUARE_MEMORY
            square += np.square(gradient, out=gradient)
            square += 1e-16
            rate = learning_rate * min(1, 2 * (1 - (step - 1) / steps))
            rate *= (1 - _MOMENTUM) / (1 - _MOMENTUM**step)
            rate *= ((1 - _SQUARE_MEMORY**step) / (1 - _SQUARE_MEMORY)) ** 0.5
            change = np.divide(mean, np.sqrt(square, out=gradient), out=gradient)
            change *= rate
            parameters -= change
        return network


def balanced_rows(
    classes: Sequence[Floats], shape: tuple[int, ...], seed: int
) -> tuple[Integers, Integers]:
    """Rows of the joined classes and their labels, with every class equally likely."""
    rng = np.random.default_rng(seed)
    counts = np.array([len(frames) for frames in classes])
    labels = rng.integers(len(classes), size=shape)
    return (counts.cumsum() - counts)[labels] + rng.integers(counts[labels]), labels


def _activations(layers: Sequence[tuple[Floats, Floats]], frames: Floats) -> list[Floats]:
    """Hidden units give sigmoid - ½. The next layer's bias absorbs the half; training is faster."""
    activations = [frames]
    for depth, (weights, biases) in enumerate(layers, 1):
        values = activations[-1] @ weights
        values += biases
        if depth < len(layers):
            values *= 0.5
            np.tanh(values, out=values)
            values *= 0.5
        activations.append(values)
    return activations


def _output_slopes(outputs: Floats, labels: Integers, loss: Loss) -> Floats:
    """Prediction minus target, which is the slope of either loss. It overwrites `outputs`."""
    if loss == "cross-entropy":
        outputs -= outputs.max(axis=1, keepdims=True)
        np.exp(outputs, out=outputs)
        outputs /= outputs.sum(axis=1, keepdims=True)
    outputs[np.arange(len(labels)), labels] -= 1
    return outputs
