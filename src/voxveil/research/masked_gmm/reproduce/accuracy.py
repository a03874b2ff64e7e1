"""Figure 1, Table I, the error rates, and what masking and hashing do to them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.lab.metrics import eer, rates, threshold_for_far
from voxveil.models.gmm_ubm import Enrollment, GmmUbm
from voxveil.research.baselines.lsh import KEYS, Hasher, equal_keys, supervector
from voxveil.research.masked_gmm.arithmetic import Ring
from voxveil.research.masked_gmm.protocol import (
    EXACT_FORM,
    PUBLISHED_FORM,
    REPAIRED_FORM,
    Form,
    MaskedScoring,
)
from voxveil.research.masked_gmm.reproduce.trials import Round, plain_scores
from voxveil.research.reproduction.report import Cell, Report
from voxveil.research.reproduction.speakers import evenly

HELD_OUT_FAR = 0.01
PAPER_THRESHOLD = 0.4
_PAPER_TRUE_ACCEPTS = {0.0: 100.0, 0.4: 96.15, 0.5: 89.75, 0.8: 66.42, 2.0: 1.28}
_PAPER_FALSE_ACCEPTS = {0.4: 1.77}
_MASKED_IMPOSTORS = 20
_FORMS = {
    "As published: real masks in float64": PUBLISHED_FORM,
    "Ring at 2²⁰, published corrections": EXACT_FORM,
    "Repaired": REPAIRED_FORM,
    "Ring at 2¹⁶, published corrections": Form(Ring(16), score_only=False),
}

Scored = tuple[Floats, Floats]


@dataclass(frozen=True)
class Split:
    """The same kind of trials, among held-out background speakers and among the test speakers."""

    name: str
    held_out: list[Round]
    test: list[Round]


@dataclass(frozen=True)
class Result:
    system: str
    scores: Scored
    threshold: float

    @classmethod
    def of(cls, model: GmmUbm, enrollment: Enrollment, split: Split) -> "Result":
        _, impostors = plain_scores(model, split.held_out, enrollment)
        return cls(
            f"M={len(model.ubm.weights)}, {enrollment.upper()}",
            plain_scores(model, split.test, enrollment),
            threshold_for_far(impostors, HELD_OUT_FAR),
        )


def report_rates(report: Report, split: Split, results: list[Result]) -> None:
    rows: list[list[Cell]] = [
        ["The paper, on TIMIT", PAPER_THRESHOLD, 96.15, 1.77, None, 156, 17356]
    ]
    for result in results:
        found = rates(*result.scores, result.threshold)
        percentages = 100 * (1 - found.frr), 100 * found.far, 100 * eer(*result.scores)
        rounded = [round(value, 2) for value in (result.threshold, *percentages)]
        rows.append([result.system, *rounded, found.targets, found.impostors])
    report.table(
        f"Error rates: {split.name}",
        ["System", "θ", "True accepts, %", "False accepts, %", "EER, %", "Genuine", "Impostor"],
        rows,
        note=f"θ lets in {HELD_OUT_FAR:.0%} of impostors among background speakers that the UBM "
        "never heard. The built-in model keeps the stricter threshold on its card. The paper's "
        "trials stay within a dialect; ours pair all speakers.",
    )


def report_scores(report: Report, results: list[Result]) -> None:
    """Figure 1 and Table I."""
    with report.figure("figure-1", "Figure 1: genuine and impostor scores", len(results)) as panels:
        for panel, result in zip(panels, results, strict=True):
            edges = np.histogram_bin_edges(np.concatenate(result.scores), 70).tolist()
            for label, scores in zip(("Genuine", "Impostor"), result.scores, strict=True):
                panel.hist(scores, edges, density=True, alpha=0.6, label=label)
            panel.axvline(result.threshold, color="black", label="Held-out θ")
            panel.axvline(PAPER_THRESHOLD, color="black", linestyle=":", label="The paper's θ")
            panel.set(title=result.system, xlabel="Log-likelihood ratio a frame", ylabel="Density")
    names = [result.system for result in results]
    report.table(
        "Figure 1: the overlap",
        ["Score", "Published", *names],
        [
            ["Lowest genuine", 0.2444, *(float(r.scores[0].min()) for r in results)],
            ["Highest impostor", 1.1312, *(float(r.scores[1].max()) for r in results)],
        ],
    )

    def accepted(threshold: float) -> Iterator[float]:
        for result in results:
            yield from (round(100 * float(np.mean(s >= threshold)), 2) for s in result.scores)

    report.table(
        "Table I: accepted at each threshold, %",
        ["θ", *(f"{name}: {kind}" for name in ("Published", *names) for kind in ("true", "false"))],
        (
            [t, ta, _PAPER_FALSE_ACCEPTS.get(t), *accepted(t)]
            for t, ta in _PAPER_TRUE_ACCEPTS.items()
        ),
        note="The paper's false rejections at 0.8 and 2 (43.58% and 91.78%) do not add up to 100% "
        "with its true acceptances.",
    )


def report_masking(report: Report, model: GmmUbm, trials: Round, threshold: float) -> None:
    """Run the protocol on every genuine trial of one round, and on a sample of the others."""
    scorings = [MaskedScoring(model.ubm, form) for form in _FORMS.values()]
    plain, masked = [], []
    for row, clips in enumerate(trials.enrollments):
        template = model.template(trials.probes(row))
        credentials = [scoring.enroll(model.speaker_gmm(template)) for scoring in scorings]
        own = [clip for clip in trials.tests if clip.speaker == clips[0].speaker]
        others = [clip for clip in trials.tests if clip.speaker != clips[0].speaker]
        for clip in own + evenly(others, _MASKED_IMPOSTORS):
            plain.append([model.score(template, clip.probe)])
            masked.append(
                [
                    scoring.score(held.masked_model, scoring.attempt(held, clip.probe))
                    for scoring, held in zip(scorings, credentials, strict=True)
                ]
            )
    errors = np.array(masked) - plain
    changed = [
        ((np.array(masked) >= at) != (np.array(plain) >= at)).sum(axis=0)
        for at in (PAPER_THRESHOLD, threshold)
    ]
    report.table(
        f"What masking changes, in {len(plain):,} trials",
        ["Form", "RMS error", "Worst error", "Decisions changed at 0.4", "At the held-out θ"],
        zip(_FORMS, np.sqrt(np.mean(errors**2, 0)), np.abs(errors).max(0), *changed, strict=True),
        note="The paper reports that masking changes no rate.",
    )


def report_hashing(report: Report, model: GmmUbm, splits: list[Split]) -> None:
    rows: list[list[Cell]] = [["Pathak and Raj, on their data", None, 11.86]]
    for split in splits:
        for signs in (8, 20):
            scores = _hashed_scores(model, split.test, Hasher(model.ubm.means.size, KEYS, signs))
            rows.append([f"Ours: {split.name}", signs, round(100 * eer(*scores), 2)])
    report.table(f"The LSH baseline, with {KEYS} keys", ["System", "Signs a key", "EER, %"], rows)


def _hashed_scores(model: GmmUbm, rounds: list[Round], hasher: Hasher) -> Scored:
    genuine, impostor = list[int](), list[int]()
    for each in rounds:
        offered = [hasher.hashes(supervector(model.ubm, clip.probe)) for clip in each.tests]
        for row, clips in enumerate(each.enrollments):
            stored = hasher.hashes(supervector(model.ubm, np.concatenate(each.probes(row))))
            for clip, hashes in zip(each.tests, offered, strict=True):
                scores = genuine if clip.speaker == clips[0].speaker else impostor
                scores.append(equal_keys(stored, hashes))
    return np.array(genuine, float), np.array(impostor, float)
