"""When a person who was asked to speak has said enough."""

from voxveil._util.arrays import Floats
from voxveil.audio.decode import SAMPLE_RATE
from voxveil.audio.speech import MAX_SPEECH_SECONDS, MIN_SECONDS, Speech, SpeechCollector

PAUSE_SECONDS = 1.2
PATIENCE_SECONDS = 10


class Endpointer:
    """Waits for `seconds` of speech, or `min_seconds` and then a pause.

    It gives up after twice the time and ten seconds more.
    """

    def __init__(self, seconds: float, min_seconds: float | None = None) -> None:
        self.collector = SpeechCollector(max(seconds, MAX_SPEECH_SECONDS))
        self.seconds_needed = self._wanted = seconds
        self._enough = seconds if min_seconds is None else min_seconds
        self._elapsed = self._most = self._last_word = 0.0

    def add(self, block: Floats) -> bool:
        """Take mono 16 kHz samples. True when the recording should end."""
        self._elapsed += len(block) / SAMPLE_RATE
        self.collector.add(block)
        spoken = self.collector.seconds
        self.seconds_needed = max(0, self._wanted - spoken)
        if spoken > self._most:
            self._most, self._last_word = spoken, self._elapsed
        paused = spoken >= self._enough and self._elapsed - self._last_word >= PAUSE_SECONDS
        overdue = self._elapsed >= 2 * self._wanted + PATIENCE_SECONDS
        return spoken >= self._wanted or paused or overdue

    def speech(self) -> Speech:
        """Raises UnusableAudioError if too little was said."""
        return self.collector.speech(min(self._enough, MIN_SECONDS))
