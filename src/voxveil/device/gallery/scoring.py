"""The ways to score a pair of embeddings, each with what a score must reach to name somebody."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from voxveil.device.gallery.decision import Rule
from voxveil.models.campplus.backend import CohortBackend
from voxveil.models.contract import Backend
from voxveil.schemes.search.contract import Terms
from voxveil.schemes.search.cosine import cosine_terms

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil.models.plda import Plda

# A model's threshold lets in about one impostor in a thousand, so it holds the chance of naming a
# stranger at 1% for this many voices. Each voice beyond them is another chance, to be paid for.
VOICES_AT_THRESHOLD = 10
_PAIR_RATE = 0.001
_CROWD, _CROWD_DOUBT = 0.85, 1.6
# Two people who enrol in one room often reach the threshold, and one person goes far beyond it.
_HOUSEHOLD_DUPLICATE_MARGIN = 1.15
_COSINE_LEAD, _PLDA_LEAD = 0.05, 2 * math.log(10)


@dataclass(frozen=True)
class CosineScoring:
    backend: Backend = field(default_factory=Backend)

    def templates(self, embeddings: Floats) -> Terms:
        units = cosine_terms(embeddings)
        return Terms(self.backend.templates(units.vectors), units.offsets)

    def probe(self, embedding: Floats) -> Terms:
        units = cosine_terms(embedding)
        return Terms(self.backend.probes(units.vectors), units.offsets)

    def blended(self, stored: Floats, embedding: Floats) -> Terms:
        """The template halfway between a stored one, whose mean is lost, and an embedding's."""
        both = cosine_terms(np.vstack([stored, self.templates(embedding).vectors]))
        middle = cosine_terms(both.vectors.sum(axis=0))
        return Terms(self.backend.resized(middle.vectors), middle.offsets)

    def rule(self, threshold: float, voices: int = 1) -> Rule:
        """The rule for a gallery, taking impostors' cosines to be normal after atanh."""
        if voices <= VOICES_AT_THRESHOLD and isinstance(self.backend, CohortBackend):
            others = max(0, voices - 1)  # the mean of few scores is noisy, and so counts for less
            crowd = _CROWD * others / (others + _CROWD_DOUBT)
            return Rule(threshold, _COSINE_LEAD, crowd, _HOUSEHOLD_DUPLICATE_MARGIN)
        if voices <= VOICES_AT_THRESHOLD or not 0 < threshold < 1:
            return Rule(threshold, _COSINE_LEAD)
        quantile = NormalDist().inv_cdf
        growth = quantile(_PAIR_RATE * VOICES_AT_THRESHOLD / voices) / quantile(_PAIR_RATE)
        return Rule(math.tanh(math.atanh(threshold) * growth), _COSINE_LEAD)


@dataclass(frozen=True)
class PldaScoring:
    """A score is twice a log likelihood ratio, so its steps are twice the logarithm of odds."""

    plda: Plda

    def templates(self, embeddings: Floats) -> Terms:
        etas = self._project(embeddings)
        return Terms(etas, self.plda.own_terms(etas))

    def probe(self, embedding: Floats) -> Terms:
        eta = self._project(embedding)
        return Terms(2 * self.plda.cross * eta, self.plda.own_terms(eta))

    def rule(self, threshold: float, voices: int = 1) -> Rule:
        return Rule(threshold + 2 * math.log(max(1, voices / VOICES_AT_THRESHOLD)), _PLDA_LEAD)

    def _project(self, embeddings: Floats) -> Floats:
        return np.asarray(self.plda.project(cosine_terms(embeddings).vectors))


Scoring = CosineScoring | PldaScoring
