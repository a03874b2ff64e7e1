"""The chaotic sequences of CAES.

Only float64 addition, multiplication and remainder are used, in a fixed order and never fused.
IEEE 754 defines each exactly, so every platform gets the same sequences. Numba's cache is
not used: it is a pickle, and it needs a place that can be written to.
"""

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil._util.extras import needs_extra
from voxveil.research.fmpm_caes.caes.blocks import Bytes

with needs_extra("research"):
    from numba import njit

DISCARDED = 1000


def starting_values(digest: bytes) -> tuple[float, float]:
    """Two numbers strictly between 0 and 1, from the top 52 bits of the first two 64-bit words."""
    first, second = (int.from_bytes(digest[at : at + 8], "big") >> 12 for at in (0, 8))
    return (first + 0.5) / 2**52, (second + 0.5) / 2**52


def permutation(digest: bytes, count: int) -> Integers:
    """The order that sorts the sum of a logistic and a Chebyshev sequence."""
    first, second = starting_values(digest)
    return stable_order(_logistic_chebyshev(first, 2 * second - 1, count))


def key_stream(digest: bytes, count: int) -> Bytes:
    stream: Bytes = _quadratic(*starting_values(digest), count)
    return stream


def stable_order(values: Floats) -> Integers:
    """Without ties every sort agrees, and NumPy's default is several times the faster."""
    order = values.argsort()
    return order if np.diff(values[order]).all() else values.argsort(kind="stable")


@njit(nogil=True)
def _logistic_chebyshev(logistic: float, chebyshev: float, count: int) -> Floats:
    values = np.empty(DISCARDED + count)
    for step in range(len(values)):
        logistic = (3.99 * logistic) * (1 - logistic)
        chebyshev = 2 * (chebyshev * chebyshev) - 1
        chebyshev = 2 * (chebyshev * chebyshev) - 1
        total = logistic + chebyshev
        values[step] = total - np.floor(total)
    return values[DISCARDED:]


@njit(nogil=True)
def _quadratic(state: float, offset: float, count: int) -> Bytes:
    stream = np.empty(DISCARDED + count, np.uint8)
    for step in range(len(stream)):
        centred = 1 - 8 * state
        total = offset + centred * centred
        state = total - np.floor(total)
        stream[step] = int(state * 2.0**32) & 0xFF
    return stream[DISCARDED:]
