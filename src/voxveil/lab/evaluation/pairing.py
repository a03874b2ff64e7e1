"""Trials made from recordings whose speakers are known."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil.errors import InvalidInputError
from voxveil.lab.inputs.catalogue import session
from voxveil.lab.inputs.recording import Recording
from voxveil.lab.trials import Flags, Side, Trials, numbered, spread


def pair_up(
    recordings: Sequence[Recording],
    probes: Mapping[str, Floats],
    *,
    clips: int,
    cross_session: bool,
    limit: int,
) -> tuple[Trials, bool]:
    """Every trial, or a seeded sample of at most `limit`, and whether it is a sample.

    With one clip to an enrolment, each pair of recordings is a trial once. With more, each
    speaker's recordings are cut into enrolments, and each meets every recording outside it.
    """
    ordered = sorted(recordings, key=lambda recording: (recording.speaker or "", recording.name))
    tests = [Side(r.name, [r], [probes[r.name]]) for r in ordered]
    groups = _enrollments(ordered, clips, cross_session) if clips > 1 else []
    sides = tests + [_joined([tests[i] for i in group]) for group in groups]
    speaker, names = numbered([side.recordings[0].speaker for side in sides])

    count = len(tests)
    enrollments = np.arange(count, len(sides)) if clips > 1 else np.arange(count)
    own_end = speaker[:count].searchsorted(speaker[enrollments], "right")
    own_start = speaker[:count].searchsorted(speaker[enrollments]) if clips > 1 else enrollments + 1
    others = count - (own_end - own_start) if clips > 1 else count - own_end

    rng = np.random.default_rng(0)
    own, total = own_end - own_start, int((own_end - own_start).sum() + others.sum())
    row, test = _runs(own_start, own, max(limit // 2, limit - int(others.sum())), rng)
    if groups:
        outside = (np.array(groups)[row] != test[:, None]).all(axis=1)
        row, test = row[outside], test[outside]
    other_row, other_test = _runs(own_end, others, limit - len(row), rng)
    trials = Trials(
        sides,
        enrollments.astype(np.int32)[np.r_[row, other_row]],
        np.r_[test, other_test % max(count, 1)].astype(np.int32),
        np.arange(len(row) + len(other_row)) < len(row),
        speaker,
        names,
    )
    return trials, total > limit


def check_sessions(recordings: Sequence[Recording]) -> None:
    """Refuse names that tell no sessions before they are embedded. Odd ones may yet be unusable."""
    if recordings and all(session(recording) is None for recording in recordings):
        raise _no_session(recordings[0].name)


def same_session(trials: Trials, *, required: bool) -> Flags:
    """The target trials whose test comes from a session that the enrolment has too."""
    sessions = [{session(recording) for recording in side.recordings} for side in trials.sides]
    if required:
        for side, found in zip(trials.sides, sessions, strict=True):
            if None in found:
                raise _no_session(side.name)
    single, _ = numbered([next(iter(found)) if len(found) == 1 else None for found in sessions])
    targets = np.flatnonzero(trials.is_target)
    enroll, test = trials.enroll[targets], trials.test[targets]
    shared = np.zeros(len(trials), bool)
    shared[targets] = (single[enroll] == single[test]) & (single[test] >= 0)
    mixed = np.array([len(found) > 1 for found in sessions], bool)
    for i in np.flatnonzero(mixed[enroll]):
        shared[targets[i]] = bool(sessions[enroll[i]] & sessions[test[i]] - {None})
    return shared


def _no_session(name: str) -> InvalidInputError:
    return InvalidInputError(
        f"Cannot tell the session of {name}. Cross-session trials need names like "
        "speaker/session/clip or speaker-session-clip."
    )


def _enrollments(ordered: Sequence[Recording], clips: int, by_session: bool) -> list[list[int]]:
    runs = defaultdict(list)
    for position, recording in enumerate(ordered):
        runs[recording.speaker, session(recording) if by_session else None].append(position)
    return [
        run[i : i + clips] for run in runs.values() for i in range(0, len(run) - clips + 1, clips)
    ]


def _joined(parts: list[Side]) -> Side:
    name = "+".join(part.name for part in parts)
    return Side(name, [part.recordings[0] for part in parts], [part.probes[0] for part in parts])


def _runs(
    starts: Integers, lengths: Integers, limit: int, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """Pairs (i, starts[i] + k) for k below lengths[i], without listing those not sampled."""
    ends = np.cumsum(lengths)
    chosen = spread(int(lengths.sum()), limit, rng)
    row = ends.searchsorted(chosen, "right")
    return row, chosen + (starts - ends + lengths)[row]
