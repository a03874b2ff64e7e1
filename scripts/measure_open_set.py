"""How often the default threshold names a stranger, for galleries of several sizes.

Usage: python scripts/measure_open_set.py FOLDER, with one subfolder a speaker.
"""

import sys
from contextlib import suppress

import numpy as np

from voxveil.audio.speech import read_speech
from voxveil.cards import CAMPPLUS
from voxveil.device.gallery.scoring import CosineScoring
from voxveil.errors import UnusableAudioError
from voxveil.lab.corpus import speaker_folder
from voxveil.models.campplus.backend import backend_for
from voxveil.models.lda import unit
from voxveil.models.loading import load_model

DRAWS, RECORDINGS = 300, 4


def embed(folder: str) -> tuple[np.ndarray, np.ndarray]:
    model, speakers, vectors = load_model(CAMPPLUS.name), [], []
    for speaker, files in speaker_folder(folder).items():
        for file in files[:RECORDINGS]:
            with suppress(UnusableAudioError):
                vectors.append(model.probe(read_speech(file)))
                speakers.append(speaker)
    return np.array(speakers), np.array(vectors)


def report(speakers: np.ndarray, vectors: np.ndarray) -> None:
    names, owner, counts = np.unique(speakers, return_inverse=True, return_counts=True)
    templates = unit(np.array([vectors[speakers == name][:3].mean(axis=0) for name in names]))
    backend = backend_for(CAMPPLUS.identity)
    # Each recording is a stranger's: it meets a gallery drawn from everybody else.
    others = owner[:, None] != np.arange(len(names))
    scores = (backend.probes(vectors) @ backend.templates(templates).T)[others].reshape(
        len(vectors), -1
    )
    rng = np.random.default_rng(0)
    print("| Voices | Threshold | Strangers named | By speaker | At a fixed 0.35 |")
    for size in [n for n in (10, 20, 50, 100, 200) if n < len(names) - 1] + [len(names) - 1]:
        draws = [rng.choice(len(names) - 1, size, replace=False) for _ in range(DRAWS)]
        rule = CosineScoring(backend).rule(CAMPPLUS.threshold, size)
        named = np.mean([rule.names(scores.T[gallery]) for gallery in draws], axis=0)
        fixed = np.mean([scores.T[gallery].max(axis=0) >= CAMPPLUS.threshold for gallery in draws])
        even = np.average(named, weights=1 / counts[owner])
        print(f"| {size} | {rule.threshold:.3f} | {named.mean():.2%} | {even:.2%} | {fixed:.2%} |")


if __name__ == "__main__":
    report(*embed(sys.argv[1]))
