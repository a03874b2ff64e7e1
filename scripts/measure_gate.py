"""Print the table of docs/audio.md: how much speech is refused, and what other sounds pass.

Usage: PYTHONPATH=tests python scripts/measure_gate.py DATA MUSIC [FOLDER_OF_OTHER_SOUNDS...]

DATA and MUSIC are as for train_detector.py. Only what that leaves out is used.
"""

import sys
from pathlib import Path

import numpy as np

from support.signals import HARD_CONDITIONS, RATE, decoded, with_noise
from voxveil.audio.speech import MIN_SECONDS, SpeechCollector


def report(name, clips):
    seconds = []
    for samples in clips:
        collector = SpeechCollector()
        collector.add(np.float32(samples))
        seconds.append(collector.seconds)
    passed, nothing = sum(heard >= MIN_SECONDS for heard in seconds), seconds.count(0)
    print(f"| {name} | {len(seconds)} clips | {passed} pass | {nothing} without any speech |")


def recordings(folder):
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".ogg", ".flac", ".wav"))
    return [decoded(path) for path in paths]


def main(data, music, *others):
    mixed = []
    for corpus in ("eval", "learners/eval", "office/eval"):
        clips = [samples[: 8 * RATE] for samples in recordings(data / "speech" / corpus)]
        report(corpus, clips)
        mixed += clips[:: max(1, len(clips) // 60)][:60]
    for name, change in HARD_CONDITIONS.items():
        report(name, map(change, mixed))
    for path in sorted((data / "sounds/noise").iterdir()):
        noise = decoded(path)
        report(f"{path.stem} at 5 dB", (with_noise(samples, noise, 5) for samples in mixed))
    for folder in (data / "sounds/eval", *others):
        clips = recordings(folder)
        report(folder.name, clips)
        report(f"{folder.name}, looped for 10 s", (np.resize(clip, 10 * RATE) for clip in clips))
    tracks = np.concatenate([decoded(path) for path in sorted(music.iterdir())[1::2]])
    report("music, 5 s", np.array_split(tracks, len(tracks) // (5 * RATE)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
