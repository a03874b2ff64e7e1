"""The speech in a recording, or the reason why there is none to use."""

import math
from dataclasses import dataclass, field

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.audio.decode import SAMPLE_RATE, AudioInput, Tap, blocks
from voxveil.audio.detector import AHEAD, BEHIND, HOP, THRESHOLD, Flags, speech_probabilities
from voxveil.errors import UnusableAudioError

MIN_SECONDS = 1.5
FEWEST_SECONDS = 0.1
"""However little a caller asks for, a model needs several frames."""
MAX_SPEECH_SECONDS = 30
MAX_READ_SECONDS = 3600
NO_SPEECH = "There is sound, but no speech. Speak closer, or somewhere quieter."
LEVEL = 0.05
"""The root mean square of every `Speech`, so that no model sees how loud a recording was."""

HOPS_PER_SECOND = SAMPLE_RATE // HOP
WINDOW, MARGIN = 600, 8
"""In hops: the most that is judged at once, and the pause kept on each side of speech."""
QUIETEST_SOUND = 2e-4


@dataclass(frozen=True, eq=False)
class Speech:
    """Mono 16 kHz samples with long pauses cut, and how many seconds of them are speech."""

    samples: Floats = field(repr=False)
    seconds: float


@dataclass(frozen=True)
class _Hops:
    """The hops that are worth keeping, one to a row, and which of them are speech."""

    rows: Floats
    spoken: Flags


class SpeechCollector:
    """Gathers the first `max_seconds` of speech from a stream, in flat memory.

    The result does not depend on how the stream is cut into blocks, and may be asked for at any
    time. Asking judges only the new audio, with about two seconds before it. The verdict on the
    last 0.76 s is provisional.
    """

    def __init__(self, max_seconds: float = MAX_SPEECH_SECONDS) -> None:
        self._max_hops = max_seconds * HOPS_PER_SECOND
        self._settled: list[_Hops] = []
        self._settled_speech = 0
        self._provisional = _Hops(np.zeros((0, HOP), np.float32), np.zeros(0, bool))
        self._blocks: list[Floats] = []
        self._held = 0
        # Of the hops held, how many are settled and only context, and how many have been judged.
        self._context = self._judged = 0
        self._swing = 0.0

    def add(self, block: Floats) -> None:
        """Take more mono 16 kHz samples."""
        if self.full:
            return
        self._blocks.append(np.array(block, np.float32))
        self._held += len(block)
        while self._held >= WINDOW * HOP and not self.full:
            self._judge()

    @property
    def full(self) -> bool:
        """True once more audio is known to change nothing."""
        return self._settled_speech >= self._max_hops

    @property
    def seconds(self) -> float:
        """The speech so far."""
        if self._held // HOP > self._judged and not self.full:
            self._judge()
        hops = self._settled_speech + int(self._provisional.spoken.sum())
        return min(hops, self._max_hops) / HOPS_PER_SECOND

    def speech(self, min_seconds: float = MIN_SECONDS) -> Speech:
        """The speech so far, or UnusableAudioError if there is too little."""
        seconds, needed = self.seconds, max(min_seconds, FEWEST_SECONDS)
        if seconds < needed:
            raise self._refusal(seconds, needed)
        parts = [*self._settled, self._provisional]
        spoken = np.concatenate([part.spoken for part in parts])
        wanted = spoken.cumsum() - spoken < self._max_hops
        samples = np.concatenate([part.rows for part in parts])[: wanted.sum()].ravel()
        samples -= samples.mean()
        samples *= LEVEL / samples.std()
        return Speech(samples, seconds)

    def _judge(self) -> None:
        held = self._blocks[0] if len(self._blocks) == 1 else np.concatenate(self._blocks)
        count = min(len(held) // HOP, WINDOW)
        rows = held[: count * HOP].reshape(count, HOP)
        probabilities = speech_probabilities(rows.ravel())
        spoken = probabilities > THRESHOLD
        near = np.convolve(spoken, np.ones(2 * MARGIN + 1))[MARGIN:-MARGIN] > 0
        kept = np.flatnonzero(near & (probabilities > 0))
        end = max(self._context, count - AHEAD - MARGIN)
        _, final, recent = np.split(kept, kept.searchsorted([self._context, end]))
        if len(final):
            self._settled.append(_Hops(rows[final], spoken[final]))
            self._settled_speech += int(spoken[final].sum())
        self._provisional = _Hops(rows[recent], spoken[recent])
        if self._swing < QUIETEST_SOUND:
            self._swing = float(np.ptp(rows))
        dropped = max(0, end - BEHIND - MARGIN)
        self._blocks, self._held = [held[dropped * HOP :]], len(held) - dropped * HOP
        self._context, self._judged = end - dropped, count - dropped

    def _refusal(self, seconds: float, needed: float) -> UnusableAudioError:
        if seconds:
            heard = math.floor(10 * seconds) / 10
            return UnusableAudioError(
                "too_short", f"Only {heard} s of speech was heard. At least {needed:g} s is needed."
            )
        if self._swing < QUIETEST_SOUND:
            return UnusableAudioError(
                "silence", "The recording is silent. Check that the microphone is not muted."
            )
        return UnusableAudioError("no_speech", NO_SPEECH)


def read_speech(
    source: AudioInput,
    *,
    min_seconds: float = MIN_SECONDS,
    max_seconds: float = MAX_SPEECH_SECONDS,
    tap: Tap | None = None,
) -> Speech:
    """The first `max_seconds` of speech within the first hour of a recording."""
    collector, read = SpeechCollector(max_seconds), 0
    for block in blocks(source, tap):
        collector.add(block)
        read += len(block)
        if collector.full:
            break
        if read >= MAX_READ_SECONDS * SAMPLE_RATE:
            if collector.seconds < min_seconds:
                raise UnusableAudioError(
                    "no_speech",
                    f"There is too little speech in the first {MAX_READ_SECONDS // 60} minutes, "
                    "which is all that is read.",
                )
            break
    return collector.speech(min_seconds)
