"""The two sets of trials, and the paper's measures on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.errors import InvalidInputError
from voxveil.lab.metrics import eer, rates
from voxveil.research.fmpm_caes.caes.blocks import as_received
from voxveil.research.fmpm_caes.classifiers import Classifier
from voxveil.research.fmpm_caes.features.fused import Fused
from voxveil.research.fmpm_caes.model import Selection
from voxveil.research.fmpm_caes.training.recordings import Recordings, TrialSet

# Twenty speakers then give the paper's 100 training and 80 test utterances.
ENROLLMENTS, TESTS = 5, 4


@dataclass(frozen=True)
class Protocols:
    """The speakers are halved, and each half is enrolled in turn."""

    like_the_paper: list[TrialSet]
    with_strangers: list[TrialSet]

    @classmethod
    def of(cls, recordings: Recordings, names: Sequence[str]) -> "Protocols":
        if len(names) < 4:
            raise InvalidInputError(
                f"The tests need 4 speakers with two recordings or more, and found {len(names)}."
            )
        halves = names[::2], names[1::2]
        return cls(
            [recordings.same_session(half, ENROLLMENTS, TESTS) for half in halves],
            [
                recordings.cross_session(*pair, ENROLLMENTS, TESTS)
                for pair in (halves, halves[::-1])
            ],
        )


@dataclass(frozen=True, eq=False)
class Scored:
    targets: Floats
    impostors: Floats
    strangers: Floats
    """For each test of a stranger, its best score among the enrolled speakers."""

    @classmethod
    def of(
        cls, selection: Selection, classifier: Classifier, trial_sets: Sequence[TrialSet]
    ) -> "Scored":
        def received(recordings: Sequence[Fused]) -> list[Floats]:
            return [as_received(selection.frames(recording)) for recording in recordings]

        parts = []
        for trials in trial_sets:
            speakers = [np.concatenate(received(enrollment)) for enrollment in trials.enrollments]
            scores = classifier.scores(classifier.enroll(speakers), received(trials.tests))
            strangers = scores[np.less(trials.owners, 0)].max(axis=1)
            parts.append((*trials.targets_and_impostors(scores), strangers))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def best_threshold(self) -> float:
        """The middle of the gap between scores in which these trials have the fewest errors."""
        scores = np.concatenate([self.targets, self.impostors])
        order = scores.argsort()
        extra_errors = np.where(order < len(self.targets), 1, -1).cumsum()
        last_rejected = extra_errors[:-1].argmin()
        return float(scores[order[last_rejected : last_rejected + 2]].mean())

    def measures(self, threshold: float) -> list[float]:
        """Precision, recall, their harmonic mean, accuracy, EER, and the strangers let in."""
        errors = rates(self.targets, self.impostors, threshold)
        hits = errors.targets - errors.false_rejects
        wrong = errors.false_accepts + errors.false_rejects
        return [
            hits / max(hits + errors.false_accepts, 1),
            hits / errors.targets,
            2 * hits / (2 * hits + wrong),
            1 - wrong / (errors.targets + errors.impostors),
            eer(self.targets, self.impostors),
            np.count_nonzero(self.strangers >= threshold) / max(len(self.strangers), 1),
        ]
