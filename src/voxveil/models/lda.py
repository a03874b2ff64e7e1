"""Linear discriminant analysis, whitening and length normalisation of speaker vectors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from voxveil.errors import InvalidInputError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from voxveil._util.arrays import Floats


def unit(vectors: Floats) -> Floats:
    """A vector, or each row, at length one. Zero stays zero."""
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)
    return scaled


@dataclass(frozen=True, eq=False, repr=False)
class Discriminants:
    """Axes on which speakers' vectors have unit variance within a speaker, best first."""

    centre: Floats
    axes: Floats
    between: Floats
    """The variance between speakers along each axis."""

    @classmethod
    def fit(cls, vectors: Floats, speakers: ArrayLike, shrinkage: float) -> Discriminants:
        """Estimate both covariances by moments, and diagonalise them together.

        Each moves towards a multiple of the identity by the share `shrinkage`, because a few
        hundred speakers do not show every direction in which voices differ.
        """
        _, labels, counts = np.unique(np.asarray(speakers), return_inverse=True, return_counts=True)
        if len(counts) < 2 or len(vectors) == len(counts):
            raise InvalidInputError("This needs two speakers, and two recordings of one of them.")
        means = np.zeros((len(counts), vectors.shape[1]))
        np.add.at(means, labels, vectors)
        means /= counts[:, None]
        centre, residuals = means.mean(axis=0), vectors - means[labels]
        within = residuals.T @ residuals / (len(vectors) - len(counts))
        if not np.trace(within) > 1e-12:
            raise InvalidInputError("Each speaker's recordings are copies of one another.")
        # A speaker's mean still carries some variance within the speaker.
        between = np.cov(means, rowvar=False) - within * np.mean(1 / counts)
        whitener = np.linalg.inv(np.linalg.cholesky(_shrunk(within, shrinkage))).T
        variances, turn = np.linalg.eigh(whitener.T @ _shrunk(between, shrinkage) @ whitener)
        return cls(centre, whitener @ turn[:, ::-1], np.maximum(variances[::-1], 1e-6))

    def whitening(self, dimensions: int | None = None) -> Floats:
        """The projection on the leading axes after which the total covariance is the identity."""
        matrix: Floats = (self.axes / np.sqrt(1 + self.between))[:, :dimensions]
        return matrix


def _shrunk(covariance: Floats, share: float) -> Floats:
    sphere = np.eye(len(covariance)) * np.trace(covariance) / len(covariance)
    shrunk: Floats = (1 - share) * covariance + share * sphere
    return shrunk
