"""The voices that one stream has heard. They are held in memory, and know nothing of galleries."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from voxveil.models.lda import unit

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from voxveil._util.arrays import Floats
    from voxveil.models.contract import SpeakerModel

MAX_VOICES = 64
"""Past this, the voice that has been silent longest is forgotten."""
SAME = 0.55
"""The likeness at which two samples are taken for one voice."""
_MERGE = 0.65
_NOISE_SECONDS = 1.3  # an embedding of this much speech is half voice and half chance
_MEMORY_SECONDS = 30
_NEW_VOICE_SECONDS = 1.0
_OTHER_CHANNEL_PENALTY, _REPLY_BONUS = 0.15, 0.07
_SURE_COSINE, _SURE_LIKENESS, _SURE_LEAD = 0.3, 0.6, 0.05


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

    @property
    def reliability(self) -> float:
        """Its expected cosine with endless speech of the same voice."""
        return math.sqrt(self.seconds / (self.seconds + _NOISE_SECONDS))


@dataclass(eq=False)
class Cluster:
    sample: Sample
    channel: int | None
    merged_into: Cluster | None = None
    guest: int | None = None
    named: float = 0
    """Positive if the gallery has named enough of its speech."""
    speech: list[NDArray[np.float16]] = field(default_factory=list, repr=False)
    """Kept so that a guest can be enrolled."""

    @property
    def survivor(self) -> Cluster:
        return self.merged_into.survivor if self.merged_into else self

    def absorb(self, other: Cluster) -> None:
        self.sample, self.named = self.sample + other.sample, self.named + other.named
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
    """Likeness is a cosine, corrected for short speech: about 1 within a voice at any length."""

    def __init__(self, model: SpeakerModel) -> None:
        self._cohort = getattr(model, "cohort", None)
        # Without a cohort nothing removes the channel, and only the model's threshold is known.
        self._scale = 1 if self._cohort else SAME / (model.card.threshold or SAME)
        self._directions: dict[Cluster, Floats] = {}  # in the order of their last speech

    def __iter__(self) -> Iterator[Cluster]:
        return iter(self._directions)

    def likeness(self, first: Sample, second: Sample) -> float:
        cosine = self._scale * float(self._direction(first) @ self._direction(second))
        return cosine / (first.reliability * second.reliability)

    def closest(
        self,
        sample: Sample,
        channel: int | None,
        besides: Cluster | None = None,
        *,
        reply: bool = False,
    ) -> Match:
        """The most alike voice, however unlike. A `reply` is likelier from whoever spoke last."""
        voices = [voice for voice in self._directions if voice is not besides]
        if not voices:
            return Match(None)
        directions = np.array([self._directions[voice] for voice in voices])
        cosines = self._scale * directions @ self._direction(sample)
        cosines[-1] += _REPLY_BONUS * reply
        likeness = cosines / [sample.reliability * voice.sample.reliability for voice in voices]
        likeness -= [_OTHER_CHANNEL_PENALTY * _apart(voice.channel, channel) for voice in voices]
        best, *others = np.argsort(-likeness)
        clear = not others or likeness[best] - likeness[others[0]] >= _SURE_LEAD
        sure = clear and cosines[best] >= _SURE_COSINE and likeness[best] >= _SURE_LIKENESS
        return Match(voices[best], float(likeness[best]), bool(sure))

    def learn(self, sample: Sample, channel: int | None, voice: Cluster | None) -> Cluster | None:
        """Add speech to its voice, or to a new one if there is enough of it."""
        if voice:
            voice = voice.survivor
            voice.sample = voice.sample.at_most(_MEMORY_SECONDS) + sample
            voice.channel = channel
        elif sample.seconds >= _NEW_VOICE_SECONDS:
            voice = Cluster(sample, channel)
        else:
            return None
        self._file(voice)
        return voice.survivor

    def refit(self, samples: Mapping[Cluster, Sample]) -> None:
        """Know only these voices, as they sound in these samples."""
        self._directions = {}
        for voice, sample in samples.items():
            voice.sample = sample
            self._file(voice)

    def _file(self, voice: Cluster) -> None:
        self._directions.pop(voice, None)
        twin = self.closest(voice.sample, voice.channel)
        if twin.voice and twin.likeness >= _MERGE:
            lesser, voice = sorted([voice, twin.voice], key=lambda each: each.sample.seconds)
            voice.absorb(lesser)
            del self._directions[twin.voice]
        self._directions[voice] = self._direction(voice.sample)
        if len(self._directions) > MAX_VOICES:
            del self._directions[next(iter(self._directions))]

    def _direction(self, sample: Sample) -> Floats:
        return unit(self._cohort.compensated(sample.mean) if self._cohort else sample.mean)


def _apart(first: int | None, second: int | None) -> bool:
    return None not in (first, second) and first != second
