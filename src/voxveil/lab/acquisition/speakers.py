"""A few usable recordings of each speaker, for jobs that need no more."""

from collections import defaultdict
from itertools import chain

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.errors import InvalidInputError
from voxveil.lab.acquisition import Acquired, Acquirer, Failure
from voxveil.lab.inputs.catalogue import Catalogue, session
from voxveil.lab.inputs.recording import Recording
from voxveil.lab.inputs.sessions import by_session, in_turn
from voxveil.lab.trials import spread


def acquire_speakers(
    catalogue: Catalogue, acquire: Acquirer, wanted: list[Recording]
) -> tuple[list[Recording], Acquired]:
    """Those of the wanted recordings that have a speaker and give a probe."""
    labelled = [recording for recording in wanted if recording.speaker is not None]
    if not any(recording.speaker for recording in catalogue.recordings):
        raise InvalidInputError(
            f"{catalogue.path} names no speakers. Put each speaker's recordings in a subfolder of "
            "their own, or give a utt2spk file that lists them by the same names."
        )
    acquired = acquire(labelled)
    nobody = "It has no speaker, who comes from utt2spk if there is one, or else from its folder."
    absent = f"utt2spk lists it, but it is not in {catalogue.path}."
    acquired.failures += chain(
        (Failure(r.name, "no_speaker", nobody) for r in catalogue.recordings if not r.speaker),
        (Failure(name, "missing", absent) for name in catalogue.without_audio()),
    )
    return [recording for recording in labelled if recording.name in acquired.probes], acquired


def sample_speakers(
    catalogue: Catalogue, acquire: Acquirer, *, speakers: int, clips: int, at_least: int
) -> tuple[dict[str, list[Floats]], list[Failure]]:
    """Up to `clips` probes of up to `speakers` speakers, who each have `at_least` that many."""
    available = defaultdict(list)
    for recording in catalogue.recordings:
        if recording.speaker is not None:
            available[recording.speaker].append(recording)
    eligible = [own for _, own in sorted(available.items()) if len(own) >= at_least]
    chosen = spread(len(eligible), speakers, np.random.default_rng(0))
    wanted = [each for i in chosen for each in in_turn(by_session(eligible[i], session))[:clips]]
    usable, acquired = acquire_speakers(catalogue, acquire, wanted)
    probes = defaultdict(list)
    for recording in usable:
        probes[str(recording.speaker)].append(acquired.probes[recording.name])
    enough = {speaker: own for speaker, own in probes.items() if len(own) >= at_least}
    if len(enough) < 3:
        raise too_little(
            f"This needs three speakers with {at_least} or more usable recordings each, and "
            f"{catalogue.path} has {len(enough)}.",
            acquired.failures,
        )
    return enough, acquired.failures


def too_little(problem: str, failures: list[Failure]) -> InvalidInputError:
    """An error for speech that does not suffice, with the failures that may be why."""
    if failures:
        examples = " ".join(f"{failure.name}: {failure.message}" for failure in failures[:3])
        problem += f" {len(failures):,} of the recordings could not be used. {examples}"
    return InvalidInputError(problem)
