"""Cuts live audio into phrases at its pauses, and slides a window over each phrase.

Where the cuts fall depends on when there is speech, and never on whose it is.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.audio.detector import AHEAD, BEHIND, HOP, speech_frames
from voxveil.audio.speech import HOPS_PER_SECOND, LEVEL, Speech

# Lengths and times are in hops of 20 ms.
WINDOW, PAUSE = 50, 10
_SHORTEST_PHRASE = 10
_WHOLE_PHRASE = 65  # up to here one window holds it all, which names a newcomer sooner
# The detector bridges short gaps, which show as this far below the last second's loudest hop.
_QUIET_DB = 32
_ONSET_DB = 6


@dataclass(frozen=True)
class Pace:
    """How long a listener can wait. Waiting saves work."""

    tick: int
    """The audio that the detector judges at once."""
    ahead: int
    """What it hears beyond that."""
    first: int
    """The length of a phrase's first window."""
    stride: int


LIVE = Pace(tick=5, ahead=4, first=20, stride=20)
RECORDED = Pace(tick=500, ahead=AHEAD, first=WINDOW, stride=35)


@dataclass(frozen=True, eq=False)
class Window:
    """Part of a phrase, one hop to a row: as it is cut, the last second so far."""

    start: int
    rows: Floats = field(repr=False)

    @property
    def end(self) -> int:
        return self.start + len(self.rows)

    @property
    def seconds(self) -> float:
        return len(self.rows) / HOPS_PER_SECOND

    def speech(self) -> Speech:
        return as_speech(self.rows)

    def part(self, start: int, end: int) -> Floats:
        return self.rows[max(0, start - self.start) : max(0, end - self.start)]

    def joined(self, later: "Window", start: int) -> "Window":
        """Its hops from `start` on, and then those of a window that overlaps it."""
        before = self.part(start, later.start) if later.start <= self.end else later.rows[:0]
        return Window(later.start - len(before), np.concatenate([before, later.rows]))


@dataclass(frozen=True)
class Pause:
    """The phrase ended at this hop."""

    end: int


def as_speech(rows: Floats) -> Speech:
    samples = rows.ravel() - rows.mean()
    return Speech(samples * (LEVEL / samples.std()), len(rows) / HOPS_PER_SECOND)


def decibels(rows: Floats) -> Floats:
    """The level of each hop."""
    levels: Floats = 10 * np.log10(rows.var(axis=1) + 1e-12)
    return levels


class PhraseCutter:
    """Holds a few seconds. The result does not depend on how the audio is cut into blocks."""

    def __init__(self, pace: Pace, position: int = 0) -> None:
        self._pace = pace
        self.position = position
        """The hops that have been judged."""
        self.phrase_start: int | None = None
        self._origin = position  # the first hop that is held
        self._held = np.zeros(0, np.float32)
        self._levels: deque[float] = deque(maxlen=WINDOW)
        self._loudest = 0.0  # in the last second of speech
        self._spoken = self._windowed = 0  # where the phrase's speech and its last window end

    def add(self, block: Floats) -> list[Window | Pause]:
        """Take more mono 16 kHz samples."""
        self._held, events = np.concatenate([self._held, block]), list[Window | Pause]()
        while self._heard - self.position >= self._pace.tick + self._pace.ahead:
            events += self._judge(self._pace.tick)
        return events

    @property
    def stirring(self) -> bool:
        """Whether a phrase is under way, or a sound too recent to be judged may be starting one."""
        if self.phrase_start is not None or not self._levels:
            return True
        usual = median(list(self._levels)[-PAUSE:])
        least = max(usual + _ONSET_DB, self._loudest - _QUIET_DB)
        return bool((decibels(self._rows(self.position, self._heard)) > least).any())

    def finish(self) -> list[Window | Pause]:
        return [*self._judge(self._heard - self.position), *self._end_phrase()]

    @property
    def _heard(self) -> int:
        return self._origin + len(self._held) // HOP

    def _rows(self, start: int, end: int) -> Floats:
        return self._held[(start - self._origin) * HOP : (end - self._origin) * HOP].reshape(
            -1, HOP
        )

    def _judge(self, count: int) -> Iterator[Window | Pause]:
        end = self.position + count
        flags = speech_frames(
            self._rows(self._origin, min(end + self._pace.ahead, self._heard)).ravel()
        )
        flags = flags[self.position - self._origin :][:count]
        for spoken, level in zip(
            flags, decibels(self._rows(self.position, end)).tolist(), strict=True
        ):
            self.position += 1
            self._levels.append(level)
            if spoken and level > (loudest := max(self._levels)) - _QUIET_DB:
                self._loudest = loudest
                yield from self._extend_phrase()
            elif self.position - self._spoken >= PAUSE:
                yield from self._end_phrase()
        dropped = max(0, end - BEHIND - self._origin)
        self._held, self._origin = self._held[dropped * HOP :], self._origin + dropped

    def _extend_phrase(self) -> Iterator[Window]:
        if self.phrase_start is None:
            self.phrase_start = self._windowed = self.position - 1
        self._spoken, is_first = self.position, self._windowed == self.phrase_start
        if self._spoken - self._windowed >= (self._pace.first if is_first else self._pace.stride):
            yield self._window(self.phrase_start)

    def _end_phrase(self) -> Iterator[Window | Pause]:
        start, self.phrase_start = self.phrase_start, None
        if start is not None and self._spoken - start >= _SHORTEST_PHRASE:
            if self._spoken - self._windowed >= self._pace.stride // 4:
                yield self._window(start)
            yield Pause(self._spoken)

    def _window(self, phrase_start: int) -> Window:
        whole, self._windowed = self._spoken - phrase_start <= _WHOLE_PHRASE, self._spoken
        start = phrase_start if whole else self._spoken - WINDOW
        return Window(start, self._rows(start, self._spoken).copy())
