"""Gaussians as inner products: a lifted frame times a weight vector is a weighted log density.

Matrices here have one column a frame, so that sums over components run along contiguous rows.
"""

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.models.gmm import Gmm, lift


class CompactLift:
    """Only the distinct entries that can carry weight: x², x and 1 for diagonal Gaussians."""

    def __init__(self, ubm: Gmm) -> None:
        self.dimension: int = ubm.means.shape[1]
        self._full = ubm.full

    def frames(self, frames: Floats) -> Floats:
        """T×D frames as L×T."""
        return lift(frames.astype(float, copy=False), self._full)

    def weights(self, mixture: Gmm) -> Floats:
        """The M×L weight vectors."""
        return mixture.linear


class WholeLift(CompactLift):
    """All (D+1)² entries of (x,1)⊗(x,1), as the paper has them."""

    def frames(self, frames: Floats) -> Floats:
        extended = np.vstack([frames.T, np.ones(len(frames))])
        return np.asarray(extended[:, None] * extended).reshape(-1, len(frames))

    def weights(self, mixture: Gmm) -> Floats:
        """The stacked columns of the W for which (x,1)ᵀ·W·(x,1) is the weighted log density."""
        size, compact = self.dimension, mixture.linear
        rows, columns = np.triu_indices(size) if self._full else np.diag_indices(size)
        stacked = np.zeros((len(compact), size + 1, size + 1))
        stacked[:, rows, columns] += compact[:, : len(rows)] / 2
        stacked[:, columns, rows] += compact[:, : len(rows)] / 2
        stacked[:, size] = compact[:, len(rows) :]
        return stacked.reshape(len(compact), -1)


def log_sum_exp(terms: Floats) -> Floats:
    """Each frame's log-likelihood, from its M weighted log densities."""
    largest = terms.max(axis=0)
    return np.asarray(largest + log_sum_exp_of_gaps(terms - largest))


def log_sum_exp_of_gaps(gaps: Floats) -> Floats:
    """The same, for terms whose largest is zero in every frame. Overwrites `gaps`."""
    # Anything below this adds nothing to 1, and underflow is many times slower to compute.
    gaps.clip(-50.0, 0.0, out=gaps)
    return np.asarray(np.log(np.exp(gaps, out=gaps).sum(axis=0)))
