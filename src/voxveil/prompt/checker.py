"""From a recording to the part of it in which a prompt's digits were read."""

import functools

import numpy as np

from voxveil._util.arrays import Floats
from voxveil._util.progress import Progress, no_progress
from voxveil._util.settings import PathLike
from voxveil.audio.decode import SAMPLE_RATE, AudioInput, blocks
from voxveil.audio.runtime import inference_session
from voxveil.audio.speech import LEVEL, MIN_SECONDS, Speech, read_speech
from voxveil.errors import UnusableAudioError
from voxveil.prompt.decision import check_digits, decide
from voxveil.prompt.graph import prompt_graph

HOP, OFFSET = 384, 256
"""In samples: the encoder's frame step, and where the middle of its first frame begins."""
FEWEST_SAMPLES, MAX_SECONDS = 4000, 30

_ADVICE = {
    "misread": "Those were not the digits shown. Read them again, in English and one at a time.",
    "two_voices": "Another voice was heard during the digits. Read them again where it is quiet.",
    "too_fast": "The digits were read too quickly to recognise a voice. Read them more slowly.",
}
REASONS = frozenset(_ADVICE)
"""The reasons of the `UnusableAudioError`s that mean "read it again"."""


class Checker:
    """Threads may share one."""

    def __init__(self, graph: bytes) -> None:
        self._session = inference_session(graph, threads=1)

    def frames(self, samples: Floats) -> tuple[Floats, Floats]:
        """Each frame's phone costs, and its probability of holding two voices."""
        padded = np.pad(samples, (0, max(0, FEWEST_SAMPLES - len(samples))))
        costs, overlap = self._session.run(["costs", "overlap"], {"samples": levelled(padded)})
        return costs[0], overlap[0, 0]

    def check(self, digits: str, audio: AudioInput, min_seconds: float = MIN_SECONDS) -> Speech:
        """Only the audio of the digits, or UnusableAudioError.

        Pauses are not cut first, since the speech detector can take a lone digit for a noise.
        """
        samples = _beginning(audio)
        decision = decide(digits, *self.frames(samples))
        if decision.fault:
            read_speech((samples, SAMPLE_RATE), min_seconds=0)  # its refusal would say more
            raise _refusal(decision.fault)
        places = OFFSET + HOP * np.flatnonzero(decision.kept)[:, None] + np.arange(HOP)
        if (seconds := places.size / SAMPLE_RATE) < min_seconds:
            raise _refusal("too_fast")
        return Speech(levelled(samples.take(places.ravel(), mode="clip")), seconds)


def load_checker(folder: PathLike | None = None, progress: Progress = no_progress) -> Checker:
    """The encoder is looked for in `folder` or VOXVEIL_MODELS, and otherwise downloaded."""
    return Checker(prompt_graph(folder, progress))


_default_checker = functools.cache(load_checker)


def was_read(digits: str, audio: AudioInput) -> bool:
    """Whether one voice reads these digits in English, within the first 30 s.

    A recording without speech gives False. A file that cannot be decoded raises an error.
    """
    check_digits(digits)
    try:
        _default_checker().check(digits, audio, min_seconds=0)
    except UnusableAudioError as error:
        if error.reason in {*REASONS, "silence", "no_speech", "too_short"}:
            return False
        raise
    return True


def levelled(samples: Floats) -> Floats:
    return np.asarray((samples - samples.mean()) * (LEVEL / (samples.std() or 1)), np.float32)


def _beginning(audio: AudioInput) -> Floats:
    held, room = [np.zeros(0, np.float32)], MAX_SECONDS * SAMPLE_RATE
    for block in blocks(audio):
        held.append(block[:room])
        if (room := room - len(block)) <= 0:
            break
    return np.concatenate(held)


def _refusal(reason: str) -> UnusableAudioError:
    return UnusableAudioError(reason, _ADVICE[reason])
