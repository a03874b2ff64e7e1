"""The log-likelihood-ratio cost of Brümmer and du Preez (2006), in bits. Guessing costs 1."""

import math

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.lab.metrics import Scores, Tradeoff


def trial_costs(scores: Floats, *, target: bool) -> Floats:
    """Each trial's cost, with its score read as a natural-log likelihood ratio."""
    wrongness = -scores if target else scores
    costs: Floats = (wrongness.clip(min=0) + np.log1p(np.exp(-np.abs(wrongness)))) / math.log(2)
    return costs


def cllr(scores: Scores) -> float:
    """½·(mean log₂(1 + e⁻ˢ) over targets + mean log₂(1 + eˢ) over impostors)."""
    total = 0.0
    for values, target in ((scores.targets, True), (scores.impostors, False)):
        parts = np.array_split(values, 1 + len(values) // 16384)
        total += sum(float(trial_costs(part, target=target).sum()) for part in parts) / len(values)
    return total / 2


def min_cllr(curve: Tradeoff) -> float:
    """Cllr after the best calibration that keeps the order of the scores.

    Each edge of the curve's convex hull is one step of that calibration, and its slope is the
    step's likelihood ratio.
    """
    corners = _hull(curve.frr, curve.far)
    targets, impostors = np.diff(curve.frr[corners]), -np.diff(curve.far[corners])
    both = (targets > 0) & (impostors > 0)
    t, i = targets[both], impostors[both]
    return float(np.sum(t * np.log2(1 + i / t) + i * np.log2(1 + t / i)) / 2)


def _hull(x: Floats, y: Floats) -> list[int]:
    corners, edges = [0, len(x) - 1], [(0, len(x) - 1)]
    while edges:
        a, b = edges.pop()
        below = (x[a:b] - x[a]) * (y[b] - y[a]) - (y[a:b] - y[a]) * (x[b] - x[a])
        if below.max() > 0:
            corners.append(corner := a + int(below.argmax()))
            edges += [(a, corner), (corner, b)]
    return sorted(corners)
