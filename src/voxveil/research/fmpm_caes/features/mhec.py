"""Mean Hilbert envelope coefficients (MHEC)."""

import numpy as np
from scipy.fft import ifft, next_fast_len, rfft
from scipy.signal import lfilter

from voxveil._util.arrays import Floats
from voxveil.features.mfcc import HOP, RATE
from voxveil.research.fmpm_caes.features.cepstra import (
    emphasised,
    frame_count,
    integrate_frames,
    log_cepstra,
)
from voxveil.research.fmpm_caes.features.gammatone import erb_centres, gammatone_gain

CENTRES = erb_centres(100, 7000, 32)
SMOOTHING_HERTZ = 20
# A band fits in 4 kHz around its centre, so its envelope needs only every fourth sample.
_DECIMATION = 4
# Silence after the signal, so that the filters' ringing does not wrap round to its start.
_GUARD = RATE // 10


def band_powers(samples: Floats) -> Floats:
    """The smoothed, squared Hilbert envelope of each gammatone band: frames by bands."""
    points = next_fast_len((len(samples) + _GUARD) // _DECIMATION, real=True)
    spectrum = rfft(emphasised(samples), points * _DECIMATION)
    hertz_per_bin = RATE / (points * _DECIMATION)
    hertz = np.arange(len(spectrum), dtype=np.float32) * hertz_per_bin
    pole = np.exp(-2 * np.pi * SMOOTHING_HERTZ * _DECIMATION / RATE)
    powers = np.empty((frame_count(samples), len(CENTRES)))
    for band, centre in enumerate(CENTRES.tolist()):
        first = np.clip(round(centre / hertz_per_bin) - points // 2, 0, len(spectrum) - points)
        bins = slice(first, first + points)
        # Positive frequencies alone give the analytic signal; shifting them keeps its magnitude.
        analytic = ifft(spectrum[bins] * gammatone_gain(centre, hertz[bins])) * (2 / _DECIMATION)
        envelope = lfilter([1 - pole], [1, -pole], analytic.real**2 + analytic.imag**2)
        powers[:, band] = integrate_frames(envelope, HOP // _DECIMATION, len(powers))
    return powers


def mhec(samples: Floats) -> Floats:
    return log_cepstra(band_powers(samples))
