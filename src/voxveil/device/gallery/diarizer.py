"""Splits phrases where the voice changes, and finds each part's voice among the earlier ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from voxveil.audio.phrases import LIVE, Pause, Window
from voxveil.audio.speech import HOPS_PER_SECOND
from voxveil.device.gallery.clusters import SAME, Cluster, Clusters, Match, Sample, allowance
from voxveil.errors import UnusableAudioError

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil.models.contract import SpeakerModel

MAX_SEGMENT = 20 * HOPS_PER_SECOND
_CLEAN_EDGE, _MOST_DOUBT, _DOUBT_SLOPE = 0.96, 22, 90
_LIKELY, _CHANGE, _WAVER = 0.55, 0.68, 0.85
_RIVAL, _CLOSE_RIVAL = 0.5, 0.1
_HISTORY_SECONDS, _PROBE_SECONDS = 18, 5
_REPLY_HOPS, _REPLY_FAVOUR, _CUT_OFF_FAVOUR = 45, 0.07, -0.05


@dataclass(eq=False)
class Segment:
    """One voice without a pause. Times are in hops."""

    channel: int | None
    start: int
    end: int
    sample: Sample
    match: Match = field(default_factory=lambda: Match(None))
    doubts: list[int] = field(default_factory=lambda: [0, 0])
    """How much of each end may be another voice."""
    wavers: bool = False
    """Whether its latest window may be another voice."""

    @property
    def voice(self) -> Cluster | None:
        return self.match.voice and self.match.voice.survivor

    @property
    def core(self) -> tuple[int, int]:
        most = (self.end - self.start) // 3
        return self.start + min(self.doubts[0], most), self.end - min(self.doubts[1], most)

    @property
    def probe(self) -> Sample:
        """What names it. Its voice's other speech makes up for what a short one lacks."""
        lacking = _PROBE_SECONDS - self.sample.seconds
        if self.voice and self.match.sure and lacking > 0:
            return self.sample + self.voice.sample.at_most(lacking)
        return self.sample


class Diarizer:
    """Follows one channel. Several can share their `voices`."""

    def __init__(self, voices: Clusters, channel: int | None) -> None:
        self._voices, self._channel = voices, channel
        self.segment: Segment | None = None
        """The one under way."""
        self._heard: list[Sample] = []  # its windows
        self._middle = self._free_from = 0

    def add(self, event: Window | Pause, embedding: Floats | None) -> Segment | None:
        """Take a pause, or a window with its embedding if it is a voice. Returns what that ends."""
        segment = self.segment
        if isinstance(event, Pause) or embedding is None:
            if segment and isinstance(event, Pause):
                segment.end = max(segment.end, event.end)
            return self._close()
        heard, middle = Sample(embedding, event.seconds), (event.start + event.end) // 2
        start, doubt, ended = event.start, 0, None
        if segment and event.start <= segment.start:
            # The new window holds all of the segment, and less of any other.
            self._heard, segment.wavers = [], False
        elif segment and self._is_change(segment, heard):
            # The change lies between the middles of this window and the last.
            start = max(segment.start + 1, (self._middle + middle) // 2)
            segment.end, segment.doubts[1] = start, (doubt := (middle - self._middle) // 2)
            ended = self._close()
        elif segment and segment.end - segment.start >= MAX_SEGMENT:
            ended = self._close()
        if not (segment := self.segment):
            start = max(start, self._free_from)
            segment = self.segment = Segment(self._channel, start, start, heard, doubts=[doubt, 0])
        self._heard.append(heard)
        self._middle, segment.end = middle, event.end
        segment.sample = _pooled(self._heard, (segment.end - segment.start) / HOPS_PER_SECOND)
        # A word or two after a silence, such as an answer to a voice agent.
        reply = segment.end - segment.start < _REPLY_HOPS <= segment.start - self._free_from
        favour = _CUT_OFF_FAVOUR if segment.doubts[0] else _REPLY_FAVOUR * reply
        match = self._voices.closest(segment.sample, self._channel, favour=favour)
        segment.match = match.at_least(SAME - allowance(segment.sample.seconds))
        if ended and doubt:
            segment.wavers = segment.voice is ended.voice
        return ended

    def _is_change(self, segment: Segment, heard: Sample) -> bool:
        """A needless cut costs little, since the next segment finds the same voice again."""
        rival = self._voices.closest(heard, self._channel, besides=segment.voice).at_least(_RIVAL)
        # The last window shares audio with the new one, and would make any two voices alike.
        own = self._likeness(segment, self._heard[:-1], heard)
        segment.wavers = own < _WAVER
        return own < max(_CHANGE, rival.likeness + _CLOSE_RIVAL)

    def _likeness(self, segment: Segment, others: Sequence[Sample], heard: Sample) -> float:
        """Of one window to some of the segment's others, and to its voice's earlier speech."""
        known = []
        if others:
            seconds = others[0].seconds + (len(others) - 1) * LIVE.stride / HOPS_PER_SECOND
            known.append(_pooled(others, min(segment.sample.seconds, seconds)))
        # A doubtful match may be the next speaker's voice, whose speech would hide the change.
        if segment.voice and segment.match.likeness >= _LIKELY:
            known.append(segment.voice.sample.at_most(_HISTORY_SECONDS))
        return self._voices.likeness(sum(known[1:], known[0]) if known else segment.sample, heard)

    def _close(self) -> Segment | None:
        segment, heard, self.segment, self._heard = self.segment, self._heard, None, []
        if segment:
            for end, (window, others) in enumerate(
                [(heard[0], heard[2:]), (heard[-1], heard[:-2])]
            ):
                doubt = edge_doubt(_CLEAN_EDGE - self._likeness(segment, others, window))
                segment.doubts[end] = max(segment.doubts[end], doubt)
            self._free_from = segment.end
            voice = self._voices.learn(segment.sample, self._channel, segment.voice)
            segment.match = Match(voice, sure=segment.match.sure or not segment.voice)
        return segment


def edge_doubt(shortfall: float) -> int:
    """The hops that may be somebody else's, at an end that is this much less like its voice."""
    return round(min(_MOST_DOUBT, _DOUBT_SLOPE * max(0, shortfall)))


def embedding_of(model: SpeakerModel, event: Window | Pause) -> Floats | None:
    """None for a pause, and for a window that is not a voice."""
    try:
        return model.probe(event.speech()) if isinstance(event, Window) else None
    except UnusableAudioError:
        return None


def _pooled(windows: Sequence[Sample], seconds: float) -> Sample:
    return Sample(sum(windows[1:], windows[0]).mean, seconds)
