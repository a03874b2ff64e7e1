"""Conversations joined from recordings of single speakers, and how well turns describe them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from voxveil.audio.decode import SAMPLE_RATE, blocks
from voxveil.audio.detector import HOP, speech_frames
from voxveil.lab.channels import Room
from voxveil.lab.training.augment import at_speed

HOPS = SAMPLE_RATE // HOP


@dataclass(frozen=True)
class Conversation:
    samples: np.ndarray
    turns: list[tuple[float, float, str]]
    """From each first word to the last."""
    spoken: dict[str, np.ndarray]
    """Each person's hops of speech."""


def decoded(path):
    return np.concatenate(list(blocks(path)))


def trimmed(samples):
    spoken = np.flatnonzero(speech_frames(samples))
    return samples[spoken[0] * HOP : (spoken[-1] + 1) * HOP] if len(spoken) else samples[:0]


def conversation(people, rng, seconds=90, lengths=(1, 10), gaps=(-0.4, 1.0)):
    """`people` maps names to files, of which nothing is used twice. A negative gap is overlap."""
    files = {name: iter(paths) for name, paths in people.items()}
    left = {name: np.zeros(0, np.float32) for name in people}
    total = round((seconds + lengths[1] + 2) * HOPS)
    samples, spoken = np.zeros(total * HOP, np.float32), {n: np.zeros(total, bool) for n in people}
    turns, at, end, name = [], HOPS // 2, 0, None
    while at < seconds * HOPS and (others := [other for other in files if other != name]):
        name, wanted = others[rng.integers(len(others))], round(rng.uniform(*lengths) * HOPS) * HOP
        while len(left[name]) < wanted and (path := next(files[name], None)):
            clip = trimmed(decoded(path))
            left[name] = np.r_[left[name], 0.05 * clip / clip.std()]
        said, left[name] = trimmed(left[name][:wanted]), left[name][wanted:]
        if not len(left[name]):
            del files[name]
        if len(said) >= 0.8 * lengths[0] * SAMPLE_RATE:
            end = at + len(said) // HOP
            samples[at * HOP : end * HOP] += said * 10 ** rng.uniform(-0.15, 0.15)
            spoken[name][at:end] = speech_frames(said)
            turns.append((at / HOPS, end / HOPS, name))
            at = end + round(rng.uniform(*gaps) * HOPS)
    end += HOPS * 3 // 2
    return Conversation(samples[: end * HOP], turns, {n: s[:end] for n, s in spoken.items()})


def meeting(people, rng, seconds=180, sounds=()):
    """Unequal people, who pause, drift in pitch, talk over each other and put in single words.

    Each one's track is returned in `samples`, for `in_a_room`. Speech repeats once it runs out.
    """
    names, total = list(people), round((seconds + 30) * HOPS)
    clips = [[trimmed(decoded(path)) for path in people[name]] for name in names]
    left = [np.concatenate([0.05 * clip / clip.std() for clip in own]) for own in clips]
    shares, gains = rng.dirichlet([2] * len(names)), 10 ** rng.uniform(-0.3, 0.3, len(names))
    tracks = np.zeros((len(names), total * HOP), np.float32)
    spoken, turns = np.zeros((len(names), total), bool), []

    def say(who, at, seconds):
        wanted = round(seconds * SAMPLE_RATE)
        said = trimmed(at_speed(left[who][:wanted], rng.uniform(0.97, 1.03)))
        left[who], end = np.roll(left[who], -wanted), at + len(said) // HOP
        tracks[who, at * HOP : end * HOP] += said * gains[who] * 10 ** rng.uniform(-0.2, 0.2)
        spoken[who, at:end] |= speech_frames(said)
        return end

    def other_than(who):
        weights = shares * (np.arange(len(names)) != who)
        return rng.choice(len(names), p=weights / weights.sum())

    at, who = HOPS // 2, None
    while at < seconds * HOPS:
        who, start, end = other_than(who), at, at
        for _ in range(min(4, rng.geometric(0.5))):
            end = say(who, at, np.clip(rng.lognormal(0.6, 0.7), 0.5, 5))
            at = end + round(rng.uniform(0.1, 1) * HOPS)
        turns.append((start / HOPS, end / HOPS, names[who]))
        for word in rng.integers(start, end + 1, rng.poisson((end - start) / HOPS / 10)):
            listener = other_than(who)
            turns.append((word / HOPS, say(listener, word, 0.5) / HOPS, names[listener]))
        gap = rng.uniform(-2, 0) if rng.random() < 0.3 else rng.exponential(0.5)
        at = max((start + end) // 2, end + round(min(gap, 2) * HOPS))
    for at in rng.integers(seconds * SAMPLE_RATE, size=seconds // 30 if sounds else 0):
        sound = decoded(sounds[rng.integers(len(sounds))])[: 2 * SAMPLE_RATE]
        tracks[rng.integers(len(names)), at : at + len(sound)] += 0.2 * sound / (np.ptp(sound) or 1)
    end = round(max(end for _, end, _ in turns) * HOPS) + HOPS
    turns = sorted(turn for turn in turns if turn[1] > turn[0])
    spoken = dict(zip(names, spoken[:, :end], strict=True))
    return Conversation(tracks[:, : end * HOP], turns, spoken)


def in_a_room(tracks, rng, reverberation_seconds=0.5, snr_db=15):
    """What one far microphone hears, with a seat for each track."""
    seats = [
        Room.simulated(rng, reverberation_seconds, np.inf, direct_db=rng.uniform(-3, 6))
        for _ in tracks
    ]
    mix = sum(seat(track, rng) for seat, track in zip(seats, tracks, strict=True))
    return Room(np.ones(1), seats[0].noise, snr_db)(mix, rng)


def _hops(turn):
    return slice(round(turn.start * HOPS), round(turn.end * HOPS))


def name_counts(talk, turns, members):
    """In hops: all speech, the members', and that which is named rightly and wrongly."""
    anyone = np.any(list(talk.spoken.values()), axis=0)
    counts = Counter(
        speech=anyone.sum(), members=sum(talk.spoken[m] for m in members).astype(bool).sum()
    )
    for turn in turns:
        if turn.speaker:
            own = np.zeros(len(anyone), bool)
            for start, end, name in talk.turns:
                own[round(start * HOPS) : round(end * HOPS)] |= name == turn.speaker
            counts["right"] += talk.spoken.get(turn.speaker, own)[_hops(turn)].sum()
            counts["wrong"] += (anyone & ~own)[_hops(turn)].sum()
    return counts


def guest_counts(talk, turns):
    """In hops of one speaker: all, and those with any label and the right one, at best pairing."""
    spoken = np.array(list(talk.spoken.values()))
    alone = spoken & (spoken.sum(axis=0) == 1)
    shared = np.zeros((1 + max((turn.guest or 0 for turn in turns), default=0), len(alone)))
    for turn in turns:
        if turn.guest:
            shared[turn.guest] += alone[:, _hops(turn)].sum(axis=1)
    paired = shared[linear_sum_assignment(shared, maximize=True)].sum()
    return Counter(alone=alone.sum(), labelled=shared.sum(), paired=paired)
