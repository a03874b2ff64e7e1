"""Frequency-domain linear prediction (FDLP).

Linear prediction along a signal's cosine transform models its envelope in time, just as
prediction along the signal models its spectrum.
"""

import numpy as np
from scipy.fft import dct, irfft, next_fast_len, rfft

from voxveil._util.arrays import Floats
from voxveil.features.mfcc import HOP, RATE
from voxveil.research.fmpm_caes.features.cepstra import (
    POWER_FLOOR,
    emphasised,
    frame_count,
    integrate_frames,
    log_cepstra,
)

BANDS = 26
ORDER = 40
SEGMENT = RATE
EDGES = np.geomspace(700, 700 + RATE / 2, BANDS + 2) - 700  # Evenly spaced in mel.
_POINTS_PER_HOP = 10
_POINTS = SEGMENT // HOP * _POINTS_PER_HOP


def band_powers(samples: Floats) -> Floats:
    """The all-pole envelope of each mel band: frames by bands."""
    # A mirrored tail spends none of the last segment's poles on a step down to silence.
    padded = np.pad(emphasised(samples), (0, -len(samples) % SEGMENT), mode="symmetric")
    transforms = dct(padded.reshape(-1, SEGMENT).astype(np.float64), norm="ortho")
    lags = np.stack([_autocorrelation(transforms, band) for band in range(BANDS)])
    predictors, errors = levinson(lags)
    powers = np.empty((frame_count(samples), BANDS))
    for band in range(BANDS):
        response = rfft(predictors[band], 2 * _POINTS)[:, :_POINTS]
        envelope = errors[band, :, None] / (response.real**2 + response.imag**2)
        powers[:, band] = integrate_frames(envelope.ravel(), _POINTS_PER_HOP, len(powers))
    return powers


def fdlp(samples: Floats) -> Floats:
    return log_cepstra(band_powers(samples))


def levinson(lags: Floats) -> tuple[Floats, Floats]:
    """Prediction polynomials and their errors, for autocorrelations along the last axis."""
    predictors = np.zeros_like(lags)
    predictors[..., 0] = 1
    errors = lags[..., 0].copy()
    for order in range(1, lags.shape[-1]):
        reflection = -np.vecdot(predictors[..., :order], lags[..., order:0:-1]) / errors
        predictors[..., 1 : order + 1] += reflection[..., None] * predictors[..., order - 1 :: -1]
        errors *= 1 - reflection**2
    return predictors, errors


def _autocorrelation(transforms: Floats, band: int) -> Floats:
    corners = EDGES[band : band + 3] * (2 * SEGMENT / RATE)
    bins = np.arange(int(corners[0]), min(int(corners[2]) + 1, SEGMENT))
    weighted = transforms[:, bins] * np.interp(bins, corners, [0, 1, 0])
    size = next_fast_len(len(bins) + ORDER, real=True)
    spectrum = rfft(weighted, size)
    lags = irfft(spectrum.real**2 + spectrum.imag**2, size)[:, : ORDER + 1] / SEGMENT
    # A trace of white noise keeps the recursion stable on clicks and on digital silence.
    lags[:, 0] += 1e-9 * lags[:, 0] + POWER_FLOOR
    return lags
