"""The accuracy tables and figures, and what they show in plain words."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.research.fmpm_caes.reproduce.systems import (
    COMPARED,
    FEATURE_SETS,
    FIXED_SETTINGS,
    FIXED_WINDOW,
    FUSED,
    KINDS,
    Run,
)
from voxveil.research.fmpm_caes.reproduce.trials import Protocols
from voxveil.research.fmpm_caes.training.design import ClassifierKind
from voxveil.research.fmpm_caes.training.recordings import TrialSet
from voxveil.research.reproduction.report import Cell, Report

System = tuple[str, ClassifierKind]
Runs = Mapping[System, Sequence[Run]]
Unsearched = Mapping[System, Sequence[Sequence[float]]]

# The paper's Table 1: precision, recall, F and accuracy.
PUBLISHED: dict[System, tuple[float, ...]] = {
    ("mgwo", "gmm"): (0.8724, 0.9238, 0.8981, 0.975),
    ("eeho", "gmm"): (0.8832, 0.9314, 0.9073, 0.981),
    ("mgwo", "dnn"): (0.8905, 0.9422, 0.9164, 0.986),
    ("eeho", "dnn"): (0.9018, 0.9576, 0.9297, 0.993),
}
MEASURES = ("Precision", "Recall", "F", "Accuracy")
_EER = len(MEASURES)
_HEADER = ["System", *(f"{measure}, %" for measure in (*MEASURES, "EER"))]


def add_accuracy(report: Report, runs: Runs, test: Protocols) -> None:
    ours = {system: _percent([run.like_the_paper for run in runs[system]]) for system in runs}
    report.table(
        "On a split like the paper's",
        [*_HEADER, "Lowest accuracy of a seed, %", "Published precision, recall, F, accuracy, %"],
        [
            [_name(system), *_means(seeds)[: _EER + 1], min(seeds[:, 3]), _published(system)]
            for system, seeds in ours.items()
        ],
        note=f"{_counts(test.like_the_paper)} Tests share their sessions with the enrolments, and "
        "there are no strangers. Figures are means over the seeds. Thresholds come from background "
        "speakers. Our F is the harmonic mean; the paper's is the arithmetic one.",
    )
    harder = {system: _percent([run.with_strangers for run in runs[system]]) for system in runs}
    report.table(
        "Across sessions, with strangers",
        [*_HEADER, "Strangers taken for somebody, %", "EER of each seed, %"],
        [
            [_name(system), *_means(seeds), _listed(seeds[:, _EER])]
            for system, seeds in harder.items()
        ],
        note=_counts(test.with_strangers),
    )
    with report.figure("measures", "The paper's Figures 3 to 6, beside ours", columns=4) as panels:
        positions = np.arange(len(PUBLISHED))
        for index, (panel, measure) in enumerate(zip(panels, MEASURES, strict=True)):
            series = {
                "Published": [100 * figures[index] for figures in PUBLISHED.values()],
                "Ours, like the paper": [ours[each][:, index].mean() for each in PUBLISHED],
                "Ours, across sessions": [harder[each][:, index].mean() for each in PUBLISHED],
            }
            for (label, values), marker in zip(series.items(), "so^", strict=True):
                panel.plot(positions, values, marker, markersize=9, label=None if index else label)
            panel.set(title=f"{measure}, %", xlim=(-0.5, len(positions) - 0.5))
            panel.set_xticks(positions, [_name(system) for system in PUBLISHED])


def add_searches(report: Report, runs: Runs) -> None:
    report.table(
        "What the searches chose",
        ["System", "Run", "Validation cost", "Design"],
        [
            [_name(system), number, run.found.curve[-1], str(run.found.design)]
            for system, seeds in runs.items()
            for number, run in enumerate(seeds, 1)
        ],
        note="The cost is the EER on validation speakers plus 0.01 × the share of columns kept.",
    )
    note = "Lines are means over the seeds, and bands their range."
    with report.figure("convergence", "Best cost so far", columns=3, note=note) as panels:
        for optimiser in COMPARED:
            curves = [[run.found.curve for run in runs[optimiser, kind]] for kind in KINDS]
            curves.append([run.found.weights_curve for run in runs[optimiser, "dnn"]])
            for panel, seeds in zip(panels, map(np.array, curves), strict=True):
                panel.plot(seeds.mean(axis=0), label=_title(optimiser))
                panel.fill_between(range(seeds.shape[1]), seeds.min(0), seeds.max(0), alpha=0.15)
        titles = ("GMM design", "DNN design", "DNN starting weights (batch error)")
        for panel, title in zip(panels, titles, strict=True):
            panel.set(title=title, xlabel="Generation")
            panel.locator_params(axis="x", integer=True)


def add_features(report: Report, unsearched: Unsearched) -> None:
    protocols = ("like the paper", "across sessions")
    report.table(
        "Each feature alone, with no search",
        ["Features", *(f"{k.upper()} EER {each}, %" for k, each in product(KINDS, protocols))],
        [
            [
                features,
                *(eer for kind in KINDS for eer in _means(_percent(unsearched[features, kind]))),
            ]
            for features in FEATURE_SETS
        ],
        note=f"The window is {FIXED_WINDOW}, and means are taken off. "
        f"GMM: {FIXED_SETTINGS['gmm']}. DNN: {FIXED_SETTINGS['dnn']}.",
    )


def add_verdicts(report: Report, runs: Runs, unsearched: Unsearched) -> None:
    rows = []
    for kind, optimiser in product(KINDS, COMPARED[:-1]):
        question = f"Does {_title(optimiser)} beat random search for the {kind.upper()}?"
        pair = runs[optimiser, kind], runs["random", kind]
        costs = ([run.found.curve[-1] for run in seeds] for seeds in pair)
        rows.append([question, "validation cost", *verdict(*costs)])
        eers = ([run.with_strangers[_EER] for run in seeds] for seeds in pair)
        rows.append([question, "test EER across sessions", *verdict(*eers)])
    for kind in KINDS:
        question = f"Does fusion beat MFCC alone for the {kind.upper()}?"
        eers = ([seed[-1] for seed in unsearched[features, kind]] for features in (FUSED, "MFCC"))
        rows.append([question, "test EER across sessions", *verdict(*eers)])
    report.table(
        "Verdicts",
        ["Question", "Judged by", "Answer", "It, %", "The other, %", "Seeds won"],
        rows,
        note="Yes means better with every seed, and no means no better on average. Three wins in "
        "three happen by chance one time in eight, and all seeds share the same test speakers.",
    )


def verdict(errors: Sequence[float], rivals: Sequence[float]) -> list[Cell]:
    """Whether the first errors are the lower, the two means in percent, and the seeds won."""
    wins = sum(error < rival for error, rival in zip(errors, rivals, strict=True))
    if len(errors) < 2:
        answer = "Too few seeds to say"
    elif wins == len(errors):
        answer = "Yes"
    else:
        answer = "Not reliably" if sum(errors) < sum(rivals) else "No"
    return [answer, *_means(_percent([errors, rivals]).T), f"{wins} of {len(errors)}"]


def _percent(rows: Sequence[Sequence[float]]) -> Floats:
    return np.asarray(np.multiply(100, rows))


def _means(seeds: Floats) -> list[float]:
    return [round(float(mean), 2) for mean in seeds.mean(axis=0)]


def _listed(values: Floats) -> str:
    return ", ".join(f"{value:.1f}" for value in values)


def _published(system: System) -> str | None:
    return _listed(100 * np.array(PUBLISHED[system])) if system in PUBLISHED else None


def _title(optimiser: str) -> str:
    return "Random" if optimiser == "random" else optimiser.upper()


def _name(system: System) -> str:
    return f"{_title(system[0])}, {system[1].upper()}"


def _counts(trial_sets: Sequence[TrialSet]) -> str:
    folds = [
        f"{len(each.enrollments)} speakers enrolled from {sum(map(len, each.enrollments))} "
        f"recordings, with {len(each.tests)} tests ({each.owners.count(-1)} by strangers)"
        for each in trial_sets
    ]
    return f"Two folds are pooled: {'; and '.join(folds)}. Each test meets each enrolled speaker."
