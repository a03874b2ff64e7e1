"""Array types and arithmetic that every layer shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]

# OpenBLAS keeps a product of up to this many multiplications on the calling thread.
_ONE_THREAD = 1 << 18


def small_product(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix` without waking BLAS's threads, which spin for far longer than it takes."""
    step = max(1, _ONE_THREAD // matrix.size - 1)
    whole = len(rows) // step * step
    stacked = rows[:whole].reshape(whole // step, step, len(matrix)) @ matrix
    return np.concatenate([stacked.reshape(whole, matrix.shape[1]), rows[whole:] @ matrix])
