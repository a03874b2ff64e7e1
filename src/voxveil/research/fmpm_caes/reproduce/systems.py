"""Searching for, training and testing each system. Every result passes through the checkpoint."""

from dataclasses import dataclass

from voxveil._util.progress import Progress
from voxveil.lab.metrics import eer
from voxveil.research.fmpm_caes.classifiers import COLUMNS
from voxveil.research.fmpm_caes.features.cepstra import CEPSTRA
from voxveil.research.fmpm_caes.features.fused import FEATURES, columns_of
from voxveil.research.fmpm_caes.optimisers import Budget
from voxveil.research.fmpm_caes.reproduce.trials import Protocols, Scored
from voxveil.research.fmpm_caes.training.checkpoint import Checkpoint
from voxveil.research.fmpm_caes.training.design import (
    ClassifierKind,
    Design,
    DnnSettings,
    GmmSettings,
)
from voxveil.research.fmpm_caes.training.fitting import Fitter
from voxveil.research.fmpm_caes.training.search import Found, Search

KINDS: tuple[ClassifierKind, ...] = ("gmm", "dnn")
COMPARED = ("mgwo", "eeho", "random")
FUSED = "All four"
FEATURE_SETS = {
    "MFCC without the window": columns_of("MFCC")[:CEPSTRA],
    **{feature: columns_of(feature) for feature in FEATURES},
    FUSED: tuple(range(COLUMNS)),
}
FIXED_WINDOW = 21
FIXED_SETTINGS: dict[ClassifierKind, GmmSettings | DnnSettings] = {
    "gmm": GmmSettings(64, 16),
    "dnn": DnnSettings(1, 192, 0.008, "cross-entropy"),
}


@dataclass(frozen=True)
class Run:
    """One system with one seed. The measures are those of `Scored.measures`."""

    found: Found
    like_the_paper: list[float]
    with_strangers: list[float]


@dataclass(frozen=True)
class Experiment:
    """`calibration` holds background speakers that the search never sees; it sets thresholds."""

    fitter: Fitter
    calibration: Protocols
    test: Protocols
    checkpoint: Checkpoint
    fingerprint: object
    progress: Progress

    def run(self, optimiser: str, kind: ClassifierKind, budget: Budget, seed: int) -> Run:
        search = Search(self.fitter, self.checkpoint, optimiser, budget, seed, self.progress)
        found = search.find(kind, "cross-entropy", may_keep_means=True)

        def measure() -> list[float]:
            system = self.fitter.train(found.design, seed, found.weights)
            measures = []
            for calibration, test in (
                (self.calibration.like_the_paper, self.test.like_the_paper),
                (self.calibration.with_strangers, self.test.with_strangers),
            ):
                threshold = Scored.of(*system, calibration).best_threshold()
                measures += Scored.of(*system, test).measures(threshold)
            return measures

        inputs = (self.fingerprint, found.design, optimiser, budget, seed)
        measures = self.checkpoint.remember(inputs, measure)
        return Run(found, measures[: len(measures) // 2], measures[len(measures) // 2 :])

    def unsearched_eers(self, features: str, kind: ClassifierKind, seed: int) -> list[float]:
        """The EER on both sets of trials, with fixed settings and random starting weights."""
        design = Design(FIXED_WINDOW, FEATURE_SETS[features], FIXED_SETTINGS[kind])

        def measure() -> list[float]:
            system = self.fitter.train(design, seed)
            protocols = (self.test.like_the_paper, self.test.with_strangers)
            scored = (Scored.of(*system, trial_sets) for trial_sets in protocols)
            return [eer(each.targets, each.impostors) for each in scored]

        return self.checkpoint.remember((self.fingerprint, design, seed), measure)
