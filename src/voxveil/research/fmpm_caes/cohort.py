"""Other voices on many channels, which show what strangers would score against a network.

Each network has a level of its own, so one threshold does not suit them all. A mixture's scores
share the UBM's level, and gain nothing from this.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil.errors import ModelError
from voxveil.modelfile import Arrays
from voxveil.models.gmm import fit_gmm
from voxveil.models.gmm_cohort import Statistics
from voxveil.models.parameters import read_parameters
from voxveil.research.fmpm_caes.classifiers import Classifier

_SHAPES = {"cohort_shares": "KM", "cohort_means": "KMD", "cohort_deviations": "MD"}
_MAX_MEANS = 16_384
_LEAST_SHARE = 1e-3

# All were chosen on background speakers who were not in the cohort.
_COMPONENTS, _EM_STEPS = 32, 5
_DRAWS, _NEIGHBOURS = 4, 5


@dataclass(frozen=True, eq=False, repr=False)
class NetworkCohort:
    """Each member is a small mixture averaged over several speakers, so none is a person's own."""

    shares: Floats
    means: Floats
    deviations: Floats

    @classmethod
    def fit(
        cls, background: Floats, recordings: Sequence[Floats], speakers: Integers
    ) -> NetworkCohort:
        ubm = fit_gmm(background, _COMPONENTS, iterations=_EM_STEPS, floor=0.01)
        members = Statistics.of(ubm, recordings).averaged(ubm, speakers)
        deviations = np.sqrt(ubm.covariances)
        gains = np.sqrt(ubm.weights) / (members.shares + _LEAST_SHARE)
        moves = members.offsets.reshape(-1, *ubm.means.shape) * gains[..., None]
        return cls(members.shares, ubm.means + moves * deviations, deviations)

    def deduction(self, classifier: Classifier, template: Floats) -> float:
        """The mean score of the members that score best, on frames drawn from their mixtures."""
        width = self.means.shape[-1]
        noise = np.random.default_rng(0).normal(size=(*self.shares.shape, _DRAWS, width))
        frames = self.means[:, :, None] + self.deviations[:, None] * noise
        draws = list(frames.astype(np.float32).reshape(-1, _DRAWS, width))
        scores = classifier.scores(template, draws).reshape(self.shares.shape)
        return float(np.sort((scores * self.shares).sum(axis=1))[-_NEIGHBOURS:].mean())

    def arrays(self) -> dict[str, Floats]:
        parts = self.shares, self.means, self.deviations
        return {name: part.astype(np.float16) for name, part in zip(_SHAPES, parts, strict=True)}

    @staticmethod
    def is_in(arrays: Arrays) -> bool:
        return bool(_SHAPES.keys() & arrays.keys())

    @classmethod
    def read(cls, arrays: Arrays, width: int) -> NetworkCohort | None:
        """That of a model for frames of `width` columns, if it has one."""
        if not cls.is_in(arrays):
            return None
        shares, means, deviations = read_parameters(arrays, _SHAPES, D=width)
        if shares.size > _MAX_MEANS or shares.min() < 0:
            raise ModelError("The model is damaged: its cohort is out of range.")
        return cls(shares, means, deviations)
