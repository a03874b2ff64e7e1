"""Embedding a person's speech while they are still speaking.

A network looks at a whole utterance at once, so it cannot be fed as a stream. Instead, all the
speech so far is embedded at each pause, and just before there is enough. If the recording ends in
a pause, the result is ready. If it ends in mid-word, only a short tail is left to embed.
"""

from contextlib import suppress

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.audio.decode import SAMPLE_RATE
from voxveil.audio.endpoint import Endpointer
from voxveil.audio.microphone import Microphone
from voxveil.audio.speech import MIN_SECONDS, Speech, SpeechCollector
from voxveil.errors import UnusableAudioError
from voxveil.models.contract import SpeakerModel

LOGIN_SECONDS = 4
TAIL_SECONDS = 0.3
MAX_TAIL_SECONDS = 1


def listen_for_probe(
    model: SpeakerModel, microphone: Microphone, seconds: float = LOGIN_SECONDS
) -> Floats:
    """The probe of up to `seconds` of speech, ready almost as soon as the last sample arrives."""
    listener = ProbeListener(model, seconds)
    microphone.feed(listener.add, lambda: listener.seconds_needed)
    return listener.finish()


class ProbeListener:
    """Live speech, until there is enough for a probe."""

    def __init__(self, model: SpeakerModel, seconds: float = LOGIN_SECONDS) -> None:
        self._heard, self._draft = Endpointer(seconds, MIN_SECONDS), Draft(model, seconds)
        self._drafting = model.card.kind == "embedding"

    @property
    def seconds_needed(self) -> float:
        return self._heard.seconds_needed

    def add(self, block: Floats) -> bool:
        """Take mono 16 kHz samples. True when the recording should end."""
        if not (over := self._heard.add(block)) and self._drafting:
            self._draft.refresh(self._heard.collector)
        return over

    def finish(self) -> Floats:
        return self._draft.finish(self._heard.speech())


class Draft:
    """The embedding of most of the speech so far, on the way to `seconds` of it."""

    def __init__(self, model: SpeakerModel, seconds: float) -> None:
        self._model, self._nearly = model, seconds - TAIL_SECONDS
        self._probe: Floats | None = None
        self._embedded = self._seen = 0.0

    def refresh(self, collector: SpeechCollector) -> None:
        seconds = collector.seconds
        pausing, self._seen = seconds <= self._seen, seconds
        due = (pausing and seconds != self._embedded) or self._embedded < self._nearly <= seconds
        if due and seconds >= MIN_SECONDS:
            self.embed(collector.speech())

    def embed(self, speech: Speech) -> None:
        self._probe, self._embedded = None, speech.seconds
        with suppress(UnusableAudioError):  # what follows may yet make it a voice
            self._probe = self._model.probe(speech)

    def finish(self, speech: Speech) -> Floats:
        fresh = speech.seconds - self._embedded
        if self._probe is None or not 0 <= fresh <= MAX_TAIL_SECONDS:
            return self._model.probe(speech)
        if not fresh:
            return self._probe
        seconds = max(fresh, TAIL_SECONDS)
        tail = Speech(speech.samples[-round(seconds * SAMPLE_RATE) :], seconds)
        try:
            merged = self._embedded * self._probe + fresh * self._model.probe(tail)
        except UnusableAudioError:  # a scrap of a word need not sound like a voice
            return self._probe
        unit: Floats = merged / np.linalg.norm(merged)
        return unit
