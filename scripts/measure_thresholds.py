"""Measure models at their own thresholds, with every stranger on the owner's channel.

Usage: python scripts/measure_thresholds.py SPEAKER_FOLDER CHANNELS MODEL...

CHANNELS is how many simulated ones to add: a telephone, a room, and then random ones.
"""

import sys

import numpy as np
from scipy import signal

from voxveil.audio.decode import SAMPLE_RATE
from voxveil.audio.speech import Speech
from voxveil.lab.acoustics import Codec
from voxveil.lab.corpus import session_of, speaker_folder
from voxveil.lab.inputs.sessions import largest_and_rest
from voxveil.lab.training.augment import unseen_channels
from voxveil.lab.training.clips import Voice
from voxveil.models.loading import load_model

ENROLLMENT_SECONDS, TEST_SECONDS = 15, 15
SEED = 777  # not training's, so the channels are new to every model


def telephone(samples, rng):
    """300 to 3,400 Hz, in μ-law."""
    band = signal.butter(6, [300, 3400], "band", fs=SAMPLE_RATE, output="sos")
    return Codec("wav", "pcm_mulaw", 8000, 64_000)(signal.sosfilt(band, samples))


def room(samples, rng):
    """An echo of 0.5 s as strong as the direct sound, and noise 15 dB below the speech."""
    length = SAMPLE_RATE // 2
    echo = np.random.default_rng(SEED).normal(size=length) * np.geomspace(1, 1e-3, length)
    heard = samples + signal.fftconvolve(samples, echo / np.linalg.norm(echo))[: len(samples)]
    noise = signal.lfilter([1], [1, -0.9], rng.normal(size=len(heard)))
    return (heard + noise * heard.std() / noise.std() * 10 ** (-15 / 20)).astype(np.float32)


def clips_of(paths, seconds):
    """Enough clips for so much speech, and the recordings that are left."""
    rest, clips = iter(paths), []
    while sum(clip.seconds for clip in clips) < seconds and (more := Voice(rest, 1, 0).read(1)):
        clips += more
    return clips, list(rest)


def divided(paths, rng):
    """An enrolment from the largest session, tests from that session, and tests from others."""
    own, others = largest_and_rest(rng.permutation(paths), lambda path: session_of(path.name))
    enrollment, rest = clips_of(own, ENROLLMENT_SECONDS)
    if others:
        return enrollment, clips_of(rest, TEST_SECONDS)[0], clips_of(others, TEST_SECONDS)[0]
    return enrollment, clips_of(rest, 8 * TEST_SECONDS)[0], []


def rates(model, speakers, channel, rng):
    """Accepted: impostors, owners in the enrolment's session, and owners in another."""

    def probes(clips):
        heard = (Speech(channel(c.samples, rng), c.seconds) if channel else c for c in clips)
        return [model.probe(clip) for clip in heard]

    heard = [[probes(clips) for clips in parts] for parts in speakers]
    verdicts = [[], [], []]
    for owner in heard:
        template = model.template(owner[0])
        for speaker in heard:
            for part in (1, 2):
                verdicts[part if speaker is owner else 0] += [
                    model.score(template, probe) >= model.card.threshold for probe in speaker[part]
                ]
    return [f"{sum(each)}/{len(each)} ({sum(each) / max(len(each), 1):.1%})" for each in verdicts]


def main(folder, channels, *names):
    rng = np.random.default_rng(SEED)
    speakers = [divided(paths, rng) for paths in speaker_folder(folder).values()]
    print("model, channel, then accepted: impostors, owners, owners in another session")
    for name in names:
        model, rng = load_model(name), np.random.default_rng(SEED)
        simulated = [("telephone", telephone), ("room", room)]
        simulated += enumerate(unseen_channels(int(channels), rng), 1)
        for label, channel in [("none", None), *simulated[: int(channels)]]:
            print(name, label, *rates(model, speakers, channel, rng), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
