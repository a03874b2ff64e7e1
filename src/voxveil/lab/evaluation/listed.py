"""Trials from a list, with its names resolved to recordings."""

from collections.abc import Callable, Sequence

import numpy as np

from voxveil._util.arrays import Integers
from voxveil.lab.acquisition import Acquired, Acquirer, Failure
from voxveil.lab.evaluation.pairing import check_sessions
from voxveil.lab.inputs.catalogue import Catalogue
from voxveil.lab.inputs.recording import Recording
from voxveil.lab.inputs.trial_list import TrialList
from voxveil.lab.trials import Side, Trials, numbered

SPEAKER_GUESSES: list[Callable[[Recording], str | None]] = [
    lambda recording: recording.speaker,
    lambda recording: recording.name.rpartition("/")[2].partition("-")[0],
]


def resolve(
    listing: TrialList, catalogue: Catalogue, acquire: Acquirer, *, cross_session: bool
) -> tuple[Trials, Acquired]:
    """The trials whose two sides both gave a probe, and what became of every recording."""
    members, unresolved = _members(listing, catalogue)
    wanted = [recording for recordings in members for recording in recordings]
    if cross_session:
        check_sessions(wanted)
    acquired = acquire(wanted)
    acquired.failures += unresolved
    sides: list[Side] = []
    position = np.full(len(members), -1, np.int32)
    for index, (name, recordings) in enumerate(zip(listing.names, members, strict=True)):
        if acquired.failures:
            recordings = [r for r in recordings if r.name in acquired.probes]
        if recordings:
            position[index] = len(sides)
            sides.append(Side(name, recordings, tuple(acquired.probes[r.name] for r in recordings)))
    enroll, test, is_target = listing.enroll, listing.test, listing.is_target
    if len(sides) < len(members):
        enroll, test = position[enroll], position[test]
        kept = (enroll >= 0) & (test >= 0)
        enroll, test, is_target = enroll[kept], test[kept], is_target[kept]

    for guess in SPEAKER_GUESSES:
        speaker, names = numbered([guess(side.recordings[0]) for side in sides])
        if (speaker >= 0).all() and np.array_equal(
            speaker.take(enroll) == speaker.take(test), is_target
        ):
            return Trials(sides, enroll, test, is_target, speaker, names), acquired
    speaker = _connected(len(sides), enroll[is_target], test[is_target])
    return Trials(sides, enroll, test, is_target, speaker, None), acquired


def _members(
    listing: TrialList, catalogue: Catalogue
) -> tuple[list[Sequence[Recording]], list[Failure]]:
    """Each name's recordings. A speaker's name stands for those that the list never tests."""
    matches = [catalogue.find(name) for name in listing.names]
    is_tested = np.zeros(len(matches), bool)
    is_tested[listing.test] = True
    tested = {r.name for i in np.flatnonzero(is_tested).tolist() for r in matches[i]}
    members: list[Sequence[Recording]] = []
    failures = []
    for name, found, is_test in zip(listing.names, matches, is_tested.tolist(), strict=True):
        if len(found) > 1:
            message = f"It could be {found[0].name} or {found[1].name}."
            failures.append(Failure(name, "ambiguous", message))
            found = []
        elif not found:
            spoken = [] if is_test else catalogue.spoken_by(name)
            if not (found := [recording for recording in spoken if recording.name not in tested]):
                message = "All of this speaker's recordings are tests, so none is left to enrol."
                message = message if spoken else f"It is not in {catalogue.path}."
                failures.append(Failure(name, "missing", message))
        members.append(found)
    return members, failures


def _connected(count: int, first: Integers, second: Integers) -> Integers:
    """The lowest position that each one is joined to, through any chain of pairs."""
    root = np.arange(count, dtype=np.int32)
    while (apart := root[first] != root[second]).any():
        first, second = first[apart], second[apart]
        ends = np.sort([root[first], root[second]], axis=0)
        np.minimum.at(root, ends[1], ends[0])
        while not np.array_equal(above := root[root], root):
            root = above
    return root
