"""What a scheme gives away, measured by playing each of its parties in this process."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from voxveil._util.progress import Progress, no_progress
from voxveil.errors import InvalidInputError, ModelError
from voxveil.lab.acquisition import Acquirer, Failure
from voxveil.lab.acquisition.speakers import sample_speakers
from voxveil.lab.calibration import calibrate_probes
from voxveil.lab.contract import TOPICS, Check, Scheme, Topic, Voices
from voxveil.lab.inputs.catalogue import Catalogue
from voxveil.lab.leaks.chosen_probes import chosen_probe_check
from voxveil.lab.metrics import check_threshold
from voxveil.models.contract import SpeakerModel

DEFAULT_SPEAKERS = 40
MAX_SPEAKERS = 500
CLIPS = 4
CAVEAT = (
    "This is evidence, not proof: it shows only that these attacks failed or succeeded on this "
    "speech. The protocols have had no independent audit."
)
_FAR_WITHOUT_THRESHOLD = 0.01


@dataclass(frozen=True)
class Audit:
    scheme: Scheme
    model: str
    threshold: float
    speakers: int
    checks: list[Check]
    failures: list[Failure]

    def verdict(self, topic: Topic) -> str:
        checks = [check for check in self.checks if check.topic == topic]
        if not checks:
            return "not tested"
        return min(map(verdict, checks), key=["leaks", "inconclusive", "no leak found"].index)

    def summary(self) -> dict[str, Any]:
        return {
            "scheme": self.scheme.name,
            "model": self.model,
            "threshold": self.threshold,
            "speakers": self.speakers,
            "checks": [_plain(check) for check in self.checks],
            "failures": [asdict(failure) for failure in self.failures],
            "caveat": CAVEAT,
        }


@dataclass(frozen=True, eq=False)
class Auditor:
    """The speech for audits, which all schemes of one model can share."""

    voices: Voices
    failures: list[Failure]
    progress: Progress = no_progress

    @classmethod
    def prepare(
        cls,
        catalogue: Catalogue,
        acquire: Acquirer,
        *,
        speakers: int = DEFAULT_SPEAKERS,
        threshold: float | None = None,
    ) -> "Auditor":
        if not 3 <= speakers <= MAX_SPEAKERS:
            raise InvalidInputError(f"An audit takes 3 to {MAX_SPEAKERS} speakers.")
        check_threshold(threshold)
        model = acquire.model
        probes, failures = sample_speakers(
            catalogue, acquire, speakers=speakers, clips=CLIPS, at_least=2
        )
        threshold = model.card.threshold if threshold is None else threshold
        if threshold is None:
            threshold = calibrate_probes(model, probes, _FAR_WITHOUT_THRESHOLD).threshold
        voices = Voices(model, threshold, probes, np.random.default_rng(0))
        return cls(voices, failures, acquire.progress)

    def audit(self, scheme: Scheme) -> Audit:
        voices, task = self.voices, f"Auditing {scheme.name}"
        check_fit(scheme, voices.model)
        checks: list[Check] = []
        self.progress(task, 0, len(TOPICS))
        for check in scheme.audit(voices):
            checks.append(check)
            self.progress(task, len({check.topic for check in checks}), len(TOPICS))
        if all(check.topic != "chosen_probes" for check in checks):
            checks.append(chosen_probe_check(voices))
        self.progress(task, len(TOPICS), len(TOPICS))
        if broken := [c.name for c in checks if not np.isfinite([c.measure, c.control]).all()]:
            raise InvalidInputError(f"{scheme.name} gave no finite measure for {broken[0]}.")
        checks.sort(key=lambda check: list(TOPICS).index(check.topic))
        name, speakers = voices.model.card.name, len(voices.by_speaker)
        return Audit(scheme, name, voices.threshold, speakers, checks, self.failures)


def verdict(check: Check) -> str:
    return "leaks" if check.leaks else "no leak found" if check.conclusive else "inconclusive"


def fits(scheme: Scheme, model: SpeakerModel) -> bool:
    return scheme.model_kind in (None, model.card.kind)


def check_fit(scheme: Scheme, model: SpeakerModel) -> None:
    if not fits(scheme, model):
        raise ModelError(
            f"{scheme.name} needs a model of the kind '{scheme.model_kind}', and "
            f"{model.card.name} is of the kind '{model.card.kind}'."
        )


def _plain(check: Check) -> dict[str, Any]:
    numbers: dict[str, float | None] = {
        name: float(getattr(check, name)) for name in ("measure", "control", "limit")
    }
    head = {"name": check.name, "leaks": check.leaks, "conclusive": check.conclusive}
    if check.by_construction:
        numbers["control"] = None
    head["by_construction"] = check.by_construction
    return head | numbers | {"unit": check.unit, "topic": check.topic, "attack": check.attack}
