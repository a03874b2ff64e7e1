"""Embeddings as integer vectors whose inner product, over N, is their score.

A vector longer than 1 is scaled to that. A shorter one keeps its length, and so scores lower.
"""

from math import isqrt

import numpy as np
from numpy.typing import ArrayLike

from voxveil.errors import InvalidInputError
from voxveil.schemes.login.parameters import PADDING, Parameters


def quantise_template(embedding: ArrayLike, parameters: Parameters) -> list[int]:
    """x: of squared norm at most N, padded with zeros."""
    return _rounded(embedding, parameters) + [0] * PADDING


def quantise_probe(embedding: ArrayLike, parameters: Parameters) -> list[int]:
    """y: padded so that its squared norm is exactly N."""
    rounded = _rounded(embedding, parameters)
    return rounded + four_squares(parameters.norm - sum(value * value for value in rounded))


def _rounded(embedding: ArrayLike, parameters: Parameters) -> list[int]:
    vector = np.asarray(embedding, np.float64)
    if vector.shape != (parameters.dimension,):
        raise InvalidInputError(
            f"The embedding has shape {vector.shape}, not ({parameters.dimension},)."
        )
    if not np.isfinite(vector).all() or not vector.any():
        raise InvalidInputError("The embedding is zero or not finite.")
    vector = vector / max(1, np.abs(vector).max())  # so that its norm cannot overflow
    vector *= parameters.scale / max(1, float(np.linalg.norm(vector)))
    rounded: list[int] = np.rint(vector).astype(int).tolist()
    excess = sum(value * value for value in rounded) - parameters.norm
    for index in np.argsort(np.abs(vector) - np.abs(rounded), kind="stable"):
        if excess <= 0:
            break
        excess -= 2 * abs(rounded[index]) - 1
        rounded[index] -= 1 if rounded[index] > 0 else -1
    return rounded


def four_squares(total: int) -> list[int]:
    """Four integers whose squares add up to `total`."""
    if total and total % 4 == 0:  # the greedy search below is slow only on multiples of four
        return [2 * root for root in four_squares(total // 4)]
    return next(
        [a, b, c, d]
        for a in range(isqrt(total), -1, -1)
        for b in range(isqrt(total - a * a), -1, -1)
        for c in range(isqrt(total - a * a - b * b), -1, -1)
        if (d := isqrt(rest := total - a * a - b * b - c * c)) ** 2 == rest
    )
