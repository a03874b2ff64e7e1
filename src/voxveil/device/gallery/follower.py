"""Follows a conversation as it happens: who is speaking, and which turns are over."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from voxveil.audio.phrases import Pause, Window, as_speech
from voxveil.audio.speech import HOPS_PER_SECOND, Speech
from voxveil.device.gallery.clusters import Clusters
from voxveil.device.gallery.diarizer import Diarizer, Segment, embedding_of
from voxveil.device.gallery.turns import Labeller, Turn
from voxveil.errors import NotFoundError

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil.audio.sides import Sides
    from voxveil.device.gallery.decision import Identification
    from voxveil.device.gallery.searches import Answer, Searches
    from voxveil.models.contract import SpeakerModel

GUEST_SECONDS = 20
"""Of each guest's speech, kept in case the user enrols them."""
_LINGER = HOPS_PER_SECOND


@dataclass(frozen=True)
class Roster:
    """A gallery as a stream needs it. `name` takes a probe and its seconds, if there is one."""

    model: SpeakerModel
    name: Callable[[Floats, float], Identification] | None


@dataclass(frozen=True)
class _Asked:
    segment: Segment
    answer: Answer | None

    @property
    def waiting(self) -> bool:
        return self.answer is not None and not self.answer.done()

    @property
    def answered(self) -> bool:
        return self.answer is not None and self.answer.done() and not self.answer.exception()

    @property
    def speaker(self) -> str | None:
        return self.answer.result().speaker if self.answer and self.answered else None


class Follower:
    """It searches once for each window, whoever speaks, so the server sees no change of voice."""

    def __init__(self, roster: Roster, searches: Searches) -> None:
        self.roster, self._searches = roster, searches
        self._voices, self._labeller = Clusters(roster.model), Labeller()
        self._diarizers: dict[int | None, Diarizer] = {}
        self._audio: dict[int | None, Window] = {}  # of each segment under way
        self._asked: dict[int | None, deque[_Asked]] = {}  # the latest, and those just before it
        self._ended: deque[tuple[_Asked, Floats]] = deque()

    def add(self, side: int | None, event: Window | Pause) -> None:
        diarizer = self._diarizers.setdefault(side, Diarizer(self._voices, side))
        asked = self._asked.setdefault(side, deque(maxlen=8))
        if ended := diarizer.add(event, embedding_of(self.roster.model, event)):
            searched = (each for each in reversed(asked) if each.segment is ended and each.answer)
            self._ended.append(
                (next(searched, _Asked(ended, None)), self._audio[side].part(*ended.core))
            )
        if (segment := diarizer.segment) and isinstance(event, Window):
            self._audio[side] = self._audio.get(side, event).joined(event, segment.start)
            name, probe = self.roster.name, segment.probe
            answer = name and self._searches.start(partial(name, probe.unit, probe.seconds))
            asked.append(_Asked(segment, answer))

    def turns(self) -> Iterator[Turn]:
        """Those that have ended, as far as the gallery has answered."""
        while self._ended and not self._ended[0][0].waiting:
            asked, rows = self._ended.popleft()
            if asked.answered:
                self._labeller.note(asked.segment, asked.speaker)
            turn = self._labeller.turn(asked.segment, asked.speaker, answered=self._knows(asked))
            if turn.guest:
                _keep(asked.segment, rows)
            yield turn

    def now(self, sides: Sides) -> tuple[str | None, int | None]:
        """The name and the guest's number of whoever began last, of those who are speaking."""
        speaking = []
        for side, cutter in sides.cutters.items():
            recent = self._asked.get(side, deque())
            known = [a for a in recent if a.segment is recent[-1].segment and self._knows(a)]
            if known and not (segment := known[-1].segment).wavers:
                goes_on = segment is self._diarizers[side].segment
                if goes_on or (cutter.position - segment.end <= _LINGER and not cutter.stirring):
                    speaking.append((goes_on, segment.start, known[-1]))
        if not speaking:
            return None, None
        *_, last = max(speaking, key=lambda each: each[:2])
        voice = None if last.speaker else last.segment.voice
        return last.speaker, voice.guest if voice and voice.named <= 0 else None

    def speech_of(self, guest: int) -> list[Speech]:
        for voice in self._voices:
            if voice.guest and voice.guest == guest:
                return [as_speech(rows.astype(np.float32)) for rows in voice.speech]
        raise NotFoundError(f"This stream has no guest {guest!r}.")

    def _knows(self, asked: _Asked) -> bool:
        return asked.answered or self.roster.name is None


def _keep(segment: Segment, rows: Floats) -> None:
    if (voice := segment.voice) and segment.match.sure and len(rows) >= HOPS_PER_SECOND:
        room = GUEST_SECONDS * HOPS_PER_SECOND - sum(map(len, voice.speech))
        if room >= HOPS_PER_SECOND:
            voice.speech.append((rows[:room] / np.abs(rows).max()).astype(np.float16))
