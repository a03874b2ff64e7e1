"""Where a vector's values go among the coefficients of polynomials.

A vector is cut into `slices` pieces of `width` values. Polynomial j of a block holds piece j of
every voice, side by side; polynomial j of a query holds the probe's piece j, reversed. In the sum
of their products, the last coefficient of each voice's piece is its inner product with the probe.
"""

import math
from dataclasses import dataclass

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil.errors import InvalidInputError
from voxveil.schemes.search.ring import DEGREE

MAX_DIMENSION = 256
# Rounding adds at most 8 to the length, and 255² is under half the plaintext modulus.
SCALE = 247

SLICE_COUNTS = (2, 4, 8, 16, 32, 64, 128, 256)


def check_dimension(dimension: int) -> None:
    if not 0 < dimension <= MAX_DIMENSION:
        raise InvalidInputError(
            f"Encrypted search takes vectors of 1 to {MAX_DIMENSION} values, not {dimension}."
        )


def quantise(vectors: Floats) -> tuple[Integers, Floats]:
    """Each row's direction as integers, padded to the full dimension, and its length."""
    check_dimension(vectors.shape[1])
    lengths = np.linalg.norm(vectors, axis=1)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        raise InvalidInputError("A vector is zero or holds a value that is not finite.")
    rows = np.zeros((len(vectors), MAX_DIMENSION), np.int16)
    rows[:, : vectors.shape[1]] = np.rint(vectors / lengths[:, None] * SCALE)
    return rows, lengths


@dataclass(frozen=True)
class Layout:
    slices: int

    @classmethod
    def for_voices(cls, voices: int) -> "Layout":
        """More slices make a query larger and a reply smaller. This keeps the two alike."""
        fitting = (slices for slices in SLICE_COUNTS if voices <= 16 * slices**2)
        return cls(next(fitting, MAX_DIMENSION))

    @classmethod
    def with_capacity(cls, capacity: int) -> "Layout":
        return cls(capacity * MAX_DIMENSION // DEGREE)

    @property
    def width(self) -> int:
        return MAX_DIMENSION // self.slices

    @property
    def capacity(self) -> int:
        return DEGREE // self.width

    @property
    def query_counts(self) -> list[int]:
        """How many slices cover one, two, three and four quarters of a vector."""
        return [math.ceil(self.slices * quarters / 4) for quarters in range(1, 5)]

    def block(self, rows: Integers) -> Integers:
        pieces = rows.reshape(self.capacity, self.slices, self.width)
        return pieces.swapaxes(0, 1).reshape(self.slices, DEGREE)

    def rows(self, block: Integers) -> Integers:
        pieces = block.reshape(self.slices, self.capacity, self.width)
        return pieces.swapaxes(0, 1).reshape(self.capacity, MAX_DIMENSION)

    def query(self, row: Integers, dimension: int = MAX_DIMENSION) -> Integers:
        """The quarters that are only padding are left out: for 192 values, the last one."""
        count = next(count for count in self.query_counts if count * self.width >= dimension)
        polynomials = np.zeros((count, DEGREE), row.dtype)
        polynomials[:, : self.width] = row.reshape(self.slices, self.width)[:count, ::-1]
        return polynomials

    def scores(self, products: Integers) -> Integers:
        return products[:, self.width - 1 :: self.width].ravel()
