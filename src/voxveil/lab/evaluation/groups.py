"""Accuracy within each group of speakers, with none left out for doing badly."""

from collections import Counter
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.errors import InvalidInputError
from voxveil.lab.acquisition import Failure
from voxveil.lab.evaluation.accuracy import Accuracy, measure_accuracy
from voxveil.lab.evaluation.listed import SPEAKER_GUESSES
from voxveil.lab.inputs.catalogue import Catalogue
from voxveil.lab.trials import Trials, numbered


@dataclass(frozen=True)
class Group:
    accuracy: Accuracy | None
    """None if the group lacks target or impostor trials."""
    recordings: int
    unusable: int

    def summary(self) -> dict[str, Any]:
        unknown = dict.fromkeys(each.name for each in fields(Accuracy))
        return (asdict(self.accuracy) if self.accuracy else unknown) | {
            "recordings": self.recordings,
            "failure_to_acquire": self.unusable / self.recordings,
        }

    def cautions(self) -> list[str]:
        if self.accuracy:
            return self.accuracy.cautions()[:1]
        if self.unusable == self.recordings:
            return ["None of its recordings could be used, so it has no rates."]
        return ["It lacks target or impostor trials, so it has no rates."]


def measure_groups(
    trials: Trials, scores: Floats, labels: dict[str, str], unusable: Counter[str], like: Accuracy
) -> dict[str, Group]:
    """Each group that has recordings, on the trials between its own speakers."""
    if (speakers := trials.speaker_names) is None:
        raise InvalidInputError(
            "Groups need each recording's speaker. Give a --utt2spk that agrees with the labels."
        )
    of_speaker, names = numbered([*map(labels.get, speakers), *unusable])
    of_side = of_speaker[trials.speaker]
    shared = np.where(of_side[trials.enroll] == of_side[trials.test], of_side[trials.test], -1)
    groups = {}
    for number, name in enumerate(names):
        members, accuracy = trials.only(inside := shared == number), None
        if members.is_target.any() and not members.is_target.all():
            accuracy = measure_accuracy(
                members,
                scores[inside],
                threshold=like.threshold,
                prior=like.prior,
                resample=bool(like.intervals),
            )
        sides = (trials.sides[i] for i in np.flatnonzero(of_side == number))
        usable = len({recording.name for side in sides for recording in side.recordings})
        groups[name] = Group(accuracy, usable + unusable[name], unusable[name])
    return groups


def count_unusable(
    failures: list[Failure], catalogue: Catalogue, labels: dict[str, str]
) -> Counter[str]:
    """How many recordings of each group gave no probe."""
    counts: Counter[str] = Counter()
    for recording in (catalogue.named(failure.name) for failure in failures):
        speakers = (guess(recording) for guess in SPEAKER_GUESSES)
        if speaker := next((each for each in speakers if each in labels), None):
            counts[labels[speaker]] += 1
    return counts


def group_cautions(groups: dict[str, Group], labels: dict[str, str], trials: Trials) -> list[str]:
    said = [f"Group {name}: {each}" for name, group in groups.items() for each in group.cautions()]
    if left_out := [name for name in trials.speaker_names or () if name not in labels]:
        said.append(f"{len(left_out):,} speakers are in no group, such as {left_out[0]}.")
    if absent := sorted(set(labels.values()) - set(groups)):
        said.append(f"No speaker of these groups has a recording here: {', '.join(absent)}.")
    return said
