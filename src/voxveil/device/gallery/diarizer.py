"""Splits phrases where the voice changes, and finds each part's voice among the earlier ones."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from voxveil.audio.phrases import WINDOW, Pause, Window, decibels
from voxveil.audio.speech import HOPS_PER_SECOND
from voxveil.device.gallery.voices import Match, Sample, Voices

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats

MAX_SEGMENT = 30 * HOPS_PER_SECOND
_CHANGE, _RIVAL_LEAD = 0.4, 0.1
_OWN_SECONDS = 4.0
_GAP_DB, _GAP_HOPS, _SEARCH_HOPS = 22, 3, 10
_DOUBT = 0


@dataclass(eq=False)
class Segment:
    """One voice without a pause. Times are in hops."""

    channel: int | None
    start: int
    end: int
    sample: Sample
    match: Match = field(default_factory=lambda: Match(None))
    doubts: tuple[int, int] = (0, 0)
    """How much of each end may be a neighbour's, where the voice changed with no gap."""

    @property
    def probe(self) -> Sample:
        """What names it. Its voice's other speech makes up for what a short one lacks."""
        lacking = _OWN_SECONDS - self.sample.seconds
        if self.match.voice and self.match.sure and lacking > 0:
            return self.sample + self.match.voice.survivor.sample.at_most(lacking)
        return self.sample


class Diarizer:
    """Follows one channel. Several can share their `voices`."""

    def __init__(self, voices: Voices, channel: int | None) -> None:
        self._voices, self._channel = voices, channel
        self.segment: Segment | None = None
        """The one under way."""
        self._last: Window | None = None
        self._earlier: Sample | None = None  # the segment without its last window
        self._free_from = 0

    def add(self, event: Window | Pause, embedding: Floats | None) -> Segment | None:
        """Take a pause, or a window with its embedding if it is a voice. Returns what that ends."""
        segment, last = self.segment, self._last
        if isinstance(event, Pause) or embedding is None:
            if segment and isinstance(event, Pause):
                segment.end = max(segment.end, event.end)
            return self._close()
        heard, ended = Sample(embedding, event.seconds), None
        if segment is None or last is None:
            segment = self._open(max(event.start, self._free_from), heard)
        elif segment.end - segment.start >= MAX_SEGMENT:
            ended = self._close()
            segment = self._open(last.end, heard)
        elif event.start <= segment.start:  # it holds all of the segment, and less of any other
            segment.sample = heard
        elif self._is_change(segment, heard):
            segment.end, doubt = _boundary(last, event, segment.start)
            segment.doubts = (segment.doubts[0], doubt)
            ended = self._close()
            segment = self._open(segment.end, heard)
            segment.doubts = (doubt, 0)
        else:
            self._earlier = segment.sample
            seconds = (event.end - segment.start) / HOPS_PER_SECOND
            count = (seconds - event.seconds) * HOPS_PER_SECOND / (event.end - last.end) + 1
            mean = segment.sample.mean + (embedding - segment.sample.mean) / max(2, count)
            segment.sample = Sample(mean, seconds)
        segment.end, self._last = event.end, event
        segment.match = self._voices.closest(segment.sample, self._channel)
        return ended

    def _open(self, start: int, heard: Sample) -> Segment:
        self.segment, self._earlier = Segment(self._channel, start, start, heard), None
        return self.segment

    def _close(self) -> Segment | None:
        segment, self.segment, self._last = self.segment, None, None
        if segment:
            self._free_from, match = segment.end, segment.match
            voice = self._voices.learn(segment.sample, self._channel, match.voice)
            segment.match = match if match.voice else Match(voice, 1, sure=True)
        return segment

    def _is_change(self, segment: Segment, heard: Sample) -> bool:
        # The last window shares audio with the new one, and would make any two voices alike.
        voice, known = segment.match.voice, self._earlier
        if voice:
            history = voice.survivor.sample.at_most(_HISTORY)
            known = known + history if known else history
        own = self._voices.likeness(known or segment.sample, heard)
        rival = self._voices.closest(heard, self._channel, besides=voice)
        return own < _CHANGE or rival.likeness > own + _RIVAL_LEAD

_HISTORY = 10


def _boundary(before: Window, after: Window, earliest: int) -> tuple[int, int]:
    """Where the voice changed between the middles of two windows, and how far off that may be."""
    rows = np.concatenate([before.rows[: after.start - before.start], after.rows])
    levels = decibels(rows)
    first, second = ((window.start + window.end) // 2 for window in (before, after))
    low = max(first - _SEARCH_HOPS, earliest + 1, before.start) - before.start
    high = second + _SEARCH_HOPS - before.start
    quiet = np.lib.stride_tricks.sliding_window_view(levels[low:high], _GAP_HOPS).max(axis=1)
    if quiet.min() < levels.max() - _GAP_DB:
        return before.start + low + int(quiet.argmin()) + _GAP_HOPS // 2, _GAP_DOUBT
    return max(earliest + 1, (first + second) // 2), (second - first) // 2 + _DOUBT

_GAP_DOUBT = 0
