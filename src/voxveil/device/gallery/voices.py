"""The voices that one stream has heard. They are held in memory, and know nothing of galleries."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from voxveil.models.lda import unit

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil.models.contract import SpeakerModel

MAX_VOICES = 64
"""Past this, the voice that has been silent longest is forgotten."""
SAME = 0.5
"""The likeness at which two samples are taken for one voice."""
_MERGE = 0.62
_NOISE_SECONDS = 1.5  # an embedding of this much speech is half voice and half chance
_MEMORY_SECONDS = 30
_NEW_VOICE_SECONDS = 1.0
_OTHER_CHANNEL_PENALTY = 0.15
_SURE_COSINE, _SURE_LEAD = 0.3, 0.05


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
    def reliability(self) -> float:
        """Its expected cosine with endless speech of the same voice."""
        return math.sqrt(self.seconds / (self.seconds + _NOISE_SECONDS))


@dataclass(eq=False)
class Voice:
    sample: Sample
    channel: int | None
    merged_into: Voice | None = None

    @property
    def survivor(self) -> Voice:
        return self.merged_into.survivor if self.merged_into else self


@dataclass(frozen=True)
class Match:
    """A match that is `sure` is good enough to carry a name."""

    voice: Voice | None
    likeness: float = -math.inf
    sure: bool = False


class Voices:
    """Likeness is a cosine, corrected for short speech: about 1 within a voice at any length."""

    def __init__(self, model: SpeakerModel) -> None:
        self._cohort = getattr(model, "cohort", None)
        # Without a cohort nothing removes the channel, and only the model's threshold is known.
        self._scale = 1 if self._cohort else SAME / (model.card.threshold or SAME)
        self._directions: dict[Voice, Floats] = {}  # in the order of their last speech

    def __contains__(self, voice: Voice) -> bool:
        return voice in self._directions

    def likeness(self, first: Sample, second: Sample) -> float:
        cosine = self._scale * float(self._direction(first) @ self._direction(second))
        return cosine / (first.reliability * second.reliability)

    def closest(self, sample: Sample, channel: int | None, besides: Voice | None = None) -> Match:
        """The most alike voice, if any is alike enough."""
        voices = [voice for voice in self._directions if voice is not besides]
        if not voices:
            return Match(None)
        directions = np.array([self._directions[voice] for voice in voices])
        cosines = self._scale * directions @ self._direction(sample)
        likeness = cosines / [sample.reliability * voice.sample.reliability for voice in voices]
        likeness -= [_OTHER_CHANNEL_PENALTY * _apart(voice.channel, channel) for voice in voices]
        best, *others = np.argsort(-likeness)
        if likeness[best] < SAME - (_SHORT_RELIEF if sample.seconds < _NEW_VOICE_SECONDS else 0):
            return Match(None)
        clear = not others or likeness[best] - likeness[others[0]] >= _SURE_LEAD
        sure = clear and cosines[best] >= _SURE_COSINE and likeness[best] >= _SURE_LIKENESS
        return Match(voices[best], float(likeness[best]), bool(sure))

    def learn(self, sample: Sample, channel: int | None, voice: Voice | None) -> Voice | None:
        """Add speech to its voice, or to a new one if there is enough of it."""
        if voice:
            voice = voice.survivor
            voice.sample = voice.sample.at_most(_MEMORY_SECONDS) + sample
            voice.channel = channel
        elif sample.seconds >= _NEW_VOICE_SECONDS:
            voice = Voice(sample, channel)
        else:
            return None
        self._directions.pop(voice, None)
        twin = self.closest(voice.sample, channel)
        if twin.voice and twin.likeness >= _MERGE:
            lesser, voice = sorted([voice, twin.voice], key=lambda each: each.sample.seconds)
            voice.sample, lesser.merged_into = voice.sample + lesser.sample, voice
            del self._directions[twin.voice]
        self._directions[voice] = self._direction(voice.sample)
        if len(self._directions) > MAX_VOICES:
            del self._directions[next(iter(self._directions))]
        return voice

    def _direction(self, sample: Sample) -> Floats:
        return unit(self._cohort.compensated(sample.mean) if self._cohort else sample.mean)


_SHORT_RELIEF, _SURE_LIKENESS = 0.0, 0.55


def _apart(first: int | None, second: int | None) -> bool:
    return None not in (first, second) and first != second
