"""Clips of speech and of other sounds for the speech detector to learn from, drawn at random."""

import io
import struct
import subprocess
from functools import cache

import numpy as np
import soundfile
import sounds
from conditions import RATE, in_room, rms
from scipy import ndimage, signal
from sounds import log_uniform, pick

from voxveil.audio.decode import blocks
from voxveil.audio.detector import HOP

HOPS = 200
LENGTH = HOP * HOPS
LANGUAGES = ("en-us", "en", "de", "fr", "es", "cmn", "vi", "ar", "hi", "ru", "tr", "sw")
VARIANTS = ("", "+m1", "+m3", "+m7", "+f1", "+f2", "+f3", "+f4", "+f5")


@cache
def recording(path):
    return np.concatenate(list(blocks(path)))


def instruments(soundfont):
    """The recorded notes and effects in a SoundFont, with their rates, by instrument."""
    data = soundfont.read_bytes()
    pcm, table = (data.index(b"smpl") + 8, data.rindex(b"shdr") + 8)
    families = {}
    for name, start, end, rate in struct.iter_unpack("<20sII8xI6x", data[table:]):
        if end - start > rate / 10:
            note = np.frombuffer(data, "<i2", min(end - start, 4 * rate), pcm + 2 * start)
            families.setdefault(name[:4], []).append(at_speed(note / 2**15, rate / RATE))
    return list(families.values())


def at_speed(samples, speed):
    return signal.resample_poly(np.float32(samples), 20, max(1, round(20 * speed)))


def excerpt(rng, samples, length):
    start = rng.integers(max(1, len(samples) - length))
    return samples[start : start + length]


def placed(rng, samples):
    samples = excerpt(rng, samples, LENGTH)
    before = rng.integers(LENGTH - len(samples) + 1)
    return np.pad(samples, (before, LENGTH - len(samples) - before))


def through_codec(rng, samples):
    """As on a telephone line."""
    container, codec = pick(rng, (("WAV", "GSM610"), ("WAV", "ULAW"), ("AU", "G723_24")))
    file, narrow = io.BytesIO(), at_speed(samples, 2)
    soundfile.write(file, narrow / (2 * np.abs(narrow).max() + 1e-9), 8000, codec, format=container)
    file.seek(0)
    return at_speed(soundfile.read(file, len(narrow))[0], 0.5)


def recorded(rng, samples):
    """Noise and the microphone's colour are added during training, afresh each time."""
    if rng.random() < 0.35:
        samples = in_room(rng, samples)
    if rng.random() < 0.1:
        limit = rms(samples) * rng.uniform(0.3, 3)
        samples = np.clip(samples, -limit, limit)
    if rng.random() < 0.15:
        samples = through_codec(rng, samples)
    return np.float32(samples / rms(samples))


def synthetic_voice(rng):
    """Numbers, which every language can read, for sounds that English does not have."""
    text = " ".join(map(str, rng.integers(0, 10 ** rng.integers(1, 5), 7)))
    voice = ["-v", pick(rng, LANGUAGES) + pick(rng, VARIANTS), "-s", str(rng.integers(120, 200))]
    output = subprocess.check_output(["espeak-ng", *voice, "--stdout", text])
    return np.concatenate(list(blocks(output[output.index(b"RIFF") :])))  # it may warn first


def spoken_hops(samples):
    """Where a clean recording stands above its background, with the gaps between words."""
    hops = np.diff(samples, prepend=0) + 0.1 * samples
    power = hops[: len(hops) // HOP * HOP].reshape(-1, HOP).var(axis=1)
    background, peak = np.quantile(power, [0.05, 0.97])
    loud = power > np.clip(6 * background, peak / 2500, peak / 30)
    loud = ndimage.binary_opening(loud, np.ones(3))
    return ndimage.minimum_filter1d(ndimage.maximum_filter1d(loud, 17), 13)


def speech(rng, paths, high=False):
    """A clip and which of its hops are speech."""
    samples = synthetic_voice(rng) if rng.random() < 0.03 else recording(pick(rng, paths))
    if high:
        samples = at_speed(samples, rng.uniform(1.2, 1.6))
    elif rng.random() < 0.5:
        # Played faster, a voice is as high as a child's; slower, it is deep and drawling.
        samples = at_speed(samples, rng.uniform(0.8, pick(rng, (1.15, 1.4))))
    flags = np.repeat(spoken_hops(samples), HOP)
    both = excerpt(rng, np.c_[samples[: len(flags)], flags], LENGTH)
    if rng.random() < 0.15:
        # Single words, with pauses between.
        word, pause = (int(rng.uniform(low, 0.9) * RATE) for low in (0.35, 0.3))
        fades = np.r_[signal.windows.tukey(word, 0.2), np.zeros(pause)]
        both = both * np.resize(fades, len(both))[:, None]
    before = rng.integers(LENGTH - len(both) + 1)
    samples, flags = np.pad(both.T, ((0, 0), (before, LENGTH - len(both) - before)))
    return recorded(rng, samples), flags[HOP // 2 :: HOP] > 0


def everyday_sound(rng, kinds):
    """Most sounds that resemble speech are short, so the loud parts are also strung together."""
    samples = recording(pick(rng, pick(rng, kinds)))
    samples = at_speed(samples, log_uniform(rng, *pick(rng, ((0.8, 1.25), (0.45, 1.8)))))
    if rng.random() < 0.2:
        samples = samples[::-1]
    if rng.random() < 0.5:
        return placed(rng, samples)
    power = samples[: len(samples) // HOP * HOP].reshape(-1, HOP).var(axis=1) + 1e-12
    usual, rest, parts = log_uniform(rng, 0.15, 1), log_uniform(rng, 0.02, 0.4), []
    while sum(map(len, parts)) < LENGTH:
        size = int(usual * rng.uniform(0.5, 1.5) * RATE)
        start = max(0, HOP * rng.choice(len(power), p=power / power.sum()) - size // 3)
        part = samples[start : start + size]
        parts += [part * signal.windows.tukey(len(part), 0.3), np.zeros(rng.poisson(rest * RATE))]
    return np.concatenate(parts)[:LENGTH]


def tune(rng, families):
    """Recorded notes one after another, mostly of one instrument."""
    family = pick(rng, families)

    def note(size):
        speed = log_uniform(rng, 0.65, 1.5)
        notes = family if rng.random() < 0.8 else pick(rng, families)
        played = at_speed(pick(rng, notes)[: int(size * speed)], speed)[:size]
        return np.pad(played / rms(played), (0, size - len(played)))

    return sounds.sequence(rng, LENGTH, note)


def music(rng, paths):
    samples = excerpt(rng, recording(pick(rng, paths)), 2 * LENGTH)
    return placed(rng, at_speed(samples, log_uniform(rng, 0.7, 1.6)))


def synthetic_sound(rng):
    return pick(rng, sounds.KINDS)(rng, LENGTH)


def other_sound(rng, samples):
    if rng.random() < 0.25:
        samples = sounds.resonating(rng, samples)
    return recorded(rng, samples)
