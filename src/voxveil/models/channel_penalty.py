"""A deduction from every score of an enrolment that is unlike the speech a model was trained on.

A likelihood ratio credits a speaker with all that sets the enrolment apart from the background,
and that includes the room, the noise and the microphone. Anybody who speaks there then scores
high too. Such a channel shows in the spread and the correlations of the frames, in directions
that voices seldom take.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.errors import ModelError
from voxveil.modelfile import Arrays
from voxveil.models.parameters import read_parameters

_BLOCK_FRAMES = 200
_DIRECTIONS = 64
_RIDGE = 0.5
_VARIANCE_FLOOR = 1e-4
_LARGEST_DEDUCTION = 100.0
_STORED_AS = "handicap_"
_SHAPES = {"whitener": "DD", "usual": "P", "voices": "RP", "allowance": "", "slope": ""}


@dataclass(frozen=True, eq=False, repr=False)
class ChannelPenalty:
    whitener: Floats
    """Decorrelates the training frames, and turns their axes as little as possible."""
    usual: Floats
    """The mean summary of a block of the training speech."""
    voices: Floats
    """Directions in which those summaries vary, each as long as the root of the share to ignore."""
    allowance: float = 1.0
    """The mismatch up to which nothing is deducted."""
    slope: float = 0.0

    @classmethod
    def fit(cls, recordings: Sequence[Floats]) -> ChannelPenalty:
        """Learn what is usual. Held-out speakers must still set the allowance and the slope."""
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(np.concatenate(recordings).T)))
        whitener = axes / np.sqrt(np.maximum(variances, 1e-6)) @ axes.T
        summaries = np.concatenate([_summaries(frames @ whitener) for frames in recordings])
        usual = summaries.mean(axis=0)
        _, spreads, directions = np.linalg.svd(summaries - usual, full_matrices=False)
        ridge = _RIDGE * np.square(spreads).sum() / len(usual)
        ignored = 1 - np.sqrt(ridge / (ridge + np.square(spreads)))
        return cls(whitener, usual, (np.sqrt(ignored)[:, None] * directions)[:_DIRECTIONS])

    def mismatch(self, frames: Floats) -> float:
        """The squared distance from the usual, on one scale however long the speech is.

        Only products of different blocks count, so that what was said in each one drops out.
        """
        offsets = _summaries(frames @ self.whitener) - self.usual
        offsets -= offsets @ self.voices.T @ self.voices
        products = np.square(offsets.sum(axis=0)).sum() - np.square(offsets).sum()
        return float(products / math.perm(len(offsets), 2))

    def excess(self, mismatch: float) -> float:
        return math.log(max(mismatch / self.allowance, 1))

    def deduction(self, mismatch: float) -> float:
        return min(self.slope * self.excess(mismatch), _LARGEST_DEDUCTION)

    def of(self, enrollment: Floats) -> float:
        return self.deduction(self.mismatch(enrollment))

    def arrays(self) -> dict[str, Floats]:
        return {_STORED_AS + name: np.asarray(getattr(self, name), np.float32) for name in _SHAPES}

    @staticmethod
    def is_in(arrays: Arrays) -> bool:
        return _STORED_AS + "slope" in arrays

    @classmethod
    def read(cls, arrays: Arrays, width: int) -> ChannelPenalty | None:
        """That of a model for frames of `width` columns, if it has one."""
        if not cls.is_in(arrays):
            return None
        shapes = {_STORED_AS + name: shape for name, shape in _SHAPES.items()}
        size = 2 * width + math.comb(width, 2)
        whitener, usual, voices, allowance, slope = read_parameters(arrays, shapes, D=width, P=size)
        if allowance <= 0 or slope < 0 or len(voices) > _DIRECTIONS:
            raise ModelError("The model is damaged: its channel penalty is out of range.")
        return cls(whitener, usual, voices, float(allowance), float(slope))


def _summaries(frames: Floats) -> Floats:
    """Means, log deviations and Fisher's correlations: a row for each of two blocks or more."""
    count, width = frames.shape
    size = min(_BLOCK_FRAMES, -(-count // 2))
    starts = np.linspace(0, count - size, max(2, count // size)).astype(int)
    blocks = np.stack([frames[start : start + size] for start in starts])
    means = blocks.mean(axis=1)
    blocks -= means[:, None]
    covariances = blocks.mT @ blocks / size
    deviations = np.sqrt(covariances.diagonal(axis1=1, axis2=2) + _VARIANCE_FLOOR)
    rows, columns = np.triu_indices(width, 1)
    correlations = covariances[:, rows, columns] / (deviations[:, rows] * deviations[:, columns])
    return np.hstack([means, np.log(deviations), np.arctanh(correlations.clip(-0.9999, 0.9999))])
