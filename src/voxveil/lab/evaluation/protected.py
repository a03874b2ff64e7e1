"""A sample of trials through a scheme's real protocol, beside their plain scores."""

import math
import statistics
import time
from dataclasses import dataclass

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil._util.progress import Progress, no_progress
from voxveil.errors import InvalidInputError
from voxveil.lab.contract import Comparison, Scheme
from voxveil.lab.evaluation import Evaluation
from voxveil.lab.leaks.audit import check_fit
from voxveil.lab.metrics import eer
from voxveil.lab.trials import Trials

# A key is often slower to make than to use, so each enrolment serves several trials.
_TRIALS_AN_ENROLLMENT = 10


@dataclass(frozen=True)
class Protected:
    scheme: str
    model: str
    trials: int
    threshold: float
    decisions_changed: int
    max_score_error: float | None
    """None for a scheme whose scores have a scale of their own."""
    eer: float | None
    plain_eer: float | None
    """On the same sample, which is too small to compare with the EER of all trials."""
    enroll_ms: float
    trial_ms: float
    wire_bytes: int
    extrapolated: bool


def measure_protected(
    scheme: Scheme,
    evaluation: Evaluation,
    *,
    sample: int | None = None,
    threshold: float | None = None,
    progress: Progress = no_progress,
) -> Protected:
    """Times are the medians of both parties' CPU time, without the model's."""
    model, trials = evaluation.model, evaluation.trials
    check_fit(scheme, model)
    chosen = _sample(trials, scheme.trials if sample is None else sample)
    threshold = _threshold(evaluation) if threshold is None else threshold
    results: list[Comparison] = []
    plain, enroll_times, times = [], [], []
    for run in np.split(chosen, np.flatnonzero(np.diff(trials.enroll[chosen])) + 1):
        enrollment = trials.sides[trials.enroll[run[0]]].probes
        template = model.template(enrollment)
        started = time.process_time()
        compare = scheme.enroll(model, enrollment, threshold)
        enroll_times.append(time.process_time() - started)
        for test in trials.test[run]:
            probe = trials.sides[test].probes[0]
            started = time.process_time()
            results.append(result := compare(probe))
            times.append(
                time.process_time() - started if result.seconds is None else result.seconds
            )
            plain.append(model.score(template, probe) if result.plain is None else result.plain)
            progress(f"Running {scheme.name}", len(results), len(chosen))

    scores, reference = (
        np.array([result.score for result in results], float),
        np.array(plain, float),
    )
    if not np.isfinite(scores).all():
        raise InvalidInputError(f"{scheme.name} gave a score that is not a finite number.")
    threshold = threshold if results[0].threshold is None else results[0].threshold
    expected = reference >= threshold
    bar = _matching_threshold(scores, int(expected.sum())) if scheme.own_scale else threshold
    accepted = [r.score >= bar if r.accepted is None else r.accepted for r in results]
    target = trials.is_target[chosen]
    extrapolated = any(result.extrapolated for result in results)
    rankable = target.any() and not target.all() and not extrapolated
    return Protected(
        scheme=scheme.name,
        model=model.card.name,
        trials=len(chosen),
        threshold=threshold,
        decisions_changed=int(np.sum(expected != accepted)),
        max_score_error=None if scheme.own_scale else float(np.abs(scores - reference).max()),
        eer=eer(scores[target], scores[~target]) if rankable else None,
        plain_eer=eer(reference[target], reference[~target]) if rankable else None,
        enroll_ms=1000 * statistics.median(enroll_times),
        trial_ms=1000 * statistics.median(times),
        wire_bytes=int(statistics.median(result.wire_bytes for result in results)),
        extrapolated=extrapolated,
    )


def _sample(trials: Trials, size: int) -> Integers:
    """Trials in order of enrolment, half of them targets as far as the enrolments allow."""
    if size < 1:
        raise InvalidInputError("The sample needs at least one trial.")
    if size >= len(trials):
        return np.argsort(trials.enroll, kind="stable")
    rng = np.random.default_rng(0)
    # No more enrolments than trials can be needed, which spares sorting millions of the rest.
    enrollments = rng.permutation(np.unique(trials.enroll))[:size]
    candidates = np.flatnonzero(np.isin(trials.enroll, enrollments))
    candidates = candidates[np.argsort(trials.enroll[candidates], kind="stable")]
    runs = np.split(candidates, np.flatnonzero(np.diff(trials.enroll[candidates])) + 1)
    first: list[int] = []
    rest: list[int] = []
    for run in (rng.permutation(runs[i]) for i in rng.permutation(len(runs))):
        each = min(_TRIALS_AN_ENROLLMENT, size + 1) // 2
        targets, impostors = run[trials.is_target[run]], run[~trials.is_target[run]]
        first += [*targets[:each], *impostors[:each]]
        rest += [*targets[each:size], *impostors[each:size]]
    chosen = np.array((first + rest)[:size])
    return chosen[np.argsort(trials.enroll[chosen], kind="stable")]


def _threshold(evaluation: Evaluation) -> float:
    """The model's own or, so that there are decisions to compare, one from the target scores."""
    model, trials = evaluation.model, evaluation.trials
    if model.card.threshold is not None:
        return model.card.threshold
    targets = np.flatnonzero(trials.is_target)
    sides = ((trials.enroll[i], trials.test[i]) for i in targets[:: len(targets) // 100 + 1])
    pairs = ((trials.sides[enroll].probes, trials.sides[test].probes[0]) for enroll, test in sides)
    scores = [model.score(model.template(enrollment), probe) for enrollment, probe in pairs]
    lowest = float(np.quantile(scores, 0.1))
    return float(np.clip(lowest, 0.01, 0.99)) if model.card.kind == "embedding" else lowest


def _matching_threshold(scores: Floats, accepted: int) -> float:
    """The threshold that accepts as many trials as the plain one does."""
    return float(np.sort(scores)[-accepted]) if accepted else math.inf
