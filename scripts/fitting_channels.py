"""The lines and rooms that CAM++'s back end is fitted on, and others that are kept out of it."""

import subprocess
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import signal

from voxveil.audio.decode import SAMPLE_RATE, blocks
from voxveil.lab.acoustics import Codec, with_headroom
from voxveil.lab.channels import MU_LAW, Line, Room, Transcoder, coloured_noise, gsm


@dataclass(frozen=True)
class SoxCodec:
    """A codec that PyAV cannot encode."""

    kind: str
    rate: int
    quality: int

    def __call__(self, samples):
        raw = ["-t", "f32", "-c", "1", "-r", str(SAMPLE_RATE), "-"]
        coded = ["-t", self.kind, "-r", str(self.rate), "-C", str(self.quality), "-"]
        data = with_headroom(samples).astype(np.float32).tobytes()
        for arguments in (raw + coded, ["-t", self.kind, "-", *raw]):
            data = subprocess.run(
                ["sox", "-R", "-V0", *arguments], input=data, capture_output=True, check=True
            ).stdout
        return np.frombuffer(data, np.float32)


def opus(rate, kilobits):
    return Codec("ogg", "libopus", rate, 1000 * kilobits)


NARROW_CODECS = (
    *(MU_LAW, Codec("wav", "pcm_alaw", 8000, 64_000), gsm, gsm),
    *(opus(8000, kilobits) for kilobits in (6, 8, 12)),
    *(SoxCodec("amr-nb", 8000, mode) for mode in (1, 7)),
)
WIDE_CODECS = (
    *(opus(16_000, kilobits) for kilobits in (9, 12, 16)),
    Codec("wav", "g722", 16_000, 64_000),
    Codec("mp3", "libmp3lame", 16_000, 16_000),
    Codec("adts", "aac", 16_000, 16_000),
)
UNSEEN_CODECS = {
    "G.726": Codec("wav", "g726", 8000, 16_000),
    "G.723.1": Codec("wav", "g723_1", 8000, 6300),
}


@lru_cache(8)
def recorded(path):
    return np.concatenate(list(blocks(path)))


@dataclass(frozen=True)
class SteepLine:
    """Outside a band with sheer edges there is only noise, and CAM++ hears what kind it is."""

    codec: Transcoder
    band: tuple[float, float]
    order: int | None
    """Of a Butterworth filter at the telephone's rate, or None for a wall."""
    hiss_db: float

    def __call__(self, samples, rng):
        narrow = signal.resample_poly(samples, 1, 2)
        if self.order:
            band = signal.butter(self.order, self.band, "bandpass", fs=8000, output="sos")
            narrow = signal.sosfilt(band, narrow)
        else:
            hertz, (low, high) = np.fft.rfftfreq(len(narrow), 1 / 8000), self.band
            narrow = np.fft.irfft(np.fft.rfft(narrow) * ((low < hertz) & (hertz < high)))
        narrow += rng.normal(0, narrow.std() * 10 ** (-self.hiss_db / 20), len(narrow))
        return self.codec(signal.resample_poly(narrow, 2, 1))


def random_line(rng):
    low = rng.choice([rng.uniform(30, 250), 300, 300])
    band = low, rng.choice([3400, rng.uniform(3000, 3990)])
    return Line(NARROW_CODECS[rng.integers(len(NARROW_CODECS))], band, rng.integers(1, 11))


def random_steep_line(rng):
    band = rng.choice([300, rng.uniform(150, 400)]), rng.choice([3400, rng.uniform(3100, 3800)])
    codec = rng.choice([MU_LAW, NARROW_CODECS[rng.integers(len(NARROW_CODECS))]])
    order = rng.choice([4, 6, 8, 12, 24, None, None])
    return SteepLine(codec, band, order, rng.choice([rng.uniform(25, 45), 80, 80]))


def random_wide_line(rng):
    band = (rng.uniform(30, 250), rng.uniform(4500, 7900))
    return Line(WIDE_CODECS[rng.integers(len(WIDE_CODECS))], band, rng.integers(2, 9))


def random_room(rng, street, snr_db=(5, 25)):
    noise = street if rng.random() < 0.3 else coloured_noise(rng, rng.uniform(0, 2))
    room = Room.simulated(
        rng,
        rng.uniform(0.15, 0.9),
        rng.uniform(*snr_db),
        direct_db=rng.uniform(-10, 8),
        noise=noise,
    )
    # Walls and air take the high notes first.
    dull = signal.lfilter([1], [1, -rng.uniform(0, 0.8)], room.response[1:])
    room.response[1:] = dull * np.linalg.norm(room.response[1:]) / np.linalg.norm(dull)
    return room


def random_noise(rng, street):
    noise = street if rng.random() < 0.4 else coloured_noise(rng, rng.uniform(0, 2))
    return Room(np.ones(1), noise, rng.uniform(3, 20))


def random_channel(kind, rng, street):
    """The stages of one channel of this kind, in order."""
    return {
        "clean": list,
        "telephone": lambda: [random_line(rng)],
        "steep telephone": lambda: [random_steep_line(rng)],
        "wideband codec": lambda: [random_wide_line(rng)],
        "noise": lambda: [random_noise(rng, street)],
        "room": lambda: [random_room(rng, street)],
        "room, telephone": lambda: [random_room(rng, street, (12, 35)), random_line(rng)],
    }[kind]()
