"""Small FMPM models and made-up speakers, for tests that need no speech."""

import numpy as np

from voxveil.cards import ModelCard
from voxveil.modelfile import ModelFile, weights_label
from voxveil.models.gmm import fit_gmm
from voxveil.research.fmpm_caes.classifiers import FRONT_END, DnnClassifier, GmmClassifier
from voxveil.research.fmpm_caes.dnn import Network, parameter_count
from voxveil.research.fmpm_caes.model import FmpmModel, Selection

COLUMNS = 12
THRESHOLD = 1


def frames_of(speaker, take=0, count=120):
    """Frames around a point on the speaker's own axis."""
    centre = 4 * np.eye(COLUMNS)[speaker]
    noise = np.random.default_rng([speaker, take + 1]).normal(0, 0.6, (count, COLUMNS))
    return (centre + noise).astype(np.float32)


def small_model(kind, **changes):
    """A model whose arrays `changes` adds to or replaces."""
    background = np.random.default_rng(0).normal(0, 1.2, (400, COLUMNS)).astype(np.float32)
    if kind == "gmm":
        classifier = GmmClassifier(fit_gmm(background, 4), relevance=8)
    else:
        sizes = (COLUMNS, 16, 2)
        start = Network.from_position(
            sizes, np.random.default_rng(0).random(parameter_count(sizes))
        )
        classifier = DnnClassifier(start, background, 0.02, "cross-entropy", steps=150)
    selection = Selection(11, tuple(range(0, 96, 8)), np.zeros(COLUMNS), np.ones(COLUMNS))
    arrays = selection.arrays() | classifier.arrays() | changes
    card = ModelCard(
        name=f"fmpm-{kind}",
        kind="fmpm",
        weights=weights_label(arrays),
        front_end=FRONT_END,
        dimension=COLUMNS,
        threshold=THRESHOLD,
    )
    return FmpmModel(ModelFile.from_bytes(ModelFile(card, arrays).to_bytes()))
