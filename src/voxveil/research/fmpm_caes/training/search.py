"""The two searches: for a design, and for a network's starting weights."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from voxveil._util.arrays import Floats
from voxveil._util.progress import Progress
from voxveil.research.fmpm_caes.classifiers import COLUMNS
from voxveil.research.fmpm_caes.dnn import Loss, Network, balanced_rows, parameter_count
from voxveil.research.fmpm_caes.optimisers import OPTIMISERS, Budget, Minimum, minimise
from voxveil.research.fmpm_caes.training.checkpoint import Checkpoint
from voxveil.research.fmpm_caes.training.design import (
    DIMENSION,
    ClassifierKind,
    Design,
    DnnSettings,
    GmmSettings,
)
from voxveil.research.fmpm_caes.training.fitting import Fitter

COLUMN_PENALTY = 0.01
_FIXED_BATCH = 256


@dataclass(frozen=True, eq=False)
class Found:
    """The winner and the convergence curves. A mixture has no starting weights."""

    design: Design
    curve: list[float]
    weights: Floats | None
    weights_curve: list[float]


@dataclass(frozen=True)
class Search:
    fitter: Fitter
    checkpoint: Checkpoint
    optimiser: str
    budget: Budget
    seed: int
    progress: Progress

    def find(self, kind: ClassifierKind, loss: Loss, *, may_keep_means: bool = False) -> Found:
        """The best design and then, for a network, its best starting weights on the same budget.

        Kept means reward knowing the microphone, which no model for logins may rely on.
        """

        def cost(position: Floats) -> float:
            design = Design.at(position, kind, loss)
            rate = self._remember(lambda: self.fitter.validation_eer(design, self.seed), design)
            return rate + COLUMN_PENALTY * len(design.columns) / COLUMNS

        best = self._minimise(cost, DIMENSION + may_keep_means, f"a {kind.upper()}")
        design = Design.at(best.position, kind, loss)
        if isinstance(design.settings, GmmSettings):
            return Found(design, best.curve, None, [])
        weights = self._best_weights(design, design.settings)
        return Found(design, best.curve, weights.position, weights.curve)

    def _best_weights(self, design: Design, settings: DnnSettings) -> Minimum:
        """The starting weights with the lowest error on one batch of validation frames."""
        speakers = self.fitter.sample(design).enrollments
        rows, labels = balanced_rows(speakers, (_FIXED_BATCH,), self.seed)
        batch = np.concatenate(speakers)[rows].take(design.columns, axis=1)
        sizes = self.fitter.network_sizes(design, settings)

        def cost(position: Floats) -> float:
            def error() -> float:
                return Network.from_position(sizes, position).error(batch, labels, settings.loss)

            return self._remember(error, design, zlib.crc32(position.data), position[:4].tolist())

        return self._minimise(cost, parameter_count(sizes), "starting weights")

    def _minimise(self, cost: Callable[[Floats], float], dimension: int, what: str) -> Minimum:
        task = f"Searching with {self.optimiser} for {what}, seed {self.seed}"
        moves = OPTIMISERS[self.optimiser]
        return minimise(
            cost, dimension, moves, self.budget, self.seed, progress=self.progress, task=task
        )

    def _remember(self, measure: Callable[[], float], design: Design, *more: object) -> float:
        inputs = (self.fitter.split.fingerprint, design, self.seed, *more)
        return self.checkpoint.remember(inputs, lambda: [measure()])[0]
