"""A corpus as clips of a few seconds. They are decoded again for each pass, and never stored."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxveil._util.progress import Progress
from voxveil.audio.decode import SAMPLE_RATE, blocks
from voxveil.audio.speech import Speech, SpeechCollector
from voxveil.errors import InvalidInputError, UnusableAudioError
from voxveil.lab.acoustics import Channel
from voxveil.lab.training.augment import at_speed, training_channel
from voxveil.lab.training.settings import ENOUGH_SPEAKERS

Speakers = Mapping[str, Sequence[Path]]

MAX_SPEAKERS = 2000
MAX_CLIPS = 20_000
MAX_CLIPS_A_SPEAKER = 60
MIN_SPEAKERS = 10
MIN_HELD_OUT, MAX_HELD_OUT = 4, 60
CLIPS_TO_ENROLL = 2
"""A speaker with this many clips can be enrolled and then tested."""

_HELD_OUT_SHARE, _AMPLE_HELD_OUT = 0.15, 20
_MANY_CLIPS = 6
_CLIP_SECONDS, _SHORTEST_CLIP_SECONDS = 5, 2
_VIEW_SECONDS = (3, 6)
_SPEEDS = (1, 0.94, 1.06, 0.88, 1.12)
_VIEWS_A_CLIP = 10
# Every voice needs a few views, to show how it varies.
_VIEWS_A_VOICE = 4
_THROUGH_A_CHANNEL = 0.6
# A speaker with one clip is still a new voice, and so is worth more than one clip.
_WORTH_OF_A_VOICE = 3


@dataclass(frozen=True)
class Voice:
    """One speaker's recordings, and how much of them training may use."""

    recordings: Sequence[Path]
    clips: int
    seconds: float

    def read(self, limit: int) -> list[Speech]:
        return list(itertools.islice(_clips(self.recordings, {}), min(limit, self.clips)))


