"""Models and schemes measured side by side on one body of speech."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from voxveil._util.extras import needs_extra
from voxveil._util.progress import Progress, no_progress
from voxveil.cards import DEFAULT_MODEL, HUB_CARDS, ModelCard
from voxveil.errors import ModelError, VoxveilError
from voxveil.lab.acquisition import Acquirer
from voxveil.lab.contract import Scheme
from voxveil.lab.evaluation import Evaluation, Settings, evaluate
from voxveil.lab.evaluation.protected import Protected, measure_protected
from voxveil.lab.inputs.catalogue import Catalogue
from voxveil.lab.leaks.audit import Audit, Auditor, check_fit, fits
from voxveil.lab.registry import lab_scheme, scheme_locations
from voxveil.lab.scoring import ReadyEmbeddings, unknown_card
from voxveil.models.contract import SpeakerModel

if TYPE_CHECKING:
    from voxveil.lab.conditions import Measured

ALL_SCHEMES = "all"


@dataclass(eq=False)
class StudyInputs:
    """Loads each model once, and so embeds each file once for it."""

    catalogue: Catalogue
    models: Sequence[str] = ()
    """The models that the user named. Without any, each scheme takes its own default."""
    model_folder: Path | None = None
    cache: Path | None = None
    workers: int | None = None
    progress: Progress = no_progress
    calibrated: Callable[[ModelCard], float | None] = lambda card: None
    """The threshold that the user has set for a model, if any."""
    _loaded: dict[str | None, Acquirer] = field(default_factory=dict, init=False)

    def acquirer(self, name: str | None = None) -> Acquirer:
        if name is None and not self.catalogue.ready:
            name = DEFAULT_MODEL
        if name not in self._loaded:
            model = self._model(name)
            self._loaded[name] = Acquirer(model, self.cache, self.workers, self.progress)
        return self._loaded[name]

    def acquirer_for(self, scheme: Scheme, *, strict: bool = True) -> Acquirer:
        """The first named model that fits. Unless `strict`, the default may stand in."""
        named = [self.acquirer(name) for name in self.models]
        if self.catalogue.ready and not named:
            named = [self.acquirer()]
        for acquire in named:
            if fits(scheme, acquire.model):
                return acquire
        if named and (strict or self.catalogue.ready):
            check_fit(scheme, named[0].model)
        if scheme.default_model is None:
            raise ModelError(
                f"{scheme.name} needs a model of the kind '{scheme.model_kind}', and none is built "
                "in. Make one with 'voxveil train' and name it with --model."
            )
        return self.acquirer(scheme.default_model)

    def threshold(self, card: ModelCard, given: float | None, notes: list[str]) -> float | None:
        """The one given, or else the one that logins and galleries would use."""
        if given is not None:
            return given
        try:
            calibrated = self.calibrated(card)
        except VoxveilError as error:
            notes.append(f"Any calibration of {card.name} could not be read. {error}")
            return card.threshold
        if calibrated not in (None, card.threshold):
            notes.append(f"The threshold of {card.name} is your calibrated one, {calibrated:g}.")
        return card.threshold if calibrated is None else calibrated

    def _model(self, name: str | None) -> SpeakerModel:
        if name is None:
            return ReadyEmbeddings(
                unknown_card(np.asarray(self.catalogue.recordings[0].content).size)
            )
        if self.catalogue.ready and name in HUB_CARDS:
            return ReadyEmbeddings(HUB_CARDS[name])
        from voxveil.models.loading import load_model

        return load_model(name, folder=self.model_folder, threads=1, progress=self.progress)


@dataclass(frozen=True, eq=False)
class SchemeResult:
    scheme: Scheme
    evaluation: Evaluation
    protected: Protected
    audit: Audit | None


@dataclass(frozen=True, eq=False)
class Study:
    source: str
    evaluations: list[Evaluation]
    schemes: list[SchemeResult]
    notes: list[str]
    settings: Settings
    conditions: list["Measured"] = field(default_factory=list)

    def summary(self) -> dict[str, Any]:
        """The first model and scheme at the top, and all of them in lists if there are more."""
        result = self.evaluations[0].summary()
        result["notes"] = result["notes"] + self.notes
        schemes = [
            asdict(each.protected)
            | ({"checks": each.audit.summary()["checks"]} if each.audit else {})
            for each in self.schemes
        ]
        if schemes:
            result["protected"] = schemes[0]
        if len(schemes) > 1:
            result["schemes"] = schemes
        if self.conditions:
            result["conditions"] = [asdict(each) for each in self.conditions]
        if len(self.evaluations) > 1:
            result["models"] = [evaluation.summary() for evaluation in self.evaluations]
        return result


def run_study(
    inputs: StudyInputs,
    settings: Settings,
    scheme_names: Sequence[str] = (),
    *,
    sample: int | None = None,
    audit: bool = False,
    conditions: bool = False,
) -> Study:
    notes: list[str] = []
    plan = _plan(inputs, scheme_names, notes)
    named = [inputs.acquirer(name) for name in inputs.models]
    used = dict.fromkeys([*(acquire for _, acquire in plan), *named]) or [inputs.acquirer()]
    if len(used) > 1 and settings.threshold is not None:
        raise ModelError("A threshold fits one model, and this run has several.")
    evaluations, thresholds = {}, {}
    for acquire in used:
        # With AS-norm the user's threshold is on another scale than the schemes' scores.
        given = None if settings.cohort else settings.threshold
        thresholds[acquire] = inputs.threshold(acquire.model.card, given, notes)
        own = settings if settings.cohort else replace(settings, threshold=thresholds[acquire])
        evaluations[acquire] = evaluate(inputs.catalogue, acquire, own)
    auditors: dict[Acquirer, Auditor] = {}
    results = []
    for scheme, acquire in plan:
        evaluation, threshold, findings = evaluations[acquire], thresholds[acquire], None
        try:
            # Idle threads of NumPy's would be counted in the scheme's CPU time.
            with threadpool_limits(1, "blas"):
                protected = measure_protected(
                    scheme, evaluation, sample=sample, threshold=threshold, progress=inputs.progress
                )
        except VoxveilError as error:
            if ALL_SCHEMES not in scheme_names:
                raise
            notes.append(f"{scheme.name} was left out. {error}")
            continue
        if audit:
            try:
                if acquire not in auditors:
                    auditors[acquire] = Auditor.prepare(
                        inputs.catalogue, acquire, threshold=threshold
                    )
                findings = auditors[acquire].audit(scheme)
            except VoxveilError as error:
                notes.append(f"{scheme.name} was not audited. {error}")
        results.append(SchemeResult(scheme, evaluation, protected, findings))
    first = next(iter(used))
    measured = _conditions(inputs, first, thresholds[first], settings) if conditions else []
    title = inputs.catalogue.title
    return Study(title, list(evaluations.values()), results, notes, settings, measured)


def _conditions(
    inputs: StudyInputs, acquire: Acquirer, threshold: float | None, settings: Settings
) -> list["Measured"]:
    with needs_extra("lab"):
        from voxveil.lab.conditions import choose_people, measure_conditions, usual_conditions

    usable = acquire(inputs.catalogue.recordings).probes
    recordings = [each for each in inputs.catalogue.recordings if each.name in usable]
    people = choose_people(recordings, cross_session=settings.cross_session)
    return measure_conditions(people, acquire, threshold, usual_conditions())


def _plan(
    inputs: StudyInputs, names: Sequence[str], notes: list[str]
) -> list[tuple[Scheme, Acquirer]]:
    """Each scheme with its model, settled before any long work begins."""
    if ALL_SCHEMES not in names:
        schemes = [lab_scheme(name) for name in dict.fromkeys(names)]
        return [(s, inputs.acquirer_for(s, strict=len(schemes) == 1)) for s in schemes]
    plan = []
    for name in scheme_locations():
        try:
            plan.append((scheme := lab_scheme(name), inputs.acquirer_for(scheme, strict=False)))
        except VoxveilError as error:
            notes.append(f"{name} was left out. {error}")
    return plan
