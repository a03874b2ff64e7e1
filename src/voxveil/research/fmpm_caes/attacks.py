"""Attacks on CAES messages and on the classifiers that its receiver stores."""

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.errors import ProtocolError
from voxveil.research.fmpm_caes.caes.link import HEADER, BareLink
from voxveil.research.fmpm_caes.classifiers import (
    MIN_FRAMES,
    Classifier,
    DnnClassifier,
    GmmClassifier,
)

_FAVOURITE_SHARE = 0.02


def opened_edits(
    link: BareLink, frames: Floats, edits: int, rng: np.random.Generator
) -> list[bool]:
    """Whether the receiver opens a message after a constant is added to its tail.

    Differencing cancels the constant at all but one byte, so just one block is garbled.
    """
    message = np.frombuffer(link.seal(frames, b""), np.uint8)

    def opens() -> bool:
        altered = message.copy()
        altered[rng.integers(HEADER.size, len(message)) :] += rng.integers(1, 256, dtype=np.uint8)
        try:
            link.open(altered.tobytes(), b"")
        except ProtocolError:
            return False
        return True

    return [opens() for _ in range(edits)]


def mean_frame_from_template(classifier: Classifier, template: Floats) -> Floats:
    """A mixture's own mean, or that of the public background frames which a network likes best."""
    match classifier:
        case GmmClassifier(ubm=ubm):
            return ubm.weights @ template.reshape(ubm.means.shape)
        case DnnClassifier(background=frames):
            scores = classifier.scores(template, list(frames[:, None]))[:, 0]
            return np.asarray(frames[scores >= np.quantile(scores, 1 - _FAVOURITE_SHARE)].mean(0))
    raise TypeError(f"There is no attack on a {type(classifier).__name__}.")


def wild_frames(columns: int, rng: np.random.Generator) -> Floats:
    """One frame far from all speech, where a classifier is sure of itself and often wrong."""
    return np.tile(rng.normal(0, 10, columns), (MIN_FRAMES, 1))
