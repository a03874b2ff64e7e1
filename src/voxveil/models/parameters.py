"""Checks on the arrays of a trained model, which may come from anybody's file."""

from collections.abc import Mapping

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.cards import ModelCard
from voxveil.errors import ModelError
from voxveil.modelfile import Arrays
from voxveil.models.gmm import MAX_COMPONENTS, Gmm

_LARGEST_VALUE = 1e6
_SMALLEST_VARIANCE = 1e-6


def check_front_end(card: ModelCard, expected: str) -> None:
    if card.front_end != expected:
        raise ModelError(
            f"The model {card.name} takes {card.front_end}, but this version of Voxveil makes "
            f"{expected} for its kind. Upgrade Voxveil, or train the model again."
        )


def read_parameters(arrays: Arrays, shapes: Mapping[str, str], **sizes: int) -> list[Floats]:
    """The arrays that `shapes` names, in float64. Each letter of a shape stands for one size."""
    for name, letters in shapes.items():
        array = arrays.get(name)
        if (
            array is None
            or array.dtype.kind != "f"
            or array.size == 0
            or array.ndim != len(letters)
            or any(sizes.setdefault(k, n) != n for k, n in zip(letters, array.shape, strict=True))
            or not float(np.abs(array).max()) < _LARGEST_VALUE
        ):
            raise ModelError(f"The model is damaged: its array '{name}' is missing or malformed.")
    return [arrays[name].astype(float) for name in shapes]


def gmm_arrays(gmm: Gmm) -> dict[str, Floats]:
    """A mixture as a model file holds it."""
    parts = {"weights": gmm.weights, "means": gmm.means, "covariances": gmm.covariances}
    return {name: array.astype(np.float32) for name, array in parts.items()}


def read_gmm(arrays: Arrays, width: int) -> Gmm:
    """The mixture of `width` dimensions that `gmm_arrays` stored."""
    full = np.ndim(arrays.get("covariances", 0)) == 3
    shapes = {"weights": "M", "means": "MD", "covariances": "MDD" if full else "MD"}
    gmm = Gmm(*read_parameters(arrays, shapes, D=width))
    if len(gmm.weights) > MAX_COMPONENTS:
        raise ModelError(f"A model's mixture has at most {MAX_COMPONENTS} components.")
    variances = np.linalg.eigvalsh(gmm.covariances) if full else gmm.covariances
    if gmm.weights.min() <= 0 or variances.min() < _SMALLEST_VARIANCE:
        raise ModelError("The model is damaged: a weight or a variance is not positive.")
    return gmm
