"""Embeddings as the terms of a cosine score."""

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.errors import InvalidInputError
from voxveil.schemes.search.contract import Terms


def cosine_terms(vectors: Floats) -> Terms:
    """The terms of one vector, or of one a row."""
    rows = np.atleast_2d(np.asarray(vectors, np.float64))
    # Dividing by the largest value first keeps the squares from overflowing or vanishing.
    largest = np.abs(rows).max(axis=1, keepdims=True)
    if not (np.isfinite(largest) & (largest > 0)).all():
        raise InvalidInputError("A vector is zero or holds a value that is not finite.")
    rows = rows / largest
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return Terms(rows, np.zeros(len(rows)))
