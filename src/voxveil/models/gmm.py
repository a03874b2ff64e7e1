"""Gaussian mixtures with diagonal or full covariances: scoring, EM and MAP adaptation.

A weighted log density is linear in the lifted frame (products, x, 1), and the statistics that
EM needs are sums of lifted frames. So each half of an EM step is one matrix product.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from voxveil._util.arrays import Floats
from voxveil._util.progress import Progress, no_progress
from voxveil.errors import InvalidInputError

MAX_COMPONENTS = 512
RELEVANCE = 16.0
_CELLS_IN_CACHE = 1 << 16
# Smaller posteriors change nothing, and would become subnormal numbers, which are slow.
_LOWEST_EXPONENT = -40
_SEEDING_FRAMES_A_COMPONENT = 64
_SEEDING_ROUNDS = 8


@dataclass(frozen=True, eq=False, repr=False)
class Gmm:
    """M weights, M×D means, and M×D variances or M×D×D covariances.

    Frames are T×D, and are scored at their own precision: float32 for speed, or float64.
    """

    weights: Floats
    means: Floats
    covariances: Floats

    @property
    def full(self) -> bool:
        return self.covariances.ndim == 3

    def log_likelihoods(self, frames: Floats) -> Floats:
        """The log density of each frame under the whole mixture."""
        return np.concatenate([_normalise(logs) for _, logs in self._blocks(frames)])

    def statistics(self, frames: Floats) -> tuple[Floats, Floats]:
        """Each component's occupancy (M) and posterior-weighted sum of frames (M×D)."""
        sums, _ = self._expect(frames, last=self.means.shape[1] + 1)
        return sums[:, -1], sums[:, :-1]

    def adapted(self, frames: Floats, relevance: float = RELEVANCE) -> Gmm:
        """This mixture with its means moved towards the frames, by MAP."""
        counts, sums = self.statistics(frames)
        means = (sums + relevance * self.means) / (counts + relevance)[:, None]
        return Gmm(self.weights, means, self.covariances)

    def _expect(self, frames: Floats, last: int) -> tuple[Floats, float]:
        """Weighted sums of the `last` entries of the lifted frames, and the mean likelihood."""
        sums, likelihood = np.zeros((len(self.weights), last)), 0.0
        for lifted, posteriors in self._blocks(frames):
            likelihood += float(_normalise(posteriors).sum())
            sums += posteriors @ lifted[-last:].T
        return sums, likelihood / len(frames)

    def _blocks(self, frames: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Lifted frames and their log densities, one column a frame, in blocks that stay cached."""
        linear = self.linear.astype(frames.dtype, copy=False)
        size = max(256, _CELLS_IN_CACHE // len(linear))
        for start in range(0, len(frames), size):
            lifted = lift(frames[start : start + size], self.full)
            yield lifted, linear @ lifted

    @cached_property
    def linear(self) -> Floats:
        """The rows whose products with a lifted frame are the weighted log densities."""
        means, covariances = self.means.astype(float), self.covariances.astype(float)
        if self.full:
            precisions = np.linalg.inv(covariances)
            rows, columns = np.triu_indices(means.shape[1])
            squares = precisions[:, rows, columns] * np.where(rows == columns, -0.5, -1)
            slopes = np.einsum("mij,mj->mi", precisions, means)
            volumes = np.linalg.slogdet(2 * np.pi * covariances)[1]
        else:
            squares, slopes = -0.5 / covariances, means / covariances
            volumes = np.log(2 * np.pi * covariances).sum(axis=1)
        offsets = np.log(self.weights.astype(float)) - (volumes + (slopes * means).sum(axis=1)) / 2
        return np.column_stack([squares, slopes, offsets])


def fit_gmm(
    frames: Floats,
    components: int,
    *,
    full: bool = False,
    start: Gmm | None = None,
    iterations: int = 100,
    tolerance: float = 1e-3,
    floor: float = 1e-3,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Gmm:
    """Fit a mixture by EM, from k-means or from `start`.

    It stops when a step gains less than `tolerance` in mean log likelihood. Every variance is
    raised by `floor` times that of the data, so that no component collapses on a few frames.
    """
    if not 1 <= components <= len(frames):
        raise InvalidInputError(
            f"A mixture of {components} components cannot be fitted to {len(frames)} frames."
        )
    # Standardised frames keep the sums of squares accurate in float32.
    centre, scale = frames.mean(axis=0, dtype=float), frames.std(axis=0, dtype=float)
    if not np.isfinite(scale).all():
        raise InvalidInputError("The frames hold a value that is not finite.")
    scale[scale == 0] = 1
    standard = ((frames - centre) / scale).astype(np.float32)
    if start is None:
        gmm = _from_k_means(standard, components, full, floor, np.random.default_rng(seed))
    else:
        gmm = _rescaled(start, 1 / scale, -centre / scale)
    previous = -np.inf
    for step in range(iterations):
        sums, likelihood = gmm._expect(standard, last=gmm.linear.shape[1])
        gmm = _maximise(sums, len(centre), gmm.full, floor)
        progress("Fitting the mixture", step + 1, iterations)
        if likelihood - previous < tolerance:
            break
        previous = likelihood
    progress("Fitting the mixture", iterations, iterations)
    return _rescaled(gmm, scale, centre)


def lift(frames: Floats, full: bool) -> Floats:
    """(products, x, 1), one column a frame. Full covariances need the upper triangle of xxᵀ."""
    count, width = frames.shape
    products = width * (width + 1) // 2 if full else width
    lifted = np.empty((products + width + 1, count), frames.dtype)
    plain = lifted[products:-1]
    plain[:], lifted[-1] = frames.T, 1
    if full:
        rows, columns = np.triu_indices(width)
        np.multiply(plain[rows], plain[columns], out=lifted[:products])
    else:
        np.square(plain, out=lifted[:products])
    return lifted


def _normalise(logs: Floats) -> Floats:
    """Turn each column into posteriors, in place, and return its log-sum-exp."""
    peaks = logs.max(axis=0)
    logs -= peaks
    np.exp(logs.clip(_LOWEST_EXPONENT, 0, out=logs), out=logs)
    totals = logs.sum(axis=0)
    logs *= 1 / totals
    likelihoods: Floats = peaks + np.log(totals)
    return likelihoods


def _maximise(sums: Floats, width: int, full: bool, floor: float) -> Gmm:
    counts = sums[:, -1] + 1e-9
    moments = sums / counts[:, None]
    products, means = moments[:, : -width - 1], moments[:, -width - 1 : -1]
    if full:
        rows, columns = np.triu_indices(width)
        covariances = np.empty((len(sums), width, width))
        covariances[:, rows, columns] = covariances[:, columns, rows] = products
        covariances += floor * np.eye(width) - means[:, :, None] * means[:, None, :]
    else:
        covariances = np.maximum(products - means**2, 0) + floor
    return Gmm(counts / counts.sum(), means, covariances)


def _from_k_means(
    frames: Floats, components: int, full: bool, floor: float, rng: np.random.Generator
) -> Gmm:
    """A first mixture, from a few rounds of k-means on a sample."""
    size = min(len(frames), _SEEDING_FRAMES_A_COMPONENT * components)
    sample = frames[rng.choice(len(frames), size, replace=False)]
    centres = sample[:components]
    for _ in range(_SEEDING_ROUNDS):
        nearest = (sample @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)
        members = (nearest == np.arange(components)[:, None]).astype(np.float32)
        centres = members @ sample / np.maximum(members.sum(axis=1, keepdims=True), 1)
    # Small clusters start too narrow, so all start wider than they may end.
    sums = (members @ lift(sample, full).T).astype(float)
    return _maximise(sums, frames.shape[1], full, max(floor, 0.05))


def _rescaled(gmm: Gmm, scale: Floats, shift: Floats) -> Gmm:
    """The mixture of `scale * x + shift`."""
    spread = np.outer(scale, scale) if gmm.full else scale**2
    return Gmm(gmm.weights, gmm.means * scale + shift, gmm.covariances * spread)
