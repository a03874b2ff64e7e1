"""The key holder's half of AGREE. A record or a query is one row of float64.

A template's terms are η_e and C_e, and a probe's are 2Λη_a and C_a, so that the score is
V = C_e + C_a + 2η_aᵀΛη_e. A cosine has unit vectors and no C.
"""

import os
from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.research.agree.keys import Key
from voxveil.research.randomness import Randomness
from voxveil.schemes.search.contract import Terms

DEFAULT_SECURITY = 10
_UNIT_VARIANCE = np.float64(3**0.5 / 2**63)


class User(ABC):
    hidden_terms: ClassVar[int]
    """How many entries go under the key beside the vector and the γ of padding."""

    def __init__(self, key: Key, dimension: int) -> None:
        self.key, self.dimension = key, dimension
        self.security = key.size - dimension - self.hidden_terms  # γ

    @classmethod
    def create(
        cls, dimension: int, security: int = DEFAULT_SECURITY, seed: bytes | None = None
    ) -> Self:
        return cls(Key.generate(dimension + cls.hidden_terms + security, seed), dimension)

    @staticmethod
    @abstractmethod
    def record_length(size: int) -> int:
        """The numbers in one record, under a key of this size."""

    @abstractmethod
    def register(self, templates: Terms) -> Floats:
        """One record for each template."""

    @abstractmethod
    def query(self, probe: Terms) -> tuple[Floats, float]:
        """The query for the one probe, and the amount by which it will shift every score."""

    @abstractmethod
    def open(self, records: Floats) -> Terms:
        """The templates again."""

    def _noise(self) -> Floats:
        """r, uniform with unit variance. So few numbers come quickest from the system itself."""
        return np.frombuffer(os.urandom(8 * self.security), np.int64) * _UNIT_VARIANCE


class RepairedUser(User):
    """C_e and C_a go under the key, and the query's noise sums to zero.

    A record is M₁η̂. Any query reduces the published matrix to that, so sending it instead gives
    nothing more away to a server that has seen one.
    """

    hidden_terms = 2

    @staticmethod
    def record_length(size: int) -> int:
        return size

    def register(self, templates: Terms) -> Floats:
        ones = np.ones((len(templates.vectors), 1 + self.security))
        extended = np.column_stack([templates.vectors, templates.offsets, ones])
        return np.asarray(extended @ self.key.left.T)

    def query(self, probe: Terms) -> tuple[Floats, float]:
        noise = 2 * self._noise()
        noise -= noise.sum() / self.security
        extended = np.concatenate([probe.vectors[0], [1.0], probe.offsets, noise])
        return extended @ self.key.left_inverse, 0.0

    def open(self, records: Floats) -> Terms:
        extended = records @ self.key.left_inverse.T
        return Terms(extended[:, : self.dimension], extended[:, self.dimension])


class PublishedUser(User):
    """A record is the matrix C_i, then C_e. A query is C_M, C_H, then C_a."""

    hidden_terms = 0

    @staticmethod
    def record_length(size: int) -> int:
        return size**2 + 1

    def register(self, templates: Terms) -> Floats:
        key, random = self.key, Randomness()
        records = np.empty((len(templates.vectors), self.record_length(key.size)))
        records[:, -1] = templates.offsets
        dual = key.vector / (key.vector @ key.vector)
        for record, eta in zip(records, templates.vectors, strict=True):
            mask = random.normal(key.size, key.size)
            mask += np.outer(1 - mask @ key.vector, dual)  # A, with AH = 1
            extended = np.concatenate([eta, np.ones(self.security)])
            record[:-1] = ((key.left * extended) @ mask @ key.right).ravel()
        return records

    def query(self, probe: Terms, spread: float = 1.0) -> tuple[Floats, float]:
        """`spread` is the standard deviation of r, which the poster leaves open."""
        noise = 2 * spread * self._noise()
        masked = np.concatenate([probe.vectors[0], noise]) @ self.key.left_inverse
        return np.concatenate([masked, self.key.opener, probe.offsets]), float(noise.sum())

    def open(self, records: Floats) -> Terms:
        size = self.key.size
        folded = records[:, :-1].reshape(-1, size, size) @ self.key.opener
        return Terms(folded @ self.key.left_inverse[: self.dimension].T, records[:, -1])
