"""What a scheme provides in order to appear in `evaluate` and `audit`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from voxveil.cards import DEFAULT_MODEL, ModelKind

if TYPE_CHECKING:
    import numpy as np

    from voxveil._util.arrays import Floats
    from voxveil.models.contract import SpeakerModel

Topic = Literal[
    "server_recovery",
    "database_recovery",
    "device_recovery",
    "linking",
    "modified_client",
    "replay",
    "chosen_probes",
]
TOPICS: dict[Topic, str] = {
    "server_recovery": "Can the server work out the voice?",
    "database_recovery": "Does a stolen database give the voice away?",
    "device_recovery": "Does a stolen device give the voice away?",
    "linking": "Can two enrolments be told to be the same person?",
    "modified_client": "Can altered software get in without the voice?",
    "replay": "Do recorded messages work a second time?",
    "chosen_probes": "Do blends of other people's voices get in?",
}


@dataclass(frozen=True)
class Comparison:
    """One trial through the real protocol."""

    score: float
    wire_bytes: int
    accepted: bool | None = None
    """The scheme's own verdict. Unset, it is whether the score reaches the threshold."""
    seconds: float | None = None
    """The CPU time of both parties. Unset, it is that of the whole call."""
    extrapolated: bool = False
    """Whether time and bytes were scaled up from a part of the probe."""
    plain: float | None = None
    """The unprotected score to compare with, where that is not the model's for the whole probe."""
    threshold: float | None = None
    """The threshold for `plain` and `score`, where they are not on the model's scale."""


Matcher = Callable[["Floats"], Comparison]


@dataclass(frozen=True)
class Check:
    """One attack, and the same attack on a control that is known to give way.

    A higher measure is worse. A control that stays within the limit shows that the attack was too
    weak on this speech, so that "no leak" would mean nothing.
    """

    topic: Topic
    attack: str
    """A sentence for a reader who is no cryptographer: who tries what, knowing what."""
    measure: float
    control: float
    limit: float
    unit: str
    variant: str = ""
    """Tells apart several checks of one topic, such as `level_2`."""
    by_construction: bool = False
    """The scheme has no defence for a control to go without, so `control` repeats `measure`."""

    @property
    def name(self) -> str:
        return f"{self.topic}_{self.variant}" if self.variant else self.topic

    @property
    def leaks(self) -> bool:
        return bool(self.measure > self.limit)

    @property
    def conclusive(self) -> bool:
        return self.leaks or bool(self.control > self.limit)

    def without_control(self) -> Check:
        """For a check whose control would only be a second run of the same scheme."""
        return replace(self, control=self.measure, by_construction=True)


@dataclass(frozen=True, eq=False)
class Voices:
    """The speech that an audit may use: three or more speakers, two or more probes of each."""

    model: SpeakerModel
    threshold: float
    by_speaker: dict[str, list[Floats]]
    rng: np.random.Generator
    """Seeded, for the attacker's choices. Keys still come from the operating system."""

    @property
    def probes(self) -> list[Floats]:
        return [probe for probes in self.by_speaker.values() for probe in probes]

    @property
    def speakers(self) -> list[str]:
        """Who spoke each of `probes`."""
        return [speaker for speaker, probes in self.by_speaker.items() for _ in probes]

    @property
    def accounts(self) -> list[tuple[list[Floats], Floats]]:
        """For each speaker, the probes to enrol with and another to log in with."""
        return [(probes[:-1], probes[-1]) for probes in self.by_speaker.values()]


@dataclass(frozen=True)
class Scheme:
    name: str
    summary: str
    enroll: Callable[[SpeakerModel, Sequence[Floats], float], Matcher]
    """Enrols probes under fresh keys, for a threshold. The result compares one probe with them."""
    audit: Callable[[Voices], Iterable[Check]]
    model_kind: ModelKind | None = "embedding"
    """None if any kind will do."""
    default_model: str | None = DEFAULT_MODEL
    """None if no fitting model comes with Voxveil."""
    trials: int = 200
    """How many trials `evaluate` sends through the scheme unless told otherwise."""
    own_scale: bool = False
    """Whether scores only rank like the plain ones, so that their difference means nothing."""
