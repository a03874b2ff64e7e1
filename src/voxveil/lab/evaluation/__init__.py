"""How accurate a model is on the user's speech."""

from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from voxveil._util.arrays import Floats
from voxveil.device.gallery.decision import Rule
from voxveil.device.gallery.scoring import CosineScoring
from voxveil.errors import InvalidInputError
from voxveil.lab.acquisition import Acquired, Acquirer, Failure
from voxveil.lab.acquisition.speakers import acquire_speakers, too_little
from voxveil.lab.evaluation.accuracy import Accuracy, measure_accuracy
from voxveil.lab.evaluation.cohort import AsNorm, acquire_cohort
from voxveil.lab.evaluation.groups import Group, count_unusable, group_cautions, measure_groups
from voxveil.lab.evaluation.identification import Identification, measure_identification
from voxveil.lab.evaluation.listed import resolve
from voxveil.lab.evaluation.pairing import check_sessions, pair_up, same_session
from voxveil.lab.inputs.catalogue import Catalogue
from voxveil.lab.inputs.groups import read_groups
from voxveil.lab.inputs.trial_list import read_trial_list
from voxveil.lab.metrics import DEFAULT_PRIOR, check_rate, check_threshold
from voxveil.lab.scoring import InnerProducts, Scorer, scorer_for
from voxveil.lab.trials import MAX_TRIALS, Trials
from voxveil.models.contract import SpeakerModel


@dataclass(frozen=True)
class Settings:
    trials: Path | None = None
    enroll_clips: int = 1
    cross_session: bool = False
    max_trials: int | None = None
    """The most trials to make from a folder. Unset, it follows from the kind of model."""
    threshold: float | None = None
    prior: float = DEFAULT_PRIOR
    cohort: Path | None = None
    cohort_top: int = 300
    groups: Path | None = None
    group_by: str | None = None
    intervals: bool = True

    def __post_init__(self) -> None:
        check_rate(self.prior, "The prior")
        check_threshold(self.threshold)
        if self.enroll_clips < 1 or not 2 <= (self.max_trials or 2) <= MAX_TRIALS:
            raise InvalidInputError(f"Ask for 1 or more clips and 2 to {MAX_TRIALS:,} trials.")
        if self.cohort_top < 2:
            raise InvalidInputError("AS-norm needs the nearest two or more of its cohort.")
        if self.trials and self.enroll_clips > 1:
            raise InvalidInputError("A trial list sets the enrolments. Leave out --enroll-clips.")
        if self.group_by and not self.groups:
            raise InvalidInputError("--group-by names a column of the table given by --groups.")


@dataclass(frozen=True, eq=False)
class Evaluation:
    model: SpeakerModel
    accuracy: Accuracy
    identification: Identification | None
    groups: dict[str, Group]
    recordings: int
    failures: list[Failure]
    skipped_trials: int
    notes: list[str]
    trials: Trials = field(repr=False)
    scores: Floats = field(repr=False)

    def summary(self) -> dict[str, Any]:
        """The figures as plain data."""
        return {
            "model": self.model.card.name,
            **asdict(self.accuracy),
            "identification": asdict(self.identification) if self.identification else None,
            "groups": {name: group.summary() for name, group in self.groups.items()},
            "recordings": self.recordings,
            "failure_to_acquire": len(self.failures) / self.recordings,
            "failures": [asdict(failure) for failure in self.failures],
            "skipped_trials": self.skipped_trials,
            "notes": self.notes,
        }


