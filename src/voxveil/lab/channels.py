"""Telephone lines and rooms for recordings. The codecs are real, and the rooms simulated."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import soundfile
from scipy import signal

from voxveil._util.arrays import Floats
from voxveil.audio.decode import SAMPLE_RATE, blocks
from voxveil.lab.acoustics import Codec, reverberation, with_headroom

TELEPHONE_RATE = 8000

Transcoder = Callable[[Floats], Floats]


def gsm(samples: Floats) -> Floats:
    """GSM 06.10, which PyAV decodes but cannot encode."""
    narrow = signal.resample_poly(samples, TELEPHONE_RATE, SAMPLE_RATE)
    encoded = io.BytesIO()
    soundfile.write(encoded, with_headroom(narrow), TELEPHONE_RATE, "GSM610", format="WAV")
    return np.concatenate(list(blocks(encoded)))


MU_LAW = Codec("wav", "pcm_mulaw", TELEPHONE_RATE, 64_000)
LOW_RATE_OPUS = Codec("ogg", "libopus", TELEPHONE_RATE, 8000)


@dataclass(frozen=True)
class Line:
    """A band, in hertz, and then a codec. The band's filter is Butterworth's, of this order."""

    codec: Transcoder
    band: tuple[float, float] = (300, 3400)
    order: int = 4

    def __call__(self, samples: Floats, rng: np.random.Generator) -> Floats:
        band = signal.butter(self.order, self.band, "bandpass", fs=SAMPLE_RATE, output="sos")
        return self.codec(signal.sosfilt(band, samples))


@dataclass(frozen=True, eq=False)
class Room:
    """One place for the speaker and one for the microphone, with steady noise."""

    response: Floats
    noise: Floats
    snr_db: float

    @classmethod
    def simulated(
        cls,
        rng: np.random.Generator,
        reverberation_seconds: float,
        snr_db: float,
        *,
        direct_db: float = 0,
        noise: Floats | None = None,
    ) -> "Room":
        """An echo that falls by 60 dB in that time, `direct_db` below the direct sound in all."""
        length = round(reverberation_seconds * SAMPLE_RATE)
        decay = np.arange(length) / length
        response = reverberation(rng.standard_normal(length), decay, -direct_db)
        response[0] = 1
        return cls(response, coloured_noise(rng, 1) if noise is None else noise, snr_db)

    def __call__(self, samples: Floats, rng: np.random.Generator) -> Floats:
        voice = signal.oaconvolve(samples, self.response)[: len(samples)]
        start = rng.integers(len(self.noise))
        noise = self.noise.take(np.arange(start, start + len(voice)), mode="wrap")
        heard: Floats = voice + noise * (voice.std() / noise.std() * 10 ** (-self.snr_db / 20))
        return heard.astype(np.float32)


def coloured_noise(rng: np.random.Generator, slope: float) -> Floats:
    """Eight seconds whose power falls as frequency to the `slope`, above 50 Hz: 1 is pink."""
    spectrum = np.fft.rfft(rng.standard_normal(8 * SAMPLE_RATE))
    hertz = np.fft.rfftfreq(8 * SAMPLE_RATE, 1 / SAMPLE_RATE)
    return np.fft.irfft(spectrum * np.maximum(hertz, 50) ** (-slope / 2))
