"""From whatever the caller gave as audio to speech."""

import numbers
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeAlias, cast

from voxveil._util.arrays import Floats
from voxveil.audio.decode import AudioInput
from voxveil.audio.microphone import Microphone
from voxveil.audio.speech import Speech, read_speech
from voxveil.errors import InvalidInputError, TooLargeError, UnusableAudioError
from voxveil.models.contract import SpeakerModel
from voxveil.models.live import listen_for_probe

MAX_RECORDINGS = 1000


Audio: TypeAlias = AudioInput | Speech | Microphone | None
Recordings: TypeAlias = Audio | Iterable[Audio]


def hear(audio: Audio, seconds: float) -> Speech:
    """The speech in a recording. A microphone, which None stands for, listens for `seconds`."""
    if isinstance(audio, Microphone | None):
        return (audio or Microphone()).listen(seconds)
    return audio if isinstance(audio, Speech) else read_speech(audio)


def probe_of(model: SpeakerModel, audio: Audio) -> Floats:
    """The model's view of one utterance. From a microphone it is made while the person speaks."""
    if isinstance(audio, Microphone | None):
        return listen_for_probe(model, audio or Microphone())
    return model.probe(hear(audio, 0))


def hear_all(recordings: Recordings, seconds: float) -> list[Speech]:
    """The speech in one recording or in each of several. An error names the one at fault."""
    several = (
        [cast(Audio, recordings)]
        if _is_one(recordings)
        else list(cast(Iterable[Audio], recordings))
    )
    if not several:
        raise InvalidInputError("Give at least one recording.")
    if len(several) > MAX_RECORDINGS:
        raise TooLargeError(f"Give at most {MAX_RECORDINGS} recordings for one person.")
    heard = []
    for number, audio in enumerate(several, 1):
        where = os.fspath(audio) if isinstance(audio, str | os.PathLike) else f"Recording {number}"
        with _naming(where):
            heard.append(hear(audio, seconds))
    return heard


def _is_one(recordings: Recordings) -> bool:
    if isinstance(recordings, tuple) and len(recordings) == 2:
        return isinstance(recordings[1], numbers.Number)
    is_single = isinstance(recordings, str | bytes | bytearray | memoryview)
    is_stream_or_array = hasattr(recordings, "read") or hasattr(recordings, "shape")
    return is_single or is_stream_or_array or not isinstance(recordings, Iterable)


@contextmanager
def _naming(where: str) -> Iterator[None]:
    try:
        yield
    except UnusableAudioError as error:
        raise UnusableAudioError(error.reason, f"{where}: {error}") from None
