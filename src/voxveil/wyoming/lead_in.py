"""The end of the assistant's own sentence, which a satellite can catch as it starts to listen."""

from contextlib import suppress

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.audio.decode import SAMPLE_RATE
from voxveil.audio.detector import HOP, speech_frames
from voxveil.audio.speech import Speech
from voxveil.device.gallery.clusters import SAME, Clusters, Sample
from voxveil.errors import UnusableAudioError
from voxveil.models.contract import SpeakerModel

ALONE_SECONDS = 2
"""Less speech than this, under way from the start, may be the assistant and nobody else."""
# In hops of 20 ms.
_ONSET, _EARLIEST, _LATEST, _LEAST_LEFT = 15, 15, 145, 35
_DIP, _DIPS_APART, _COMPARED = 7, 12, 150
_TRIES = 2


def is_under_way(opening: Floats) -> bool:
    """Whether audio, of which this is the first second, begins in the middle of speech."""
    return len(opening) >= _ONSET * HOP and bool(speech_frames(opening)[:_ONSET].any())


def split_lead_in(model: SpeakerModel, speech: Speech) -> tuple[Speech, Speech] | None:
    """The speech before and after a change of voice in its first 3 s, if there is one."""
    if model.card.kind != "embedding":
        return None
    voices, samples, likeness = Clusters(model), speech.samples, {}

    def part(start: int, end: int) -> Speech:
        some = samples[start:end]
        return Speech(some, speech.seconds * len(some) / len(samples))

    def sample(start: int, end: int) -> Sample:
        some = part(start, end)
        return Sample(model.probe(some), len(some.samples) / SAMPLE_RATE)

    for cut in _quietest_dips(samples):
        with suppress(UnusableAudioError):
            likeness[cut] = voices.likeness(sample(0, cut), sample(cut, cut + _COMPARED * HOP))
    if min(likeness.values(), default=SAME) >= SAME:
        return None
    cut = min(likeness, key=likeness.__getitem__)
    return part(0, cut), part(cut, len(samples))


def _quietest_dips(samples: Floats) -> list[int]:
    """Where one voice is likeliest to give way to another, in samples."""
    hops = len(samples) // HOP
    power = np.convolve(samples[: hops * HOP].reshape(hops, HOP).var(axis=1), np.ones(_DIP), "same")
    dips = [
        at
        for at in range(_EARLIEST, min(_LATEST, hops - _LEAST_LEFT))
        if power[at] == power[at - _DIPS_APART : at + _DIPS_APART + 1].min()
    ]
    return [at * HOP for at in sorted(dips, key=lambda at: power[at])[:_TRIES]]
