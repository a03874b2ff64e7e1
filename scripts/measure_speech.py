"""Print the accuracy table of docs/models.md.

Usage: PYTHONPATH=tests python scripts/measure_speech.py SPEAKER_FOLDER
"""

import sys
from pathlib import Path

import numpy as np

from support.signals import RATE, decoded
from voxveil.audio.speech import Speech, read_speech
from voxveil.errors import UnusableAudioError
from voxveil.lab.corpus import session_of, speaker_folder
from voxveil.lab.metrics import eer
from voxveil.models.live import LOGIN_SECONDS, TAIL_SECONDS, Draft
from voxveil.models.loading import load_model


def heard(samples):
    try:
        return read_speech((samples, RATE))
    except UnusableAudioError:
        return None


def first(speech, seconds):
    seconds = min(seconds, speech.seconds)
    return Speech(speech.samples[: int(len(speech.samples) * seconds / speech.seconds)], seconds)


def live_probe(model, speech):
    """Cut off in mid-word, with the longest tail that speech without a gap leaves."""
    draft = Draft(model, speech.seconds)
    draft.embed(first(speech, speech.seconds - TAIL_SECONDS - 0.1))
    return draft.finish(speech)


def print_accuracy(paths):
    quick, exact = load_model(), load_model(exact=True)
    vectors, owners, sessions = [], [], []
    for path in paths:
        if speech := heard(samples := decoded(path)):
            short = first(speech, LOGIN_SECONDS)
            whole = exact.probe(Speech(samples, speech.seconds))
            probes = [quick.probe(speech), quick.probe(short), live_probe(quick, short)]
            vectors.append([whole, exact.probe(speech), exact.probe(short), *probes])
            owners.append(path.parent.name)
            sessions.append(session_of(path.name))
    whole, floats, short_floats, bytes_, short, live = np.swapaxes(vectors, 0, 1)
    same = np.equal.outer(owners, owners)
    targets = same & ~np.equal.outer(sessions, sessions)
    print(f"{len(owners)} of {len(paths)} files pass; {targets.sum()} and {(~same).sum()} trials")
    agreement = (floats * bytes_).sum(axis=1)
    print(f"8 bits against floats: mean cosine {agreement.mean():.3f}, least {agreement.min():.3f}")
    for name, enrolled, tested in (
        ("floats, no speech detection", whole, whole),
        ("floats", floats, floats),
        ("8 bits", bytes_, bytes_),
        ("enrolled in floats, tested in 8 bits", floats, bytes_),
        ("first 4 s, floats", floats, short_floats),
        ("first 4 s", bytes_, short),
        ("first 4 s, live", bytes_, live),
    ):
        scores = enrolled @ tested.T
        print(f"| {name} | {eer(scores[targets], scores[~same]):.2%} |")


if __name__ == "__main__":
    recordings = [path for own in speaker_folder(Path(sys.argv[1])).values() for path in own]
    print_accuracy(recordings)
