"""Salted locality-sensitive hashes of GMM supervectors, after Pathak and Raj (2012). A baseline."""

import hashlib
import secrets
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.models.gmm import Gmm

KEYS = 200
SIGNS = 8
DIGEST_BYTES = 16


def supervector(ubm: Gmm, frames: Floats) -> Floats:
    """How far MAP moves each mean, in standard deviations, weighted by its component."""
    variances = ubm.covariances.diagonal(axis1=1, axis2=2) if ubm.full else ubm.covariances
    moves = (ubm.adapted(frames).means - ubm.means) / np.sqrt(variances)
    return np.asarray(np.sqrt(ubm.weights)[:, None] * moves).ravel()


class Hasher:
    """The client's side. The hyperplanes are public, and the salt is its secret."""

    def __init__(self, dimension: int, keys: int = KEYS, signs: int = SIGNS) -> None:
        self.planes = _planes(keys, signs, dimension)
        self._salt = secrets.token_bytes(32)

    def hashes(self, vector: Floats) -> list[bytes]:
        keys = np.packbits(self.planes @ vector > 0, axis=1)
        return [self.digest(position, key.tobytes()) for position, key in enumerate(keys)]

    def digest(self, position: int, key: bytes) -> bytes:
        message = position.to_bytes(4, "little") + key
        return hashlib.blake2b(message, key=self._salt, digest_size=DIGEST_BYTES).digest()


def equal_keys(stored: Sequence[bytes], offered: Sequence[bytes]) -> int:
    """The server's score."""
    return sum(first == second for first, second in zip(stored, offered, strict=True))


@lru_cache(maxsize=2)
def _planes(*shape: int) -> Floats:
    return np.random.default_rng(0).standard_normal(shape)
