"""Sounds that are not speech, drawn at random."""

import numpy as np
from conditions import RATE, coloured_noise, hum, rms
from scipy import signal

SCALES = ([0, 2, 4, 5, 7, 9, 11], [0, 3, 5, 7, 10], range(12))
CHORDS = ([0, 4, 7], [0, 3, 7], [0, 4, 7, 12], [0, 4, 7, 10], [0, 7], [-12, 0, 3, 7, 14])
DTMF_ROWS, DTMF_COLUMNS = (697, 770, 852, 941), (1209, 1336, 1477)


def log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def wander(rng, length, per_second):
    """A smooth random curve of about unit size."""
    knots = rng.normal(size=int(length / RATE * per_second) + 3)
    return np.interp(
        np.linspace(0, 1, length),
        np.linspace(0, 1, 16 * len(knots)),
        signal.resample(knots, 16 * len(knots)),
    )


def modulation(rng, length):
    """A loudness that swells, pulses or stutters, often at the pace of syllables."""
    rate = log_uniform(rng, 0.5, 10)
    wave = np.sin(2 * np.pi * rate * np.arange(length) / RATE)
    curve = wave if rng.random() < 0.6 else wander(rng, length, 2 * rate)
    shapes = (1 + rng.uniform(0.4, 1) * curve, np.abs(curve), np.maximum(curve, 0), curve > 0)
    return pick(rng, shapes) ** pick(rng, (1, 1, 2))


def timbre(rng):
    """The amplitudes of an instrument's harmonics."""
    numbers = np.arange(1, pick(rng, (1, 2, 3, 4, 5, 6, 8, 12, 20, 40)) + 1)
    amplitudes = numbers ** -rng.uniform(0, 2) * rng.lognormal(
        0, pick(rng, (0, 0, 0.7)), len(numbers)
    )
    return amplitudes * (numbers % 2 if rng.random() < 0.2 else 1)


def played(hertz, amplitudes, damping=0.0):
    """A tone that follows a frequency for each sample. Damping dulls it as it goes on."""
    phase = (2 * np.pi * np.cumsum(hertz) / RATE).astype(np.float32)
    dulling = np.exp(-damping * np.arange(len(phase), dtype=np.float32) / RATE)
    sound, gain = np.zeros(len(phase), np.float32), 1
    for number, amplitude in enumerate(amplitudes[: max(1, int(7800 / hertz.max()))], 1):
        sound += np.float32(amplitude) * gain * np.sin(number * phase)
        gain = gain * dulling
    return sound


def envelope(rng):
    attack, decay = log_uniform(rng, 0.002, 0.15), pick(rng, (0, rng.uniform(1, 10)))
    arch = pick(rng, (0, 0, 0, 0.5, 1, 2))

    def shape(length):
        t = np.arange(length) / RATE
        edges = np.minimum(1, np.minimum(t, t[::-1]) / attack)
        return edges * np.exp(-decay * t) * np.abs(np.sin(np.pi * t / t[-1])) ** arch

    return shape


def sequence(rng, length, note):
    """Notes one after another, with or without rests and overlaps."""
    beat, shape = log_uniform(rng, 0.08, 1.2), envelope(rng)
    held, rhythm = (
        pick(rng, (1, 1, rng.uniform(0.4, 1), 2)),
        pick(rng, ([1], [1, 1, 2], [1, 1.5, 0.7])),
    )
    sound, at = np.zeros(length + 6 * RATE), 0
    while at < length:
        step = int(beat * pick(rng, rhythm) * RATE)
        size = int(step * held)
        sound[at : at + size] += note(size) * shape(size)
        at += step
    return sound[:length]


def music(rng, length):
    base, scale, amplitudes = log_uniform(rng, 70, 600), pick(rng, SCALES), timbre(rng)
    depth, speed = pick(rng, (0, log_uniform(rng, 0.003, 0.05))), rng.uniform(3.5, 7.5)
    chords, damping = pick(rng, ([[0]], CHORDS)), pick(rng, (0, 0, rng.uniform(0, 3)))

    def note(size):
        vibrato = 1 + depth * np.sin(2 * np.pi * speed * np.arange(size) / RATE)
        root = pick(rng, scale) + pick(rng, (0, 0, 12))
        pitches = base * 2 ** ((root + np.array(pick(rng, chords))) / 12)
        return sum(played(hertz * vibrato, amplitudes, damping) for hertz in pitches)

    if rng.random() < 0.15:
        return note(length) * modulation(rng, length)
    return sequence(rng, length, note) * (modulation(rng, length) if rng.random() < 0.15 else 1)


def wavering(rng, length):
    """The music that is most like a voice: rich, pulsing, and with a wide vibrato."""
    depth, speed = log_uniform(rng, 0.01, 0.12), log_uniform(rng, 1, 8)
    amplitudes, chord = 1 / np.arange(1, rng.integers(3, 20)), pick(rng, ([0], pick(rng, CHORDS)))

    def note(size):
        hertz = log_uniform(rng, 80, 450) * (
            1 + depth * np.sin(2 * np.pi * speed * np.arange(size) / RATE)
        )
        return sum(played(hertz * 2 ** (step / 12), amplitudes) for step in chord)

    sound = note(length) if rng.random() < 0.4 else sequence(rng, length, note)
    return sound * (modulation(rng, length) if rng.random() < 0.7 else 1)


def band(rng, length):
    parts = [music(rng, length), pick(rng, (music, knocks))(rng, length)]
    return sum(part / rms(part) * rng.uniform(0.3, 1) for part in parts)


