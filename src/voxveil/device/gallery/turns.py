"""Turns: segments with a member's name or a guest's number."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from voxveil.audio.speech import HOPS_PER_SECOND

if TYPE_CHECKING:
    from voxveil.device.gallery.clusters import Cluster
    from voxveil.device.gallery.diarizer import Segment

_LONGEST_PAUSE = HOPS_PER_SECOND
_MEMBERS_SHARE = 1 / 3


@dataclass(frozen=True)
class Turn:
    """Seconds from the start of the audio. With neither `speaker` nor `guest`, nobody could tell.

    Guests count from 1 in each stream or recording. So does `channel`, if the channels are apart.
    """

    start: float
    end: float
    speaker: str | None
    guest: int | None = None
    channel: int | None = None

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def label(self) -> str:
        """For people to read. A name that could pass for a guest's label is put in quotes."""
        if self.speaker is None:
            return f"(guest {self.guest})" if self.guest else "(unknown)"
        return f'"{self.speaker}"' if self.speaker.startswith(("(", "<", '"')) else self.speaker

    def rttm(self, recording: str) -> str:
        """A line of RTTM, whose fields cannot hold spaces."""
        label = self.label if self.speaker else f"<{self.label[1:-1]}>"
        file, name = ("_".join(text.split()) for text in (recording, label))
        times = f"{self.start:.2f} {self.seconds:.2f}"
        return f"SPEAKER {file} {self.channel or 1} {times} <NA> <NA> {name} <NA> <NA>"


class Labeller:
    """Gives a number to each voice that the gallery does not name."""

    def __init__(self) -> None:
        self._guests = 0
        self._previous: dict[int | None, Turn] = {}

    def note(self, segment: Segment, speaker: str | None) -> None:
        """Count the gallery's answer, so that a member who goes unnamed once is no guest."""
        if (voice := segment.voice) and segment.match.sure:
            voice.named += segment.sample.seconds * (bool(speaker) - _MEMBERS_SHARE)

    def guest(self, voice: Cluster | None) -> int | None:
        if voice is None or voice.named > 0:
            return None
        if voice.guest is None:
            voice.guest = self._guests = self._guests + 1
        return voice.guest

    def turn(self, segment: Segment, speaker: str | None, *, answered: bool = True) -> Turn:
        """Call it in order. A turn takes in the short pause after the same person's last one."""
        guest = self.guest(segment.voice) if answered and not speaker else None
        # A name is kept from any speech that may be somebody else's.
        start, end = segment.core if speaker else (segment.start, segment.end)
        before = self._previous.get(segment.channel)
        if before and (speaker or guest) and (before.speaker, before.guest) == (speaker, guest):
            last_end = round(before.end * HOPS_PER_SECOND)
            start = last_end if segment.start - last_end <= _LONGEST_PAUSE else start
        channel = None if segment.channel is None else segment.channel + 1
        turn = Turn(start / HOPS_PER_SECOND, end / HOPS_PER_SECOND, speaker, guest, channel)
        self._previous[segment.channel] = turn
        return turn


def joined(turns: Iterable[Turn]) -> Iterator[Turn]:
    """One person's adjoining turns as one, in the order of their starts."""
    whole: list[Turn] = []
    last: dict[tuple[object, ...], int] = {}
    for turn in turns:
        who = turn.speaker, turn.guest, turn.channel
        if who in last and whole[last[who]].end == turn.start:
            whole[last[who]] = replace(whole[last[who]], end=turn.end)
        else:
            last[who] = len(whole)
            whole.append(turn)
    return iter(sorted(whole, key=lambda turn: turn.start))
