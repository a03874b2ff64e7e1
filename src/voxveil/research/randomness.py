"""Arrays of secret random numbers, for masks and keys."""

import math
import os

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from voxveil._util.arrays import Floats

SEED_BYTES = 32


class Randomness:
    """The AES-256-CTR stream of a seed. Without a seed, the operating system gives one."""

    def __init__(self, seed: bytes | None = None) -> None:
        key = os.urandom(SEED_BYTES) if seed is None else seed
        self._stream = Cipher(algorithms.AES256(key), modes.CTR(bytes(16))).encryptor()

    def words(self, *shape: int) -> NDArray[np.uint64]:
        """Uniform modulo 2⁶⁴."""
        data = self._stream.update(bytes(8 * math.prod(shape)))
        return np.frombuffer(data, "<u8").reshape(shape)

    def uniform(self, *shape: int) -> Floats:
        """Uniform on [0, 1)."""
        return (self.words(*shape) >> np.uint64(11)) * 2.0**-53

    def normal(self, *shape: int) -> Floats:
        """Standard normal, by Box and Muller, so that a seed means the same in any numpy."""
        radius, angle = self.uniform(2, *shape)
        return np.asarray(np.sqrt(-2 * np.log1p(-radius)) * np.cos(2 * np.pi * angle))
