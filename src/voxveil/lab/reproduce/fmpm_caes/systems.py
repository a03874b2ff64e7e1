"""Searching for, training and testing each system. Every result passes through the checkpoint."""

from dataclasses import dataclass

from voxveil._util.progress import Progress
from voxveil.features.cepstra import CEPSTRA
from voxveil.features.fmpm import FEATURES, columns_of
from voxveil.lab.metrics import eer
from voxveil.lab.reproduce.fmpm_caes.trials import Protocols, Scored
from voxveil.lab.training.fmpm.checkpoint import Checkpoint
from voxveil.lab.training.fmpm.design import ClassifierKind, Design, DnnSettings, GmmSettings
from voxveil.lab.training.fmpm.fitting import Fitter
from voxveil.lab.training.fmpm.search import Found, Search
from voxveil.models.fmpm_classifiers import COLUMNS
from voxveil.models.optimisers import Budget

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
