"""A live reading of a prompt, which ends by itself after the last digit."""

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.audio.decode import SAMPLE_RATE
from voxveil.audio.speech import Speech, SpeechCollector
from voxveil.errors import UnusableAudioError
from voxveil.prompt.checker import Checker
from voxveil.prompt.decision import check_digits

STEP_SECONDS = 0.1
PAUSE_SECONDS = 0.2
"""The digits are looked for after a pause of this length."""
UNBROKEN_SECONDS = 2.0
"""And after this much speech without a pause, in case a radio is on."""
SECONDS_PER_DIGIT = 0.1
"""Nobody is quicker, so less speech is not worth a look."""
PATIENCE_SECONDS, FIRST_PATIENCE_SECONDS = 2.5, 8.0
MAX_SECONDS = 20.0
LEAD_SECONDS = 2
"""What is kept from before the first word that the detector notices."""


class Listener:
    """The network runs at pauses, so the answer is usually there when the recording ends."""

    def __init__(self, checker: Checker, digits: str) -> None:
        check_digits(digits)
        self._checker, self._digits = checker, digits
        self._collector = SpeechCollector()
        self._held: Floats = np.zeros(0, np.float32)
        self._samples = self._stepped = 0
        self._most = self._last_word = self._checked = 0.0
        self._reading: Speech | None = None
        self._over = False

    def add(self, block: Floats) -> bool:
        """Take mono 16 kHz samples. True once the digits were read, or the reader has stopped."""
        if not self._over:
            block = block[: round(MAX_SECONDS * SAMPLE_RATE) - self._samples]
            self._collector.add(block)
            self._held = np.concatenate([self._held, block])
            self._samples += len(block)
            self._over = self._samples >= MAX_SECONDS * SAMPLE_RATE or self._step()
        return self._over

    def finish(self) -> Speech:
        """Only the audio of the digits, or UnusableAudioError."""
        return self._reading or self._check()

    def _step(self) -> bool:
        if self._samples - self._stepped < STEP_SECONDS * SAMPLE_RATE:
            return False
        self._stepped = self._samples
        elapsed, spoken = self._samples / SAMPLE_RATE, self._collector.seconds
        if spoken > self._most:
            self._most, self._last_word = spoken, elapsed
        if not self._most:
            self._held = self._held[-LEAD_SECONDS * SAMPLE_RATE :]
        quiet, fresh = elapsed - self._last_word, self._most - self._checked
        # Half a step's allowance keeps rounding from costing a whole one.
        paused = fresh > 0 and quiet > PAUSE_SECONDS - STEP_SECONDS / 2
        if (paused or fresh >= UNBROKEN_SECONDS) and spoken >= SECONDS_PER_DIGIT * len(
            self._digits
        ):
            self._checked = self._most
            try:
                self._reading = self._check()
            except UnusableAudioError:
                pass  # more may be coming
            else:
                return True
        return quiet >= (PATIENCE_SECONDS if self._checked else FIRST_PATIENCE_SECONDS)

    def _check(self) -> Speech:
        return self._checker.check(self._digits, (self._held, SAMPLE_RATE))
