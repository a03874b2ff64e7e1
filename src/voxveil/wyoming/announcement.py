"""What the proxy says about each voice command."""

from dataclasses import asdict, dataclass
from typing import Literal

FORMAT_VERSION = 1

Outcome = Literal["identified", "unknown", "unusable_audio", "enrolling", "enrolled", "error"]


@dataclass(frozen=True)
class Finding:
    """`speaker` is set only when the outcome is `identified`. There is never a score."""

    outcome: Outcome
    message: str
    speaker: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Announcement:
    finding: Finding
    time: float
    overlapping: bool
    """Another command was under way, so a receiver cannot tell which of them this is about."""

    def fields(self) -> dict[str, object]:
        return {
            "version": FORMAT_VERSION,
            **asdict(self.finding),
            "overlapping": self.overlapping,
            "time": round(self.time, 3),
        }
