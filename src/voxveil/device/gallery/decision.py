"""The open-set answer: a name only when one voice is both close enough and clearly the closest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.errors import UnusableAudioError
from voxveil.schemes.search.version import Candidate

SHORTEST_SECONDS = 0.6
"""The least speech that is identified by itself."""
# Shares of the threshold: the mean score of strangers, and what the shortest speech is let off.
_USUAL_SHARE, _SHORT_SHARE = 0.1, 0.14
_SHORT_SECONDS, _LONG_SECONDS = 1, 3.5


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
    crowd: float = 0
    """How far the threshold follows the mean of the other scores, which shows the room."""
    duplicate_margin: float = 1
    """The factor on the threshold at which two enrollments are taken for one person."""

    def names(self, scores: Floats, seconds: float = math.inf) -> Any:
        """Whether the best score for this much speech names its speaker, for each column."""
        ordered = np.partition(scores, max(0, len(scores) - 2), axis=0)
        best, others = ordered[-1], ordered[:-1]
        if not len(others):
            return best >= self.threshold
        return (best >= self._bar(others, seconds)) & (best - others[-1] >= self.lead)

    def decide(self, best_first: Sequence[Candidate], seconds: float = math.inf) -> Identification:
        if not best_first:
            message = "The gallery has no voices."
            return Identification("unknown", None, None, "empty_gallery", message)
        best, *others = best_first
        if self.names(np.array([candidate.score for candidate in best_first]), seconds):
            return Identification("identified", best.speaker, best.score)
        if best.score >= self.threshold and best.score - others[0].score < self.lead:
            message = "Two voices in the gallery are about equally close."
            return Identification("unknown", None, best.score, "ambiguous", message)
        message = "No voice in the gallery is close enough."
        return Identification("unknown", None, best.score, "no_match", message)

    def _bar(self, others: Floats, seconds: float) -> Any:
        if not self.crowd:
            return self.threshold
        excess = np.maximum(others.mean(axis=0), 0) - _USUAL_SHARE * self.threshold
        bar = self.threshold + self.crowd * excess
        # Only short speech, which lowers every score, may pass below the model's threshold.
        if seconds >= _LONG_SECONDS:
            return np.maximum(bar, self.threshold)
        relief = np.interp(seconds, (_SHORT_SECONDS, _LONG_SECONDS), (_SHORT_SHARE, 0))
        return bar - relief * self.threshold
