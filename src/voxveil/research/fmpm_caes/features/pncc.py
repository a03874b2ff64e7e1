"""Power-normalised cepstral coefficients (PNCC), after Kim and Stern (2016)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft, rfftfreq
from scipy.ndimage import convolve1d
from scipy.signal import lfilter

from voxveil._util.arrays import Floats
from voxveil.features.mfcc import FFT_SIZE, HOP, RATE
from voxveil.research.fmpm_caes.features.cepstra import FRAME, POWER_FLOOR, cepstra, emphasised
from voxveil.research.fmpm_caes.features.gammatone import erb_centres, gammatone_gain

CENTRES = erb_centres(200, 8000, 40)
_RISE, _FALL = 0.999, 0.5
_PEAK_DECAY, _MASKED_SHARE = 0.85, 0.2
_EXCITATION_RATIO = 2
_MEAN_POWER_MEMORY = 0.999


def filter_bank() -> Floats:
    """Squared gammatone responses of unit area: bands by frequency bins."""
    hertz = rfftfreq(FFT_SIZE, 1 / RATE)
    bank = np.stack([gammatone_gain(centre, hertz) ** 2 for centre in CENTRES])
    return np.asarray(bank / bank.sum(axis=1, keepdims=True), np.float32)


def pncc(samples: Floats) -> Floats:
    frames = sliding_window_view(emphasised(samples), FRAME)[::HOP]
    spectra = rfft(frames * np.hamming(FRAME).astype(np.float32), FFT_SIZE)
    power = ((spectra.real**2 + spectra.imag**2) @ filter_bank().T).astype(np.float64) + POWER_FLOOR
    medium = _moving_mean(power, reach=2, axis=0)
    cleaned = power * _moving_mean(_suppress_noise(medium) / medium, reach=4, axis=1)
    return cepstra((cleaned / _running_mean_power(cleaned)) ** (1 / 15))


def _moving_mean(values: Floats, reach: int, axis: int) -> Floats:
    box = np.ones(2 * reach + 1)
    counts = convolve1d(np.ones_like(values), box, axis, mode="constant")
    return convolve1d(values, box, axis, mode="constant") / counts


def _suppress_noise(medium: Floats) -> Floats:
    noise = _lower_envelope(medium)
    rectified = np.maximum(medium - noise, 0)
    floor = _lower_envelope(rectified)
    excited = medium >= _EXCITATION_RATIO * noise
    return np.where(excited, np.maximum(_mask_echoes(rectified), floor), floor)


def _lower_envelope(power: Floats) -> Floats:
    """Follows each band slowly upwards and quickly downwards."""
    rising, falling = (1 - _RISE) * power, (1 - _FALL) * power
    envelope = np.empty_like(power)
    level = envelope[0] = 0.9 * power[0]
    for frame in range(1, len(power)):
        # The lower of the two is the slow one going up and the quick one going down.
        level = np.minimum(_RISE * level + rising[frame], _FALL * level + falling[frame])
        envelope[frame] = level
    return envelope


def _mask_echoes(power: Floats) -> Floats:
    """Replaces whatever lies under the decaying tail of an earlier peak."""
    peaks = np.zeros_like(power)
    for frame in range(1, len(power)):
        np.maximum(_PEAK_DECAY * peaks[frame - 1], power[frame - 1], out=peaks[frame])
    return np.where(power >= _PEAK_DECAY * peaks, power, _MASKED_SHARE * peaks)


def _running_mean_power(power: Floats) -> Floats:
    """Starts from the recording's own mean, since a login is shorter than the filter's memory."""
    means = power.mean(axis=1)
    start = [_MEAN_POWER_MEMORY * means.mean()]
    running, _ = lfilter([1 - _MEAN_POWER_MEMORY], [1, -_MEAN_POWER_MEMORY], means, zi=start)
    return np.asarray(running[:, None] + POWER_FLOOR)
