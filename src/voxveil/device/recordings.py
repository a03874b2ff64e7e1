"""From whatever the caller gave as audio to speech."""

import numbers
import os
from collections.abc import Iterable
from typing import TypeAlias, cast

from voxveil.audio.channels import ChannelCollector
from voxveil.audio.decode import AudioInput
from voxveil.audio.microphone import Microphone
from voxveil.audio.speech import Speech, read_speech
from voxveil.errors import InvalidInputError, TooLargeError, UnusableAudioError
from voxveil.models.contract import SpeakerModel
from voxveil.models.enrollment import ENROLLMENT_SECONDS, EnrollmentSpeech, VoiceCollector

MAX_RECORDINGS = 1000
_SHORTEST_CLIP_SECONDS = 0.2
_CHANNEL_SECONDS = 6


Audio: TypeAlias = AudioInput | Speech | Microphone | None
Recordings: TypeAlias = Audio | Iterable[Audio]


def hear_voice(
    model: SpeakerModel, recordings: Recordings, listen_seconds: float = ENROLLMENT_SECONDS
) -> EnrollmentSpeech:
    """One person's voice, from one recording or several. None stands for the microphone."""
    several = (
        [cast(Audio, recordings)]
        if _is_one(recordings)
        else list(cast(Iterable[Audio], recordings))
    )
    if not several:
        raise InvalidInputError("Give at least one recording.")
    if len(several) > MAX_RECORDINGS:
        raise TooLargeError(f"Give at most {MAX_RECORDINGS} recordings for one person.")
    return collect_voice(VoiceCollector(model), several, listen_seconds)


def collect_voice(
    collector: VoiceCollector,
    recordings: Iterable[Audio],
    listen_seconds: float = ENROLLMENT_SECONDS,
) -> EnrollmentSpeech:
    for number, audio in enumerate(recordings, 1):
        label = os.fspath(audio) if isinstance(audio, str | os.PathLike) else f"recording {number}"
        if collector.full:
            collector.notes.append(f"Skipped {label} and any after it: There is ample speech.")
            break
        channels = ChannelCollector(_CHANNEL_SECONDS)
        try:
            speech = _hear(audio, listen_seconds, channels)
        except UnusableAudioError as error:
            collector.skip(label, error)
        else:
            collector.add(label, speech, channels.speeches())
    return collector.finish()


def _hear(audio: Audio, listen_seconds: float, channels: ChannelCollector) -> Speech:
    if isinstance(audio, Microphone | None):
        return (audio or Microphone()).listen(listen_seconds)
    if isinstance(audio, Speech):
        return audio
    return read_speech(audio, min_seconds=_SHORTEST_CLIP_SECONDS, tap=channels.add)


def _is_one(recordings: Recordings) -> bool:
    if isinstance(recordings, tuple) and len(recordings) == 2:
        return isinstance(recordings[1], numbers.Number)
    is_single = isinstance(recordings, str | bytes | bytearray | memoryview)
    is_stream_or_array = hasattr(recordings, "read") or hasattr(recordings, "shape")
    return is_single or is_stream_or_array or not isinstance(recordings, Iterable)
