"""FMPM features with elephant herding and chaotic AES (Sreedharan and Eswaran, 2021), redone."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

from voxveil._util.progress import Progress
from voxveil.lab.corpus import speaker_folder
from voxveil.research.fmpm_caes.optimisers import Budget
from voxveil.research.fmpm_caes.reproduce import tables
from voxveil.research.fmpm_caes.reproduce.ciphers import add_cipher
from voxveil.research.fmpm_caes.reproduce.systems import (
    COMPARED,
    FEATURE_SETS,
    FIXED_SETTINGS,
    FIXED_WINDOW,
    FUSED,
    KINDS,
    Experiment,
)
from voxveil.research.fmpm_caes.reproduce.trials import Protocols
from voxveil.research.fmpm_caes.training.checkpoint import resuming
from voxveil.research.fmpm_caes.training.design import Design
from voxveil.research.fmpm_caes.training.fitting import Fitter
from voxveil.research.fmpm_caes.training.recordings import Recordings
from voxveil.research.fmpm_caes.training.split import Limits, SpeakerSplit
from voxveil.research.reproduction.report import Report


@dataclass(frozen=True)
class Plan:
    budget: Budget
    seeds: int
    limits: Limits
    test_speakers: int


FULL = Plan(Budget(generations=20, population=30), 3, Limits(), test_speakers=40)
QUICK = Plan(Budget(generations=3, population=6), 1, Limits(8, 8, 30), test_speakers=8)


def reproduce(
    background: Path,
    audio: Path,
    report: Report,
    *,
    seed: int,
    quick: bool,
    progress: Progress,
) -> None:
    """Search on `background` and test on `audio`, going on from the checkpoint in the report."""
    plan = QUICK if quick else FULL
    seeds = range(seed, seed + plan.seeds)
    training = Recordings(speaker_folder(background), progress)
    testing = Recordings(speaker_folder(audio), progress)
    with resuming(report.folder / "checkpoint.json") as checkpoint:
        test = Protocols.of(testing, testing.testable()[: plan.test_speakers])
        split = SpeakerSplit.of(training, plan.limits)
        fitter, calibration = Fitter(split), Protocols.of(training, split.held_out)
        fingerprint = (split.fingerprint, training.fingerprint(), testing.fingerprint())
        experiment = Experiment(fitter, calibration, test, checkpoint, fingerprint, progress)
        runs = {
            (optimiser, kind): [
                experiment.run(optimiser, kind, plan.budget, each) for each in seeds
            ]
            for kind, optimiser in product(KINDS, COMPARED)
        }
        unsearched = {}
        for done, (features, kind) in enumerate(product(FEATURE_SETS, KINDS), 1):
            eers = [experiment.unsearched_eers(features, kind, each) for each in seeds]
            unsearched[features, kind] = eers
            progress("Testing each feature alone", done, len(FEATURE_SETS) * len(KINDS))
    _add_preface(report, plan, training, testing)
    tables.add_accuracy(report, runs, test)
    tables.add_verdicts(report, runs, unsearched)
    tables.add_features(report, unsearched)
    tables.add_searches(report, runs)
    everything = Design(FIXED_WINDOW, FEATURE_SETS[FUSED], FIXED_SETTINGS["dnn"])
    selection, _ = fitter.train(everything, seed)
    add_cipher(report, selection.frames(test.like_the_paper[0].tests[0]), seed)


def _add_preface(report: Report, plan: Plan, training: Recordings, testing: Recordings) -> None:
    names = testing.testable()[: plan.test_speakers]
    report.table(
        "ONLY A TRIAL RUN: too small to compare anything" if plan is QUICK else "The run",
        [
            "Generations",
            "Population",
            "Seeds",
            "Test speakers",
            "With several sessions",
            "Unusable files",
        ],
        [
            [
                plan.budget.generations,
                plan.budget.population,
                plan.seeds,
                len(names),
                sum(map(testing.several_sessions, names)),
                len(training.unusable) + len(testing.unusable),
            ]
        ],
        note="A speaker with one session, or whose file names show none, is tested within it.",
    )
    for path, reason in (training.unusable | testing.unusable).items():
        report.text(f"Left out: `{path.name}`. {reason}")
