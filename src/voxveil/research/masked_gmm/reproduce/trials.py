"""The trials of the masked GMM-UBM paper, and harder ones across sessions."""

from dataclasses import dataclass

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.lab.inputs.sessions import largest_and_rest
from voxveil.models.gmm_ubm import Enrollment, GmmUbm
from voxveil.research.reproduction.speakers import Clip, Speakers

FOLDS = 10


@dataclass(frozen=True, eq=False)
class Round:
    """Every enrolment meets every test."""

    enrollments: list[list[Clip]]
    tests: list[Clip]

    def probes(self, row: int) -> list[Floats]:
        return [clip.probe for clip in self.enrollments[row]]


def nine_tenths(speakers: Speakers, enrolled: list[str]) -> list[Round]:
    """Nine in ten of a speaker's recordings enrol and the rest test, each tenth in its turn."""
    rounds = [
        Round(
            [[c for n, c in enumerate(speakers[name]) if n % FOLDS != fold] for name in enrolled],
            [clip for clips in speakers.values() for clip in clips[fold::FOLDS]],
        )
        for fold in range(FOLDS)
    ]
    return [each for each in rounds if each.tests]


def across_sessions(speakers: Speakers, enrolled: list[str]) -> list[Round]:
    """A speaker's largest session enrols and the others test. Empty if nobody has two."""
    split = {
        name: largest_and_rest(clips, lambda clip: clip.session) for name, clips in speakers.items()
    }
    enrollments = [split[name][0] for name in enrolled if split[name][1]]
    tests = [clip for largest, others in split.values() for clip in others or largest]
    return [Round(enrollments, tests)] if enrollments else []


def plain_scores(
    model: GmmUbm, rounds: list[Round], enrollment: Enrollment | None = None
) -> tuple[Floats, Floats]:
    """The genuine scores and the impostors'."""
    scores, genuine = [], []
    for each in rounds:
        frames = np.concatenate([clip.probe for clip in each.tests]).astype(np.float32)
        lengths = np.array([len(clip.probe) for clip in each.tests])
        background = model.ubm.log_likelihoods(frames)
        for row, clips in enumerate(each.enrollments):
            speaker = model.speaker_gmm(model.template(each.probes(row), enrollment))
            ratios = speaker.log_likelihoods(frames) - background
            scores.append(np.add.reduceat(ratios, lengths.cumsum() - lengths) / lengths)
            genuine += [clip.speaker == clips[0].speaker for clip in each.tests]
    joined, mask = np.concatenate(scores), np.array(genuine)
    return joined[mask], joined[~mask]
