"""Measure models at their own thresholds, also when everybody speaks through one new channel.

Usage: python scripts/measure_thresholds.py SPEAKER_FOLDER CHANNELS MODEL...
"""

import sys

import numpy as np

from voxveil.audio.speech import Speech
from voxveil.lab.corpus import session_of, speaker_folder
from voxveil.lab.sessions import largest_and_rest
from voxveil.lab.training.augment import unseen_channels
from voxveil.lab.training.clips import Voice
from voxveil.models.loading import load_model

ENROLMENT_SECONDS, TEST_SECONDS = 15, 15
SEED = 777  # not training's, so the channels are new to every model


def clips_of(paths, seconds):
    """Enough clips for so much speech, and the recordings that are left."""
    rest, clips = iter(paths), []
    while sum(clip.seconds for clip in clips) < seconds and (more := Voice(rest, 1, 0).read(1)):
        clips += more
    return clips, list(rest)


def divided(paths, rng):
    """An enrolment from the largest session, tests from that session, and tests from others."""
    own, others = largest_and_rest(rng.permutation(paths), lambda path: session_of(path.name))
    enrolment, rest = clips_of(own, ENROLMENT_SECONDS)
    if others:
        return enrolment, clips_of(rest, TEST_SECONDS)[0], clips_of(others, TEST_SECONDS)[0]
    return enrolment, clips_of(rest, 8 * TEST_SECONDS)[0], []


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
        for number, channel in enumerate([None, *unseen_channels(int(channels), rng)]):
            print(name, number or "none", *rates(model, speakers, channel, rng), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
