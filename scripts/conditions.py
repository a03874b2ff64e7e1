"""What rooms, microphones and lines do to a sound, drawn at random."""

import numpy as np
from scipy import signal

from voxveil.lab.acoustics import reverberation

RATE = 16000


def rms(samples):
    return np.sqrt(np.mean(np.square(samples))) + 1e-12


def coloured_noise(rng, length, slope=None):
    """Noise whose power falls as frequency to the `slope`: 0 is white, 1 pink and 2 brown."""
    slope = rng.uniform(-0.5, 2.2) if slope is None else slope
    spectrum = np.fft.rfft(rng.normal(size=length))
    noise = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** (slope / 2), length)
    return noise / rms(noise)


def hum(rng, length):
    mains, fall = rng.choice([50, 60, 100, 120]), rng.uniform(0, 2)
    phase = 2 * np.pi * mains * np.arange(length, dtype=np.float32) / RATE
    return sum(
        np.sin(k * phase + rng.uniform(0, 6)) / k**fall for k in range(1, rng.integers(2, 12))
    )


def in_room(rng, samples):
    length = int(rng.uniform(0.15, 0.9) * RATE)
    echoes = reverberation(rng.normal(size=length), np.arange(length) / length, rng.uniform(-8, 12))
    echoes[0] = 1
    return signal.fftconvolve(samples, echoes)[: len(samples)]


def on_line(rng, samples):
    band = [rng.uniform(40, 400), rng.choice([3400, 3900, rng.uniform(2500, 7500)])]
    return signal.sosfilt(
        signal.butter(rng.integers(2, 9), band, "band", fs=RATE, output="sos"), samples
    )


def degraded(rng, samples, worst_snr=3):
    """Each kind of damage is done to some recordings, and a few get none."""
    if rng.random() < 0.3:
        samples = in_room(rng, samples)
    for chance, source in ((0.5, coloured_noise), (0.12, hum)):
        if rng.random() < chance:
            noise = source(rng, len(samples))
            snr = rng.uniform(worst_snr, 35)
            samples = samples + noise * rms(samples) / rms(noise) * 10 ** (-snr / 20)
    if rng.random() < 0.3:
        samples = signal.lfilter([1, rng.uniform(-0.95, 0.95)], 1, samples)
    if rng.random() < 0.3:
        samples = on_line(rng, samples)
    if rng.random() < 0.15:
        limit = rms(samples) * rng.uniform(0.3, 3)
        samples = np.clip(samples, -limit, limit)
    return (0.05 * samples / rms(samples)).astype(np.float32)