def beeps(rng, length):
    fixed, amplitudes = log_uniform(rng, 100, 3500), timbre(rng)
    notes = (
        lambda size: played(np.full(size, fixed), amplitudes),
        lambda size: played(np.full(size, log_uniform(rng, 150, 3000)), amplitudes),
        lambda size: played(np.geomspace(fixed, fixed * rng.uniform(0.5, 2), size), amplitudes[:4]),
        lambda size: sum(
            played(np.full(size, pick(rng, keys)), [1]) for keys in (DTMF_ROWS, DTMF_COLUMNS)
        ),
    )
    return sequence(rng, length, pick(rng, notes))


def sweep(rng, length):
    cycle = 2 * np.pi * log_uniform(rng, 0.1, 6) * np.arange(length) / RATE
    course = pick(rng, (np.sin(cycle), signal.sawtooth(cycle, pick(rng, (0, 0.5, 1)))))
    low = log_uniform(rng, 50, 1000)
    high = min(7500, low * (1 + log_uniform(rng, 0.03, 60)))
    hertz = pick(
        rng, (low + (high - low) * (course + 1) / 2, low * (high / low) ** ((course + 1) / 2))
    )
    return played(hertz, pick(rng, (timbre(rng), 1 / np.arange(1, 30)))) * (
        modulation(rng, length) if rng.random() < 0.4 else 1
    )


def filtered_noise(rng, length):
    low = log_uniform(rng, 50, 2500)
    edges = [low, min(7800, low * (1 + log_uniform(rng, 0.2, 20)))]
    sections = signal.butter(rng.integers(1, 5), edges, "band", fs=RATE, output="sos")
    return signal.sosfilt(sections, rng.normal(size=length))


def resonating(rng, samples):
    """Through fixed resonances, like the body of an instrument."""
    peaks = (
        signal.iirpeak(log_uniform(rng, 250, 3500), rng.uniform(2, 10), RATE) for _ in range(3)
    )
    return 0.1 * samples + sum(signal.lfilter(*peak, samples) for peak in peaks)


def whoosh(rng, length):
    """Noise whose colour keeps changing, as in wind or passing traffic."""
    times, noise = np.arange(length), coloured_noise(rng, length)
    delay = log_uniform(rng, 5, 80) * (1.5 + np.tanh(wander(rng, length, log_uniform(rng, 1, 8))))
    return (noise + np.interp(times - delay, times, noise)) * modulation(rng, length)


def pulsing(rng, length):
    sources = [
        pick(rng, (coloured_noise, coloured_noise, filtered_noise, hum))
        for _ in range(pick(rng, (1, 1, 2)))
    ]
    parts = [source(rng, length) * modulation(rng, length) for source in sources]
    return sum(part / rms(part) for part in parts)


def knocks(rng, length):
    decay = log_uniform(rng, 5, 200)
    source = pick(rng, (coloured_noise, filtered_noise))
    return sequence(
        rng, length, lambda size: source(rng, size) * np.exp(-decay * np.arange(size) / RATE)
    )


def throat(rng, size, hertz, formants, breath):
    """One call of an animal or an infant, or with much breath a cough: a mouth opens and shuts."""
    time = np.linspace(0, 1, size)
    arch = np.sin(np.pi * time ** log_uniform(rng, 0.3, 2))
    bend = rng.uniform(-0.1, 0.5) * arch + rng.normal(0, 0.2) * time
    tremor = log_uniform(rng, 0.003, 0.06) * wander(rng, size, log_uniform(rng, 5, 120))
    pitch = hertz * np.exp(bend + tremor + rng.normal(0, 0.08))
    source = np.diff(np.cumsum(pitch / RATE) % 1, prepend=0) + breath * rng.normal(size=size)
    shut, opened = (
        sum(signal.lfilter(*signal.iirpeak(at * scale, 5, RATE), source) for at in formants)
        for scale in (rng.uniform(0.6, 1), rng.uniform(0.95, 1.1))
    )
    return shut * (1 - arch) + opened * arch


def calls(rng, length):
    """Cries, barks, bleats, laughs and coughs: a throat that makes one kind of sound."""
    hertz = log_uniform(rng, *pick(rng, ((280, 700), (280, 1500), (40, 400))))
    formants = np.array([750, 1400, 2700, 3800]) * rng.uniform(0.8, 1.2, 4) * rng.uniform(0.6, 1.6)
    breath = pick(rng, (log_uniform(rng, 0.002, 0.05), log_uniform(rng, 0.03, 1)))
    # A low, clear call as short as a syllable would be one.
    usual = log_uniform(rng, 0.7 if hertz < 350 and breath < 0.1 else 0.1, 1.8)
    rest, shape, parts = log_uniform(rng, 0.04, 0.7), envelope(rng), []
    while sum(map(len, parts)) < length:
        size = int(usual * rng.uniform(0.6, 1.5) * RATE)
        call = throat(rng, size, hertz, formants, breath * log_uniform(rng, 0.5, 2)) * shape(size)
        parts += [call * log_uniform(rng, 0.4, 1), np.zeros(int(rest * rng.gamma(2, 0.5) * RATE))]
    return np.concatenate(parts)[:length]


KINDS = (
    calls,
    calls,
    calls,
    calls,
    calls,
    music,
    music,
    music,
    wavering,
    wavering,
    band,
    beeps,
    sweep,
    sweep,
    pulsing,
    pulsing,
    whoosh,
    knocks,
)
