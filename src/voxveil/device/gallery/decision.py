"""The open-set answer: a name only when one voice is both close enough and clearly the closest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

from voxveil._util.arrays import Floats
from voxveil.errors import UnusableAudioError
from voxveil.schemes.search.version import Candidate

Score = TypeVar("Score", float, Floats)

SHORTEST_SECONDS = 0.6
"""The least speech that is identified by itself."""


@dataclass(frozen=True)
class Identification:
    """True only when somebody was identified. `score` is the best one, named or not."""

    outcome: Literal["identified", "unknown", "unusable_audio"]
    speaker: str | None = None
    score: float | None = None
    reason: str | None = None
    message: str | None = None

    def __bool__(self) -> bool:
        return self.outcome == "identified"

    @classmethod
    def unusable(cls, error: UnusableAudioError) -> Self:
        return cls("unusable_audio", reason=error.reason, message=str(error))


@dataclass(frozen=True)
class Rule:
    """What galleries, the proxy and the lab all decide by."""

    threshold: float
    lead: float
    """How far the best score must be above the next."""

    def names(self, best: Score, second: Score) -> Any:
        """Whether the best score names its speaker. Arrays give an answer for each."""
        return (best >= self.threshold) & (best - second >= self.lead)

    def decide(self, best_first: Sequence[Candidate]) -> Identification:
        if not best_first:
            message = "The gallery has no voices."
            return Identification("unknown", None, None, "empty_gallery", message)
        best, *others = best_first
        if self.names(best.score, others[0].score if others else -math.inf):
            return Identification("identified", best.speaker, best.score)
        if best.score >= self.threshold:
            message = "Two voices in the gallery are about equally close."
            return Identification("unknown", None, best.score, "ambiguous", message)
        message = "No voice in the gallery is close enough."
        return Identification("unknown", None, best.score, "no_match", message)
