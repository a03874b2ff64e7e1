"""The voices that one stream has heard. They are held in memory, and know nothing of galleries."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from voxveil.models.lda import unit

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from voxveil._util.arrays import Floats
    from voxveil.models.contract import SpeakerModel

MAX_VOICES = 64
"""Past this, a stream forgets the slightest of the voices that have been silent longest."""
SAME = 0.68
"""The likeness at which two long samples are taken for one voice."""
OTHER_CHANNEL_PENALTY = 0.15
# Laughter, overlap and a raised voice each sound like one more person who says little. So the less
# of the talk a voice has, the less alike it need be to be merged.
_SHARES, _SLIGHT_TWIN, _MAIN_TWIN = (0.03, 0.25), 0.52, 0.74
_SPLIT_SECONDS, _SPLIT_MARGIN = 3, 0.05
_NOISE_SECONDS = 1.2  # an embedding of this much speech is half voice and half chance
_ALLOWANCE = 0.2
_MAX_PARTS = 32
_NEW_VOICE_SECONDS = 1.0
_SLIGHT = 0.22
_SURE_COSINE, _SURE_LIKENESS, _SURE_LEAD = 0.25, 0.57, 0.05


def reliability(seconds: Any) -> Any:
    """The expected cosine of this much speech with endless speech of the same voice."""
    return (seconds / (seconds + _NOISE_SECONDS)) ** 0.5


def allowance(seconds: Any) -> Any:
    """How far the likeness of this much speech may fall short by chance."""
    return _ALLOWANCE / seconds**0.5


def twin_likeness(seconds: Any, total: float) -> Any:
    """The likeness at which a voice with this much of the talk is merged into a greater one."""
    bar = np.interp(np.log(seconds / total), np.log(_SHARES), (_SLIGHT_TWIN, _MAIN_TWIN))
    return bar - allowance(seconds)


def points(model: SpeakerModel, means: Floats, seconds: ArrayLike) -> Floats:
    """Vectors whose inner product is a likeness: a cosine, corrected for short speech.

    Within one voice it is about 1 at any length.
    """
    cohort = getattr(model, "cohort", None)
    # Without a cohort nothing removes the channel, and only the model's threshold is known.
    scale = 1 if cohort else math.sqrt(SAME / (model.card.threshold or SAME))
    directions = cohort.voices(means) if cohort else unit(means)
    scaled: Floats = directions * (scale / reliability(np.asarray(seconds)))[..., None]
    return scaled


@dataclass(frozen=True, eq=False)
class Sample:
    """The mean embedding of some speech."""

    mean: Floats = field(repr=False)
    seconds: float

    def __add__(self, other: Sample) -> Sample:
        seconds = self.seconds + other.seconds
        return Sample((self.seconds * self.mean + other.seconds * other.mean) / seconds, seconds)

    def at_most(self, seconds: float) -> Sample:
        return Sample(self.mean, min(self.seconds, seconds))

    @property
    def unit(self) -> Floats:
        return unit(self.mean)


@dataclass(eq=False)
class Cluster:
    sample: Sample
    channel: int | None
    parts: list[Sample] = field(default_factory=list, repr=False)
    """In a stream, the segments that make up `sample`."""
    merged_into: Cluster | None = None
    guest: int | None = None
    named: float = 0
    """Positive if the gallery has named enough of its speech."""
    speech: list[NDArray[np.float16]] = field(default_factory=list, repr=False)
    """Kept so that a guest can be enrolled."""

    @property
    def survivor(self) -> Cluster:
        return self.merged_into.survivor if self.merged_into else self

    def keep(self, parts: list[Sample]) -> None:
        while len(parts) > _MAX_PARTS:
            parts.remove(min(parts[: _MAX_PARTS // 2], key=lambda part: part.seconds))
        self.parts, self.sample = parts, _whole(parts)

    def absorb(self, other: Cluster) -> None:
        self.keep(other.parts + self.parts)
        self.named += other.named
        self.guest, other.merged_into = self.guest or other.guest, self


@dataclass(frozen=True)
class Match:
    """A match that is `sure` is good enough to carry a name."""

    voice: Cluster | None
    likeness: float = -math.inf
    sure: bool = False

    def at_least(self, likeness: float) -> Match:
        return self if self.likeness >= likeness else Match(None)


class Clusters:
    def __init__(self, model: SpeakerModel) -> None:
        self._model = model
        self._points: dict[Cluster, Floats] = {}  # in the order of their last speech

    def __iter__(self) -> Iterator[Cluster]:
        return iter(self._points)

    def likeness(self, first: Sample, second: Sample) -> float:
        return float(self._point(first) @ self._point(second))

    def closest(
        self, sample: Sample, channel: int | None, besides: Cluster | None = None, favour: float = 0
    ) -> Match:
        """The likeliest voice, however unlike. Whoever spoke last gets `favour` on their cosine."""
        voices = [voice for voice in self._points if voice is not besides]
        if not voices:
            return Match(None)
        seconds = np.array([voice.sample.seconds for voice in voices])
        expected = reliability(sample.seconds) * reliability(seconds)
        likeness = np.array([self._points[voice] for voice in voices]) @ self._point(sample)
        likeness[-1] += favour / expected[-1]
        likeness -= [OTHER_CHANNEL_PENALTY * _apart(voice.channel, channel) for voice in voices]
        # A voice that has said little may be only somebody's laugh, or two people at once.
        odds = likeness - _SLIGHT / np.sqrt(seconds)
        best, *others = np.argsort(-odds)
        clear = not others or odds[best] - odds[others[0]] >= _SURE_LEAD
        close = likeness[best] >= max(_SURE_LIKENESS, _SURE_COSINE / expected[best])
        return Match(voices[best], float(likeness[best]), bool(clear and close))

    def learn(self, sample: Sample, channel: int | None, voice: Cluster | None) -> Cluster | None:
        """Add speech to its voice, or to a new one if there is enough of it."""
        if not voice and sample.seconds < _NEW_VOICE_SECONDS:
            return None
        voice = voice.survivor if voice else Cluster(sample, channel)
        voice.keep([*voice.parts, sample])
        voice.channel = channel
        self._points.pop(voice, None)
        voices = self._divided(voice)
        own = next((each for each in voices if sample in each.parts), voice)
        for each in sorted(voices, key=lambda each: each is own):
            self._file(each)
        return own.survivor

    def _divided(self, voice: Cluster) -> list[Cluster]:
        """Two people who were taken for one come apart once each has said enough."""
        seconds = np.array([part.seconds for part in voice.parts])
        rows = unit(points(self._model, np.array([part.mean for part in voice.parts]), seconds))
        rows = (rows - np.average(rows, 0, seconds)) * np.sqrt(seconds)[:, None]
        sides = np.linalg.eigh(rows @ rows.T)[1][:, -1] > 0
        lesser, greater = sorted([sides, ~sides], key=lambda side: seconds[side].sum())
        if (least := seconds[lesser].sum()) < _SPLIT_SECONDS:
            return [voice]
        leaving, staying = (list(compress(voice.parts, side)) for side in (lesser, greater))
        bar = twin_likeness(least, self._talk(voice)) - _SPLIT_MARGIN
        if self.likeness(_whole(leaving), _whole(staying)) >= bar:
            return [voice]
        voice.keep(staying)
        voice.named, voice.speech = 0, []
        return [voice, Cluster(_whole(leaving), voice.channel, leaving)]

    def _talk(self, besides: Cluster) -> float:
        return sum(map(_seconds, [*self._points, besides]))

    def _file(self, voice: Cluster) -> None:
        twin = self.closest(voice.sample, voice.channel)
        if twin.voice:
            lesser, greater = sorted([voice, twin.voice], key=_seconds)
            if twin.likeness >= twin_likeness(_seconds(lesser), self._talk(voice)):
                del self._points[twin.voice]
                (voice := greater).absorb(lesser)
        self._points[voice] = self._point(voice.sample)
        if len(self._points) > MAX_VOICES:
            del self._points[min(list(self._points)[: MAX_VOICES // 2], key=_seconds)]

    def _point(self, sample: Sample) -> Floats:
        return points(self._model, sample.mean, sample.seconds)


def _whole(parts: list[Sample]) -> Sample:
    seconds = np.array([part.seconds for part in parts], np.float32)
    total = float(seconds.sum())
    return Sample(seconds / total @ np.array([part.mean for part in parts]), total)


def _seconds(voice: Cluster) -> float:
    return voice.sample.seconds


def _apart(first: int | None, second: int | None) -> bool:
    return None not in (first, second) and first != second
