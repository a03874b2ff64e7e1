"""Kaldi's log mel filterbank, as neural speaker models expect it.

All frames go through NumPy at once, which is several times quicker than fetching them one by
one from kaldi-native-fbank. The tests hold the two equal.
"""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from voxveil._util.arrays import Floats, small_product
from voxveil.audio.decode import SAMPLE_RATE
from voxveil.features import mfcc

BANDS = 80
FRAME, HOP, FFT_SIZE = 400, 160, 512
LOWEST_HZ = 20
PRE_EMPHASIS = 0.97


@dataclass(frozen=True)
class Fbank:
    """80 bands from 20 to 8,000 Hz, 25 ms every 10 ms, without dither."""

    window: Literal["povey", "hamming"]
    full_scale: float

    def spectra(self, samples: Floats) -> NDArray[np.complex64]:
        """One row for each whole frame, linear in the samples."""
        if len(samples) < FRAME:
            return np.zeros((0, FFT_SIZE // 2 + 1), np.complex64)
        samples = samples.astype(np.float32) * np.float32(self.full_scale)
        frames = sliding_window_view(samples, FRAME)[::HOP]
        emphasised = np.zeros((len(frames), FFT_SIZE), np.float32)
        body = emphasised[:, :FRAME]
        body[:, 0] = (1 - PRE_EMPHASIS) * frames[:, 0]
        differences = samples[1:] - PRE_EMPHASIS * samples[:-1]
        body[:, 1:] = sliding_window_view(differences, FRAME - 1)[::HOP]
        body -= (1 - PRE_EMPHASIS) * frames.mean(axis=1, keepdims=True)
        body *= _window(self.window) * FFT_SIZE
        # NumPy stays in single precision, at twice the speed, only if it is asked to scale.
        return np.fft.rfft(emphasised, norm="forward").astype(np.complex64, copy=False)

    def log_mel(self, samples: Floats) -> Floats:
        energies = small_product(np.abs(self.spectra(samples)) ** 2, mel_filters())
        logs: Floats = np.log(np.maximum(energies, np.finfo(np.float32).eps))
        return logs

    def __call__(self, samples: Floats) -> Floats:
        """A model's input: log mel energies less their mean over the utterance."""
        features = self.log_mel(samples)
        centred: Floats = features - features.mean(axis=0)
        return centred


FRONT_ENDS = {
    "fbank80-povey-1": Fbank("povey", 1),
    "fbank80-hamming-1": Fbank("hamming", 32768),
}
"""By the `front_end` of a model's card."""


@cache
def _window(name: str) -> Floats:
    shape = np.hanning(FRAME) ** 0.85 if name == "povey" else np.hamming(FRAME)
    return shape.astype(np.float32)


@cache
def mel_filters() -> Floats:
    """Triangles that are evenly spaced in mel, as a (bins, bands) matrix."""
    return mfcc.mel_filters(BANDS, LOWEST_HZ, SAMPLE_RATE / 2, FFT_SIZE)
