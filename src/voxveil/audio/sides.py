"""The phrases on each side of a call. Ordinary stereo is one signal."""

from collections.abc import Iterator

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.audio.channels import channels_apart
from voxveil.audio.decode import SAMPLE_RATE, Downmix
from voxveil.audio.detector import HOP
from voxveil.audio.phrases import WINDOW, Pace, Pause, PhraseCutter, Window, decibels

Event = tuple[int | None, Window | Pause]
"""With its channel, from 0, or None while the channels are mixed."""

MAX_SIDES = 8
_SLICE = 10 * HOP
_MAX_ECHO_DELAY = 20  # hops
_BLEED_CORRELATION, _ECHO_CORRELATION = 0.8, 0.7
_ACTIVE_DB, _STEADY_DB, _STEADY_SHARE = 20, 1, 0.5
_TIE_DB, _ECHO_DB, _RANGE_DB = 3, 12, 30


class Sides:
    """Mixes the channels until they are heard to carry different sounds, and then never again."""

    def __init__(self, pace: Pace, channels: int) -> None:
        self._pace, self._channels = pace, channels
        self._downmix = Downmix()
        self.cutters: dict[int | None, PhraseCutter] = {None: PhraseCutter(pace)}
        self._recent = np.zeros((0, channels), np.float32)
        self._levels = np.zeros((0, channels), np.float32)
        self._samples = 0

    def add(self, columns: Floats) -> list[Event]:
        """Take more 16 kHz samples, with a column for each channel."""
        if self._channels == 1:
            return self._cut(columns)
        edges = range(_SLICE - self._samples % _SLICE, len(columns), _SLICE)
        return [event for part in np.split(columns, edges) for event in self._add_slice(part)]

    def finish(self) -> list[Event]:
        events = [(side, each) for side, cutter in self.cutters.items() for each in cutter.finish()]
        return [self._unless_echo(*event) for event in events]

    def _add_slice(self, columns: Floats) -> Iterator[Event]:
        if not len(columns):
            return
        whole_hops, self._samples = self._samples // HOP, self._samples + len(columns)
        self._recent = np.concatenate([self._recent, columns])[-SAMPLE_RATE:]
        if fresh := self._samples // HOP - whole_hops:
            end = len(self._recent) - self._samples % HOP
            levels = decibels(self._recent[end - fresh * HOP : end].T.reshape(-1, HOP))
            self._levels = np.concatenate([self._levels, levels.reshape(-1, fresh).T])
            self._levels = self._levels[-(self._pace.tick + self._pace.ahead + 2 * WINDOW) :]
        yield from self._cut(columns)
        if None in self.cutters and not self._samples % _SLICE and self._differ():
            yield from self.finish()
            now = self._samples // HOP
            self.cutters = {side: PhraseCutter(self._pace, now) for side in range(self._channels)}

    def _differ(self) -> bool:
        """A channel that is only much quieter, as a distant microphone is, does not count."""
        if self._channels > MAX_SIDES or not (pair := channels_apart(self._recent, SAMPLE_RATE)):
            return False
        first, second = (_shape(self._levels[-WINDOW:, side]) for side in pair)
        return bool(first @ second < _BLEED_CORRELATION)

    def _cut(self, columns: Floats) -> list[Event]:
        return [
            self._unless_echo(side, event)
            for side, cutter in self.cutters.items()
            for event in cutter.add(self._downmix(columns) if side is None else columns[:, side])
        ]

    def _unless_echo(self, side: int | None, event: Window | Pause) -> Event:
        """A window that only follows a louder channel holds that channel's speaker."""
        if side is not None and isinstance(event, Window):
            others = (other for other in range(self._channels) if other != side)
            if any(self._follows(side, other, event) for other in others):
                return side, Pause(event.start)
        return side, event

    def _follows(self, side: int, other: int, window: Window) -> bool:
        start = window.start - (self._samples // HOP - len(self._levels))
        own = self._levels[start : start + len(window.rows), side]
        if self._levels[max(0, start - _MAX_ECHO_DELAY) :, other].max() < np.median(own) - _TIE_DB:
            return False
        for delay in range(min(start, _MAX_ECHO_DELAY) + 1):
            source = self._levels[start - delay : start - delay + len(own), other]
            # Of two channels that are about as loud, the first keeps the speaker.
            margin = _ECHO_DB if delay else _TIE_DB if side < other else -_TIE_DB
            least = _ECHO_CORRELATION if delay else _BLEED_CORRELATION
            losses = (source - own)[source > source.max() - _ACTIVE_DB]
            loss = np.median(losses)
            steady = np.mean(np.abs(losses - loss) < _STEADY_DB) > _STEADY_SHARE
            if loss > margin and (steady or _shape(own) @ _shape(source) > least):
                return True
        return False


def _shape(levels: Floats) -> Floats:
    floored = np.maximum(levels, levels.max() - _RANGE_DB)
    centred = floored - floored.mean()
    shape: Floats = centred / (np.linalg.norm(centred) + 1e-6)
    return shape
