"""AGREE's key: two invertible matrices and a vector."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.research.randomness import Randomness

CONDITION = 10.0


@dataclass(frozen=True, eq=False, repr=False)
class Key:
    left: Floats  # M₁
    right: Floats  # M₂
    vector: Floats  # H

    @classmethod
    def generate(cls, size: int, seed: bytes | None = None) -> "Key":
        """A fresh key, or the one that a 32-byte seed stands for."""
        random = Randomness(seed)
        left, right = _well_conditioned(random, size), _well_conditioned(random, size)
        return cls(left, right, random.normal(size))

    @property
    def size(self) -> int:
        return len(self.vector)

    @cached_property
    def left_inverse(self) -> Floats:
        return np.linalg.inv(self.left)

    @cached_property
    def opener(self) -> Floats:
        """C_H = M₂⁻¹H, the same in every query."""
        return np.linalg.solve(self.right, self.vector)


def _well_conditioned(random: Randomness, size: int) -> Floats:
    """Random entries would cost up to six digits of score; a rotation would keep distances."""
    stretches = CONDITION ** random.uniform(size)
    return np.asarray((_rotation(random, size) * stretches) @ _rotation(random, size))


def _rotation(random: Randomness, size: int) -> Floats:
    orthogonal, triangle = np.linalg.qr(random.normal(size, size))
    # Fixing the signs makes it uniform, and the same whichever LAPACK computed it.
    return np.asarray(orthogonal * np.sign(triangle.diagonal()))
