"""Mel cepstra, their deltas, and the choice of frames by energy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from voxveil._util.arrays import Floats
from voxveil.errors import UnusableAudioError

RATE = 16_000
HOP = 160
FFT_SIZE = 512
_PRE_EMPHASIS = np.float32(0.97)
_FRAMES_AT_ONCE = 512
# Relative to the loudest band, so that the recording's level changes nothing but c0.
_FLOOR = 1e-10
# Speech peaks up to about 12 dB above its 95th percentile. This is 15 dB.
_PEAK_OVER_LOUD = 10**1.5


def mel_filters(bands: int, low_hz: float, high_hz: float, fft_size: int = FFT_SIZE) -> Floats:
    """Triangles evenly spaced in mel: one row a frequency bin, one column a band."""
    bins = np.log1p(np.fft.rfftfreq(fft_size, 1 / RATE) / 700)
    low, high = np.log1p([low_hz / 700, high_hz / 700])
    edges, step = np.linspace(low, high, bands + 2, retstep=True)
    triangles: Floats = np.maximum(0, 1 - np.abs(bins[:, None] - edges[1:-1]) / step)
    return triangles.astype(np.float32)


def cosine_basis(bands: int, coefficients: int) -> Floats:
    """The orthonormal DCT-II: one row a band, one column a coefficient, from c0."""
    basis: Floats = np.cos(
        np.outer(np.arange(bands) + 0.5, np.arange(coefficients)) * np.pi / bands
    )
    basis /= np.linalg.norm(basis, axis=0)
    return basis.astype(np.float32)


@dataclass(frozen=True)
class Mfcc:
    """Cepstra of 16 kHz audio, from Hamming windows every 10 ms. c0 is left out unless asked."""

    coefficients: int = 12
    bands: int = 26
    window: int = 320
    low_hz: float = 0
    high_hz: float = RATE / 2
    with_c0: bool = False

    def __call__(self, samples: Floats) -> Floats:
        """The cepstra of the frames within 30 dB of the loudest."""
        cepstra, energies = self.analyse(samples)
        return cepstra[loud_frames(energies)]

    def analyse(self, samples: Floats) -> tuple[Floats, Floats]:
        """Every frame's cepstra, and its energy."""
        bands, energies = self.log_bands(samples)
        return bands @ self._basis, energies

    def log_bands(self, samples: Floats) -> tuple[Floats, Floats]:
        """Every frame's log power in each mel band, and its energy."""
        if len(samples) <= self.window:
            raise UnusableAudioError("too_short", "The recording is shorter than one frame.")
        samples = np.asarray(samples, np.float32)
        plain = sliding_window_view(samples[1:], self.window)[::HOP]
        emphasised = samples[1:] - _PRE_EMPHASIS * samples[:-1]
        frames = sliding_window_view(emphasised, self.window)[::HOP]
        powers = np.concatenate(
            [
                self._band_powers(frames[start : start + _FRAMES_AT_ONCE])
                for start in range(0, len(frames), _FRAMES_AT_ONCE)
            ]
        )
        powers += _FLOOR * powers.max() + np.finfo(np.float32).tiny
        return np.log(powers), np.einsum("ij,ij->i", plain, plain)

    def _band_powers(self, frames: Floats) -> Floats:
        padded = np.zeros((len(frames), FFT_SIZE), np.float32)
        np.multiply(frames, self._taper, out=padded[:, : self.window])
        # Without a norm, NumPy widens the transform to float64.
        spectra = np.fft.rfft(padded, norm="ortho")
        powers: Floats = (np.square(spectra.real) + np.square(spectra.imag)) @ self._filters
        return powers

    @cached_property
    def _taper(self) -> Floats:
        return np.hamming(self.window).astype(np.float32)

    @cached_property
    def _filters(self) -> Floats:
        return mel_filters(self.bands, self.low_hz, self.high_hz)

    @cached_property
    def _basis(self) -> Floats:
        first = 0 if self.with_c0 else 1
        return cosine_basis(self.bands, first + self.coefficients)[:, first:]


def loud_frames(energies: Floats, within_db: float = 30) -> NDArray[np.bool_]:
    """Which frames are within `within_db` of the loudest, unless that is a bang."""
    loudest = min(energies.max(), _PEAK_OVER_LOUD * np.quantile(energies, 0.95))
    loud: NDArray[np.bool_] = energies >= loudest * 10 ** (-within_db / 10)
    return loud


def deltas(frames: Floats) -> Floats:
    """Each column's least-squares slope over five frames."""
    padded = np.pad(frames, ((2, 2), (0, 0)), mode="edge")
    slopes: Floats = (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10
    return slopes
