"""The scalar product of Lu, Lin and Shen (SPOC, 2013), for vectors modulo 2⁶⁴.

The server learns g·h for each of its rows g and each of the device's columns h. The result is
exact but not private: what is left over after the division is a second linear function of h.
"""

import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxveil.errors import ProtocolError

MODULUS = 2**640 - 305  # p, a prime
GAP = 2**224 - 63  # α, a prime
BLIND_BITS = 128
NUMBER_BYTES = 80

Words = NDArray[np.uint64]
BigIntegers = NDArray[Any]


def secret_from(material: bytes) -> int:
    """The server's multiplier s, from at least 96 random bytes."""
    return 1 + int.from_bytes(material, "little") % (MODULUS - 1)


def offer(secret: int, rows: Words, blinds: BigIntegers | None = None) -> bytes:
    """The server's first message: s(αg + k) for every entry g, with random k unless given."""
    if blinds is None:
        drawn = [secrets.randbits(BLIND_BITS) for _ in range(rows.size)]
        blinds = np.array(drawn, object).reshape(rows.shape)
    return _to_bytes(secret * (GAP * rows.astype(object) + blinds) % MODULUS)


def answer(offered: bytes, row_count: int, columns: Words) -> bytes:
    """The device's message: α·Σh·C for every row and column."""
    blinded = _from_bytes(offered, row_count, len(columns))
    return _to_bytes((GAP * blinded % MODULUS) @ columns.astype(object) % MODULUS)


def unblind(secret: int, answered: bytes, shape: tuple[int, int]) -> BigIntegers:
    """α²(g·h) + α(k·h), which is all that the server gets."""
    return np.asarray(pow(secret, -1, MODULUS) * _from_bytes(answered, *shape) % MODULUS)


def products(secret: int, answered: bytes, shape: tuple[int, int]) -> Words:
    return np.asarray(unblind(secret, answered, shape) // GAP**2 % 2**64, np.uint64)


def _to_bytes(numbers: BigIntegers) -> bytes:
    return b"".join(number.to_bytes(NUMBER_BYTES, "little") for number in numbers.flat)


def _from_bytes(data: bytes, rows: int, columns: int) -> BigIntegers:
    if len(data) != rows * columns * NUMBER_BYTES:
        raise ProtocolError("The scalar-product message has the wrong length.")
    starts = range(0, len(data), NUMBER_BYTES)
    numbers = [int.from_bytes(data[at : at + NUMBER_BYTES], "little") for at in starts]
    return np.array(numbers, object).reshape(rows, columns)