def evaluate(
    catalogue: Catalogue, acquire: Acquirer, settings: Settings | None = None
) -> Evaluation:
    settings, model = settings or Settings(), acquire.model
    labels = read_groups(settings.groups, settings.group_by) if settings.groups else None
    cohort = acquire_cohort(settings.cohort, acquire) if settings.cohort else None
    limit = settings.max_trials or trial_budget(model)
    notes: list[str] = []
    trials, acquired, skipped = _trials(catalogue, acquire, settings, limit, notes)

    plain = scorer_for(model, trials.sides, acquire.progress)
    scorer: Scorer = plain
    threshold = model.card.threshold if settings.threshold is None else settings.threshold
    if cohort is not None and isinstance(plain, InnerProducts):
        scorer, threshold = AsNorm(plain, cohort, settings.cohort_top), settings.threshold
        notes += cohort.cautions(trials)
    if threshold is None:
        notes.append("These scores have no measured threshold. Give one with --threshold.")

    scores = scorer.pairs(trials.enroll, trials.test)
    accuracy = measure_accuracy(
        trials, scores, threshold=threshold, prior=settings.prior, resample=settings.intervals
    )
    identification = measure_identification(
        trials,
        scorer,
        rule=None if threshold is None else partial(_rule, scorer, threshold),
        cross_session=settings.cross_session,
        limit=limit,
        resample=settings.intervals,
    )
    groups = {}
    if labels:
        unusable = count_unusable(acquired.failures, catalogue, labels)
        groups = measure_groups(trials, scores, labels, unusable, accuracy)
        notes += group_cautions(groups, labels, trials)
    recordings = len(acquired.probes) + len(acquired.failures)
    notes = accuracy.cautions() + notes
    return Evaluation(
        model, accuracy, identification, groups, recordings, acquired.failures, skipped, notes,
        trials, scores,
    )  # fmt: skip


def _rule(scorer: Scorer, threshold: float, voices: int) -> Rule:
    """No gallery uses AS-norm or a model that scores frames, so they have the bare threshold."""
    if isinstance(scorer, InnerProducts):
        return CosineScoring(scorer.backend).rule(threshold, voices)
    return Rule(threshold, 0)


def trial_budget(model: SpeakerModel) -> int:
    """A cosine takes a fraction of a microsecond, and a score over frames about a millisecond."""
    return 10_000_000 if model.card.kind == "embedding" else 20_000


def _trials(
    catalogue: Catalogue, acquire: Acquirer, settings: Settings, limit: int, notes: list[str]
) -> tuple[Trials, Acquired, int]:
    skipped, cross_session = 0, settings.cross_session
    if settings.trials:
        listing = read_trial_list(settings.trials)
        trials, acquired = resolve(listing, catalogue, acquire, cross_session=cross_session)
        skipped = len(listing.is_target) - len(trials)
    else:
        if len(speakers := {r.speaker for r in catalogue.recordings if r.speaker}) == 1:
            raise InvalidInputError(
                f"{catalogue.path} has one speaker, {speakers.pop()}, and impostor trials need "
                "two. Name the folder whose subfolders are the speakers."
            )
        if cross_session and speakers:
            check_sessions(catalogue.recordings)
        usable, acquired = acquire_speakers(catalogue, acquire, catalogue.recordings)
        clips = settings.enroll_clips
        trials, sampled = pair_up(
            usable, acquired.probes, clips=clips, cross_session=cross_session, limit=limit
        )
        if sampled:
            notes.append("The trials are a seeded sample of all pairs. --max-trials sets its size.")
    if cross_session:
        trials = trials.only(~same_session(trials, required=True))
    elif not settings.trials and (easy := int(same_session(trials, required=False).sum())):
        notes.append(
            f"{easy:,} target trials compare recordings from one session, which flatters a model. "
            "--cross-session leaves them out."
        )
    if not trials.is_target.any():
        need = f"{settings.enroll_clips + 1} recordings{' from two sessions' * cross_session}"
        hint = "" if settings.trials else f" Some speaker needs {need}."
        raise too_little(f"There are no target trials.{hint}", acquired.failures)
    if trials.is_target.all():
        raise too_little("There are no impostor trials: they need two speakers.", acquired.failures)
    notes += trials.cautions()
    return trials, acquired, skipped
