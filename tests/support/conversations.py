"""Conversations joined from recordings of single speakers, and how well turns describe them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from voxveil.audio.decode import SAMPLE_RATE, blocks
from voxveil.audio.detector import HOP, speech_frames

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