@dataclass(frozen=True)
class Corpus:
    training: Sequence[Voice]
    held_out: Sequence[Voice]
    unusable: Mapping[Path, str]

    @classmethod
    def survey(
        cls, speakers: Speakers, min_minutes: float, rng: np.random.Generator, progress: Progress
    ) -> Corpus:
        """Measure a bounded sample of the speech, and set some speakers aside for the threshold."""
        names = sorted(speakers)
        chosen = rng.permutation(len(names))[:MAX_SPEAKERS]
        limit = min(MAX_CLIPS_A_SPEAKER, MAX_CLIPS // max(len(chosen), 1))
        voices: list[Voice] = []
        unusable: dict[Path, str] = {}
        for done, index in enumerate(chosen, 1):
            paths = speakers[names[index]]
            shuffled = [paths[at] for at in rng.permutation(len(paths))]
            seconds = [clip.seconds for clip in itertools.islice(_clips(shuffled, unusable), limit)]
            if seconds:
                voices.append(Voice(shuffled, len(seconds), sum(seconds)))
            progress("Reading the speech", done, len(chosen))
        _check_enough(voices, min_minutes, unusable)
        return cls(*_split(voices), unusable)

    @property
    def seconds(self) -> float:
        """Of speech to train on."""
        return sum(voice.seconds for voice in self.training)


def _check_enough(voices: list[Voice], min_minutes: float, unusable: Mapping[Path, str]) -> None:
    minutes = sum(voice.seconds for voice in voices) / 60
    repeated = sum(voice.clips >= CLIPS_TO_ENROLL for voice in voices)
    if repeated >= MIN_SPEAKERS and minutes >= min_minutes:
        return
    message = (
        f"Training needs {MIN_SPEAKERS} speakers who each have two recordings or 10 s of speech, "
        f"and {min_minutes:g} minutes of speech in all. "
        f"Found {repeated} such speakers and {int(minutes * 10) / 10} minutes. {ENOUGH_SPEAKERS}"
    )
    if unusable:
        path, reason = next(iter(unusable.items()))
        message += f" Unusable files: {len(unusable)}, such as {path}: {reason}"
    raise InvalidInputError(message)


def _split(voices: list[Voice]) -> tuple[list[Voice], list[Voice]]:
    """Hold out speakers evenly from the best recorded down, so both sides get each kind."""
    ranked = sorted(voices, key=lambda voice: -min(voice.clips, _MANY_CLIPS))
    # A threshold from few speakers needs a wide margin, so a small corpus gives up a larger share.
    share = _HELD_OUT_SHARE * len(voices)
    count = round(np.clip(max(share, min(2 * share, _AMPLE_HELD_OUT)), MIN_HELD_OUT, MAX_HELD_OUT))
    held = {*range(MIN_HELD_OUT - 1)}
    held |= set(np.linspace(len(held), len(voices) - 1, count - len(held)).astype(int).tolist())
    training = [voice for at, voice in enumerate(ranked) if at not in held]
    return training, [ranked[at] for at in sorted(held)]


@dataclass(frozen=True)
class Views:
    """At most `limit` excerpts of the training speech, one speaker at a time."""

    corpus: Corpus
    limit: int
    augment: bool
    speeds: Sequence[float] = _SPEEDS
    channel: Callable[[np.random.Generator], Channel] = training_channel

    def __len__(self) -> int:
        return sum(self._shares())

    def read(
        self, rng: np.random.Generator, progress: Progress, task: str
    ) -> Iterator[tuple[int, list[Speech]]]:
        """Batches with a number for their voice. A speaker at another speed is another voice."""
        labels, done, total = itertools.count(), 0, len(self)
        for voice, share in zip(self.corpus.training, self._shares(), strict=True):
            clips = voice.read(share)
            if len(clips) < min(share, voice.clips):
                raise InvalidInputError(f"{voice.recordings[0].parent} changed during training.")
            speeds = self.speeds[: max(1, share // _VIEWS_A_VOICE) if self.augment else 1]
            order = itertools.cycle(clips)
            for turn, speed in enumerate(speeds):
                batch = [
                    self._view(next(order), speed, rng) for _ in range(turn, share, len(speeds))
                ]
                if batch:
                    yield next(labels), batch
            done += share
            progress(task, done, total)

    def _shares(self) -> list[int]:
        clips = np.array([voice.clips for voice in self.corpus.training])
        worth = clips + _WORTH_OF_A_VOICE
        worth[self.limit // _VIEWS_A_VOICE :] = 0
        wanted = _VIEWS_A_CLIP * clips if self.augment else clips
        edges = np.cumsum(worth) * self.limit // worth.sum()
        shares: list[int] = np.minimum(np.diff(edges, prepend=0), wanted).tolist()
        return shares

    def _view(self, clip: Speech, speed: float, rng: np.random.Generator) -> Speech:
        if not self.augment:
            return clip
        length = int(rng.uniform(*_VIEW_SECONDS) * SAMPLE_RATE)
        start = rng.integers(max(1, len(clip.samples) - length))
        samples = at_speed(clip.samples[start : start + length], speed)
        if rng.random() < _THROUGH_A_CHANNEL:
            samples = self.channel(rng)(samples, rng)
        return Speech(samples, len(samples) / SAMPLE_RATE)


def _clips(recordings: Sequence[Path], unusable: dict[Path, str]) -> Iterator[Speech]:
    """Cut long recordings, and join those of a word or two."""
    collector = SpeechCollector()
    for path in recordings:
        before, filled = collector.seconds, False
        try:
            for block in blocks(path):
                collector.add(block)
                if collector.full:
                    yield from _cut(collector.speech())
                    collector, filled = SpeechCollector(), True
        except (UnusableAudioError, InvalidInputError) as error:
            unusable[path] = str(error)
        if not filled and collector.seconds == before:
            unusable.setdefault(path, "No speech was heard.")
        if collector.seconds >= _SHORTEST_CLIP_SECONDS:
            yield from _cut(collector.speech())
            collector = SpeechCollector()


def _cut(speech: Speech) -> list[Speech]:
    count = max(1, int(speech.seconds // _CLIP_SECONDS))
    return [Speech(part, speech.seconds / count) for part in np.array_split(speech.samples, count)]
