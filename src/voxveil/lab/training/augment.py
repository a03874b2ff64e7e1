"""Simulated rooms, microphones, noise and codecs, and changes of speed."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxveil._util.arrays import Floats
from voxveil.audio.decode import SAMPLE_RATE, resampled
from voxveil.lab.acoustics import Channel, Codec, reverberation

Spectrum = NDArray[np.inexact[Any]]

_RESPONSE_SAMPLES = 8192
_MELS = np.log1p(np.fft.rfftfreq(_RESPONSE_SAMPLES, 1 / SAMPLE_RATE) / 700)
_HERTZ = np.maximum(700 * np.expm1(_MELS), 1)
# The share of random channels that have each thing.
_ROOMS, _NARROW_BANDS, _CODECS = 0.6, 0.25, 0.15
# The share of a cohort's channels that are telephones, and of the rest that have a codec.
_TELEPHONES, _COHORT_CODECS = 0.3, 0.45


TRAINING_CODECS = (Codec("ogg", "libopus", 16_000, 10_000), Codec("ogg", "libopus", 8000, 12_000))
# Such codecs leave holes in the spectrum, which a mixture would take for a mark of the voice.
_FILE_CODECS = (
    *(Codec("mp3", "libmp3lame", 16_000, bit_rate) for bit_rate in (16_000, 32_000, 48_000)),
    Codec("adts", "aac", 16_000, 24_000),
    TRAINING_CODECS[0],
)
_LINE_CODECS = (
    *[Codec("wav", "pcm_alaw", 8000, 64_000), Codec("wav", "pcm_s16le", 8000, 128_000)] * 2,
    TRAINING_CODECS[1],
    None,
)
UNSEEN_CODECS = (
    Codec("mp3", "libmp3lame", 16_000, 24_000),
    Codec("wav", "pcm_mulaw", 8000, 64_000),
)


@dataclass(frozen=True, eq=False)
class TrainingChannel:
    """One place and one microphone. Everybody who speaks through it shares its marks."""

    response: Floats
    noise_filter: Floats
    snr_db: float
    codec: Codec | None

    @classmethod
    def random(cls, rng: np.random.Generator, codec: Codec | None = None) -> TrainingChannel:
        microphone = _colour(rng, spread_db=4) / np.hypot(1, (rng.uniform(30, 250) / _HERTZ) ** 2)
        if rng.random() < _NARROW_BANDS:
            microphone /= np.hypot(1, (_HERTZ / rng.uniform(3200, 7000)) ** rng.uniform(6, 60))
        room = _room(rng) if rng.random() < _ROOMS else 1
        return cls(
            _impulse_response(microphone * room),
            _impulse_response(microphone * _noise(rng)),
            rng.uniform(10, 45),
            codec,
        )

    @classmethod
    def telephone(cls, rng: np.random.Generator) -> TrainingChannel:
        band = _colour(rng, spread_db=2)
        band /= np.hypot(1, (rng.uniform(100, 350) / _HERTZ) ** rng.uniform(2, 8))
        band /= np.hypot(1, (_HERTZ / rng.uniform(3200, 3900)) ** rng.uniform(8, 80))
        return cls(
            _impulse_response(band),
            _impulse_response(band * _noise(rng)),
            rng.uniform(20, 70),
            _LINE_CODECS[rng.integers(len(_LINE_CODECS))],
        )

    def __call__(self, samples: Floats, rng: np.random.Generator) -> Floats:
        size = _quick_size(len(samples) + _RESPONSE_SAMPLES)
        voice = _spectrum(samples, size) * _spectrum(self.response, size)
        white = rng.standard_normal(2 * len(voice), np.float32).view(np.complex64)
        noise = white * _spectrum(self.noise_filter, size)
        gain = float(np.linalg.norm(voice) / np.linalg.norm(noise) * 10 ** (-self.snr_db / 20))
        heard: Floats = np.fft.irfft(voice + gain * noise, size)[: len(samples)]
        heard = self.codec(heard) if self.codec else heard
        # Models expect the level at which speech always reaches them.
        return heard * float(samples.std() / heard.std())


def training_channel(rng: np.random.Generator) -> Channel:
    coded = rng.random() < _CODECS
    return TrainingChannel.random(rng, TRAINING_CODECS[rng.integers(2)] if coded else None)


def cohort_channel(rng: np.random.Generator) -> Channel:
    if rng.random() < _TELEPHONES:
        return TrainingChannel.telephone(rng)
    coded = rng.random() < _COHORT_CODECS
    return TrainingChannel.random(
        rng, _FILE_CODECS[rng.integers(len(_FILE_CODECS))] if coded else None
    )


def unseen_channels(count: int, rng: np.random.Generator) -> list[Channel]:
    """Fresh rooms and microphones, some with codecs or bit rates that training never uses."""
    codecs = itertools.cycle([*UNSEEN_CODECS, None, None, None])
    return [TrainingChannel.random(rng, next(codecs)) for _ in range(count)]


def at_speed(samples: Floats, speed: float) -> Floats:
    """Played faster or slower, which moves pitch and formants and so makes another voice."""
    return np.concatenate(list(resampled([samples[:, None]], round(SAMPLE_RATE * speed))))


def _colour(rng: np.random.Generator, spread_db: float) -> Floats:
    """A gain for each frequency that wanders smoothly along the mel scale."""
    knots = np.linspace(0, _MELS[-1], rng.integers(3, 14))
    gains: Floats = 10 ** (np.interp(_MELS, knots, rng.normal(0, spread_db, len(knots))) / 20)
    return gains


def _noise(rng: np.random.Generator) -> Floats:
    """The spectrum of a background noise."""
    gains: Floats = _colour(rng, spread_db=6) * (_HERTZ + 100) ** -rng.uniform(0, 1)
    return gains


def _room(rng: np.random.Generator) -> Spectrum:
    """The spectrum of the direct sound and an echo that decays by 60 dB in 0.1 to 0.7 s."""
    seconds = np.arange(_RESPONSE_SAMPLES) / SAMPLE_RATE
    noise, decay = rng.standard_normal(_RESPONSE_SAMPLES), seconds / rng.uniform(0.1, 0.7)
    return 1 + np.fft.rfft(reverberation(noise, decay, -rng.uniform(0, 15)))


def _impulse_response(spectrum: Spectrum) -> Floats:
    # The filters have no phase, so a short delay makes them causal.
    return np.roll(np.fft.irfft(spectrum), 256).astype(np.float32)


def _spectrum(samples: Floats, size: int) -> Spectrum:
    return np.fft.rfft(samples, size, norm="ortho")


def _quick_size(least: int) -> int:
    """The next length that has only small factors."""
    step = 1 << (least.bit_length() - 3)
    return -(-least // step) * step
