"""Knowing CAM++ by what it computes, since each export of the same weights has another hash."""

import numpy as np

from voxveil._util.arrays import Floats

_RESPONSE = np.array([
    -0.0338, -0.0781, 0.1236, -0.0370, -0.0796, -0.0385, -0.1587, 0.0755, 0.0259, 0.0710, -0.0407,
    0.0679, -0.0679, 0.0220, 0.0141, -0.0407, -0.1023, -0.0345, 0.0846, 0.0097, 0.1912, 0.0851,
    -0.0572, 0.2083,
])  # fmt: skip
"""The first values of the unit vector that CAM++ gives for `stimulus()`."""

FLOAT_TOLERANCE = 0.001
INT8_TOLERANCE = 0.02


def stimulus() -> Floats:
    """Two seconds of made-up features, which swing about as widely as those of speech."""
    time, band = np.ogrid[:200, :80]
    swings = 2 * np.sin(time / 4) + 2 * np.sin(time / 7) * np.cos(band / 9)
    features: Floats = (swings + np.sin(time * band / 3)).astype(np.float32)
    return features


def is_campplus(response: Floats, tolerance: float) -> bool:
    """Whether a network's response to the stimulus is CAM++'s, by root-mean-square error."""
    start = response[: len(_RESPONSE)]
    return len(start) == len(_RESPONSE) and np.mean((start - _RESPONSE) ** 2).item() < tolerance**2
