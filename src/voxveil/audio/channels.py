"""The speech on each channel, where channels carry different sounds, as the sides of a call do."""

from collections import defaultdict
from contextlib import suppress

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.audio.decode import resampled
from voxveil.audio.speech import Speech, SpeechCollector
from voxveil.errors import UnusableAudioError

APART_DB = 5
"""In ordinary stereo the channels rise and fall together, and their balance wavers by less."""
_LEVELS_A_SECOND = 10
_RANGE = 1e-3  # of power. Below this share of the loudest moment, there is only hiss.


def channels_apart(columns: Floats, rate: int) -> tuple[int, ...]:
    """The loudest channel and the one that follows it least, or none if all follow it."""
    hop, channels = rate // _LEVELS_A_SECOND, columns.shape[1]
    if channels < 2 or len(columns) < 2 * hop:
        return ()
    hops = columns[: len(columns) // hop * hop].T.reshape(channels, -1, hop)
    power = np.ascontiguousarray(hops).var(axis=2)
    levels = 10 * np.log10(power + _RANGE * power.max() + 1e-12)
    loudest = int(power.sum(axis=1).argmax())
    wavering = (levels - levels[loudest]).std(axis=1)
    return (loudest, int(wavering.argmax())) if wavering.max() > APART_DB else ()


class ChannelCollector:
    """Gathers each channel's own speech, in flat memory. Ordinary stereo leaves it empty."""

    def __init__(self, max_seconds: float) -> None:
        self._collectors: dict[int, SpeechCollector]
        self._collectors = defaultdict(lambda: SpeechCollector(max_seconds))

    def add(self, columns: Floats, rate: int) -> None:
        """Take about a second of samples, with a column for each channel."""
        for channel in channels_apart(columns, rate):
            if not (collector := self._collectors[channel]).full:
                for block in resampled([columns[:, [channel]]], rate):
                    collector.add(block)

    def speeches(self) -> list[Speech]:
        """One for each channel that has enough speech to judge."""
        found = []
        for _, collector in sorted(self._collectors.items()):
            with suppress(UnusableAudioError):
                found.append(collector.speech())
        return found
