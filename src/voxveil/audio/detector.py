"""Which frames of some audio are speech, as a small convolutional network judges them."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxveil._util.arrays import Floats

Flags = NDArray[np.bool_]

GRAPH = Path(__file__).with_name("detector.onnx")
"""Made by `scripts/train_detector.py`. The browser runs the same file."""

HOP = 320
BEHIND, AHEAD = 95, 30
"""The hops on each side that a verdict depends on. With fewer, it is as at a recording's ends."""
THRESHOLD = 0.5


def speech_probabilities(samples: Floats) -> Floats:
    """One for each whole HOP of 16 kHz samples. It is 0 for digital silence, and only for that."""
    whole = np.asarray(samples[: len(samples) // HOP * HOP], np.float32)
    if not len(whole):
        return whole
    probabilities: Floats = load_detector().run(None, {"samples": whole})[0]
    return probabilities


def speech_frames(samples: Floats) -> Flags:
    """One flag for each whole HOP of 16 kHz samples. Short gaps between words count as speech."""
    return speech_probabilities(samples) > THRESHOLD


@cache
def load_detector() -> Any:
    """The network's session, which threads may share."""
    # Commands that hear nothing should not wait for onnxruntime to load.
    from voxveil.audio.runtime import inference_session

    return inference_session(GRAPH.read_bytes(), threads=1)
