"""Trials: which enrolment is compared with which test, and whether they are one speaker."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from voxveil._util.arrays import Floats, Integers
from voxveil.lab.inputs.recording import Recording

MAX_TRIALS = 100_000_000
ENROLLMENT_CLIPS = 3
"""About as many recordings as a real user enrols with."""

Flags = NDArray[np.bool_]


@dataclass(eq=False, slots=True)
class Side:
    """One side of a trial: a recording, or several that make an enrolment."""

    name: str
    recordings: Sequence[Recording]
    probes: Sequence[Floats] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Trials:
    """`enroll` and `test` hold positions in `sides`, and `speaker` numbers each side's speaker."""

    sides: list[Side]
    enroll: Integers
    test: Integers
    is_target: Flags
    speaker: Integers
    speaker_names: list[str] | None
    """None where the speakers are only inferred from the target trials."""

    def __len__(self) -> int:
        return len(self.is_target)

    def only(self, kept: Flags) -> "Trials":
        return replace(
            self, enroll=self.enroll[kept], test=self.test[kept], is_target=self.is_target[kept]
        )

    def count_speakers(self) -> int:
        used = np.zeros(len(self.sides), bool)
        used[self.enroll] = used[self.test] = True
        return len(np.unique(self.speaker[used]))

    def cautions(self) -> list[str]:
        """What about these trials could mislead."""
        said = []
        if copies := _copies(self.sides):
            said.append(
                f"{len(copies):,} recordings are copies of others, such as {copies[0]}. Copies "
                "flatter a model under one speaker, and count against it under two."
            )
        if selves := np.count_nonzero(self.enroll == self.test):
            said.append(f"{selves:,} trials compare a recording with itself.")
        if self.speaker_names is None:
            said.append(
                "The speakers are unknown, or disagree with the list's labels, so they were "
                "inferred from its target trials. If that counts too many, the intervals are too "
                "narrow. Check the labels, or give --utt2spk."
            )
        return said


def _copies(sides: Sequence[Side]) -> list[str]:
    first: dict[int, str] = {}
    copies = {}
    for side in sides:
        for recording, probe in zip(side.recordings, side.probes, strict=True):
            if (name := first.setdefault(hash(probe.tobytes()), recording.name)) != recording.name:
                copies[recording.name] = f"{recording.name} of {name}"
    return list(copies.values())


def numbered(labels: Sequence[str | None]) -> tuple[Integers, list[str]]:
    """Each label's position among the sorted labels, or -1 for none."""
    names = sorted({label for label in labels if label is not None})
    positions: dict[str | None, int] = {name: i for i, name in enumerate(names)}
    return np.array([positions.get(label, -1) for label in labels], np.int32), names


def spread(total: int, limit: int, rng: np.random.Generator) -> Integers:
    """All of range(total), or a sample of `limit` with one from each equal stretch."""
    if total <= limit:
        return np.arange(total)
    edges = np.linspace(0, total, limit + 1).astype(np.int64)
    return rng.integers(edges[:-1], edges[1:])
