"""The factor analysis that turns a recording's mixture statistics into an i-vector."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from voxveil._util.arrays import Floats
from voxveil._util.progress import Progress, no_progress
from voxveil.models.gmm import RELEVANCE, Gmm

_BATCH = 256
_POWER_ROUNDS = 3


def centred_statistics(ubm: Gmm, frames: Floats) -> tuple[Floats, Floats]:
    """Occupancies N (C), and sums f (C×F) about the UBM's means in units of its deviations."""
    counts, sums = ubm.statistics(frames)
    return counts, (sums - counts[:, None] * ubm.means) / np.sqrt(ubm.covariances)


@dataclass(frozen=True, eq=False, repr=False)
class TotalVariability:
    """The matrix T, as C×F×R float32 in units of the UBM's deviations.

    Statistics come with one row a recording, at any precision.
    """

    loadings: Floats

    @classmethod
    def fit(
        cls,
        counts: Floats,
        sums: Floats,
        rank: int,
        *,
        iterations: int,
        rng: np.random.Generator,
        progress: Progress = no_progress,
    ) -> TotalVariability:
        """Train by EM. Principal components start it so near the end that few steps are needed."""
        model = cls(_principal_loadings(counts, sums, rank, rng))
        for step in range(iterations):
            progress("Fitting total variability", step, iterations)
            model = model._improved(counts, sums)
        progress("Fitting total variability", iterations, iterations)
        return model

    def ivectors(self, counts: Floats, sums: Floats) -> Floats:
        """w = (I + TᵀNT)⁻¹ Tᵀf for each recording."""
        systems = (self._systems(n, f) for n, f in _batches(counts, sums))
        return np.concatenate([np.linalg.solve(*system)[..., 0] for system in systems])

    def _systems(self, counts: Floats, sums: Floats) -> tuple[Floats, Floats]:
        rank = self.loadings.shape[2]
        precisions = counts @ self._grams
        precisions[:, :: rank + 1] += 1
        projected = sums.reshape(len(sums), -1) @ self.loadings.reshape(-1, rank)
        return precisions.reshape(-1, rank, rank), projected[..., None]

    @cached_property
    def _grams(self) -> Floats:
        grams: Floats = self.loadings.mT @ self.loadings
        return grams.reshape(len(grams), -1)

    def _improved(self, counts: Floats, sums: Floats) -> TotalVariability:
        components, width, rank = self.loadings.shape
        weighted, prior = np.zeros((components, rank * rank)), np.zeros((rank, rank))
        crossed = np.zeros((components * width, rank))
        for n, f in _batches(counts, sums):
            precisions, projected = self._systems(n, f)
            moments = np.linalg.inv(precisions)
            means = moments @ projected
            moments += means * means.mT
            weighted += n.T @ moments.reshape(len(n), -1)
            prior += moments.sum(axis=0)
            crossed += f.reshape(len(f), -1).T @ means[..., 0]
        # The ridge holds components that no recording visits at zero.
        normal = weighted.reshape(-1, rank, rank) + 1e-3 * np.eye(rank)
        loadings = np.linalg.solve(normal, crossed.reshape(components, width, rank).mT).mT
        # Minimum divergence: give the i-vectors the unit covariance that their prior assumes.
        loadings = loadings @ np.linalg.cholesky(prior / len(counts))
        return TotalVariability(loadings.astype(np.float32))


def _batches(counts: Floats, sums: Floats) -> Iterator[tuple[Floats, Floats]]:
    for start in range(0, len(counts), _BATCH):
        rows = slice(start, start + _BATCH)
        yield counts[rows].astype(np.float32), sums[rows].astype(np.float32)


def _principal_loadings(
    counts: Floats, sums: Floats, rank: int, rng: np.random.Generator
) -> Floats:
    """The leading directions of the statistics, scaled to even noise, by subspace iteration."""
    _, components, width = sums.shape
    directions = rng.standard_normal((components * width, rank), np.float32)
    for _ in range(_POWER_ROUNDS):
        basis, directions = np.linalg.qr(directions).Q, np.zeros_like(directions)
        for n, f in _batches(counts, sums):
            evened = (f / np.sqrt(n + RELEVANCE / 8)[..., None]).reshape(len(f), -1)
            directions += evened.T @ (evened @ basis) / len(counts)
    variances, turn = np.linalg.eigh(basis.T @ directions)
    loadings = directions @ turn / np.sqrt(np.maximum(variances, 1e-6))
    typical = np.sqrt(counts.mean(axis=0, dtype=float) + RELEVANCE / 8)[:, None, None]
    return np.asarray(loadings.reshape(components, width, rank) / typical, np.float32)
