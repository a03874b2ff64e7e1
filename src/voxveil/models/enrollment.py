"""What an enrolment asks of its recordings: enough speech, counted once, all from one person."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.audio.speech import MIN_SECONDS, Speech
from voxveil.errors import UnusableAudioError
from voxveil.models.contract import SpeakerModel
from voxveil.models.repeats import RepeatFilter
from voxveil.models.speaker_count import Recording, are_two_people, require_one_speaker

ENROLLMENT_SECONDS = 8
AMPLE_SECONDS = 300
"""More speech does not help. The checks compare all of it with itself, so this bounds them too."""


@dataclass(frozen=True)
class EnrollmentSpeech:
    probes: list[Floats] = field(repr=False)
    seconds: float
    notes: tuple[str, ...]
    """A sentence for each recording that was not used as it was given."""


class VoiceCollector:
    """Takes one person's recordings in turn. A label is what messages call a recording."""

    def __init__(self, model: SpeakerModel) -> None:
        self._model, self._repeats = model, RepeatFilter()
        self._used: list[Recording] = []
        self._short: list[tuple[str, Speech]] = []
        self._unusable: UnusableAudioError | None = None
        self.notes: list[str] = []

    @property
    def full(self) -> bool:
        return self._seconds >= AMPLE_SECONDS

    def add(self, label: str, speech: Speech, channels: Sequence[Speech] = ()) -> None:
        """`channels` is the speech on each channel, if they carry different sounds."""
        if any(are_two_people(self._model, channels[0], other) for other in channels[1:]):
            raise UnusableAudioError(
                "different_speakers",
                f"There seem to be different people on the channels of {label}. "
                "Give only the channel of the person to enrol.",
            )
        if speech.seconds >= MIN_SECONDS:
            self._use(label, speech)
            return
        self._short.append((label, speech))
        if sum(short.seconds for _, short in self._short) >= ENROLLMENT_SECONDS:
            self._join_short()

    def skip(self, label: str, error: UnusableAudioError) -> None:
        self._unusable = self._unusable or UnusableAudioError(error.reason, f"{label}: {error}")
        self.notes.append(f"Skipped {label}: {error}")

    def finish(self) -> EnrollmentSpeech:
        """The voice, or UnusableAudioError if it would make a poor template."""
        self._join_short()
        if self._unusable and not self._used and len(self.notes) == 1:
            raise self._unusable
        if self._seconds < ENROLLMENT_SECONDS:
            missing = math.ceil(round(10 * (ENROLLMENT_SECONDS - self._seconds), 3)) / 10
            advice = (
                f"Enrolment needs {ENROLLMENT_SECONDS} s of speech, so {missing} s is missing. "
                "Add a recording, or speak for longer."
            )
            reason = self._unusable.reason if self._unusable and not self._used else "too_short"
            raise UnusableAudioError(reason, " ".join([advice, *self.notes[:5]]))
        require_one_speaker(self._model, self._used)
        return EnrollmentSpeech(
            [used.probe for used in self._used], self._seconds, tuple(self.notes)
        )

    @property
    def _seconds(self) -> float:
        return round(sum(used.speech.seconds for used in self._used), 2)

    def _use(self, label: str, speech: Speech) -> None:
        new = self._repeats.new_part(speech)
        if new is None:
            self.notes.append(f"Skipped {label}: It repeats speech that was already given.")
            return
        try:
            self._used.append(Recording(label, new, self._model.probe(new)))
        except UnusableAudioError as error:
            self.skip(label, error)
            return
        if new is not speech:
            repeated = speech.seconds - new.seconds
            self.notes.append(f"Left out {repeated:.1f} s of {label}, which repeats other speech.")

    def _join_short(self) -> None:
        """Alone, a short clip would make a poor probe and count for as much as a long one."""
        short, self._short = self._short, []
        label = " + ".join(label for label, _ in short)
        seconds = sum(speech.seconds for _, speech in short)
        if seconds >= MIN_SECONDS:
            self.notes.append(f"Joined {label}, since each is under {MIN_SECONDS} s of speech.")
            self._use(label, Speech(np.concatenate([each.samples for _, each in short]), seconds))
        elif short:
            self.notes.append(f"Skipped {label}: It has under {MIN_SECONDS} s of speech.")
