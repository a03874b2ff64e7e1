"""The speakers in three groups: background, validation, and those kept for a threshold."""

from dataclasses import dataclass

from voxveil.errors import InvalidInputError
from voxveil.lab.training.settings import ENOUGH_SPEAKERS
from voxveil.research.fmpm_caes.classifiers import FRONT_END
from voxveil.research.fmpm_caes.features.fused import Fused
from voxveil.research.fmpm_caes.training.recordings import Recordings, TrialSet

MIN_SPEAKERS = 12


@dataclass(frozen=True)
class Limits:
    """The most speech that a search uses, however large the folder."""

    validation_speakers: int = 30
    calibration_speakers: int = 40
    background_recordings: int = 250


@dataclass(frozen=True, eq=False)
class SpeakerSplit:
    background: list[list[Fused]]
    """Each speaker's recordings."""
    validation: TrialSet
    held_out: list[str]
    fingerprint: object
    """Stands for all this speech in a checkpoint."""

    @classmethod
    def of(cls, recordings: Recordings, limits: Limits) -> "SpeakerSplit":
        testable = recordings.testable()
        if len(testable) < MIN_SPEAKERS:
            raise InvalidInputError(
                f"The search needs {MIN_SPEAKERS} speakers with two recordings or more, "
                f"and found {len(testable)}. {ENOUGH_SPEAKERS}"
            )
        validation = testable[: min(len(testable) // 3, limits.validation_speakers)]
        rest = testable[len(validation) :]
        held_out = rest[: min(len(rest) * 2 // 3, limits.calibration_speakers)]
        others = recordings.others(validation + held_out)[: limits.background_recordings]
        background = recordings.each(others, limits.background_recordings // len(others))
        if len(background) < 2:
            raise InvalidInputError("Too few background speakers have a usable recording.")
        enrolled = len(validation) * 4 // 5
        trials = recordings.cross_session(
            validation[:enrolled], validation[enrolled:], enroll=5, test=8
        )
        return cls(background, trials, held_out, (FRONT_END, limits, recordings.fingerprint()))
