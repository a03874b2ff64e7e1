"""What enrolling, adding to a gallery and verifying return."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from voxveil.schemes.contract import LoginScheme

Outcome = Literal["accepted", "rejected", "unusable_audio", "locked", "not_enrolled"]


@dataclass(frozen=True)
class Verdict:
    """True only when accepted. It never holds a score.

    `reason` is a short stable word, and `message` is a sentence for the person.
    """

    outcome: Outcome
    reason: str | None = None
    message: str = ""
    token: str | None = field(default=None, repr=False)
    retry_after: int | None = None
    caveat: str | None = None  # what a research scheme or a weak model does not protect
    reenroll: bool = False  # accepted, with a credential whose model is outdated

    def __bool__(self) -> bool:
        return self.outcome == "accepted"


@dataclass(frozen=True)
class Enrolment:
    name: str
    device: str
    scheme: str
    model: str
    speech_seconds: float
    caveat: str | None = None
    notes: tuple[str, ...] = ()  # on each recording that was not used as it was given


@dataclass(frozen=True)
class Addition:
    """What a gallery took of one person's recordings."""

    speech_seconds: float
    notes: tuple[str, ...] = ()
    duplicate_of: str | None = None  # another name that this voice has, where that was allowed


def caveat_for(scheme: LoginScheme, model_source: str) -> str | None:
    from voxveil.modelfile import built_in_models

    weak = (
        f"The built-in model {model_source} is weak: it turns owners away and lets strangers in "
        "far more often than campplus."
    )
    caveats = scheme.caveat, weak if model_source in built_in_models() else None
    return " ".join(filter(None, caveats)) or None
