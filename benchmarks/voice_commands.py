"""How well `voxveil wyoming` names the speakers of short commands, in households of five.

Run `python -m benchmarks.voice_commands [FOLDER]`, with files named SPEAKER-SESSION-NUMBER.
"""

import os
import sys
import tempfile
from collections import Counter
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.harness import MODELS, SPEECH
from support.signals import RATE, noise, reverberant, with_noise
from voxveil import Client
from voxveil.audio.speech import Speech, read_speech
from voxveil.errors import UnusableAudioError
from voxveil.lab.corpus import session_of
from voxveil.lab.inputs.sessions import largest_and_rest
from voxveil.wyoming.command import MIN_SPEECH_SECONDS
from voxveil.wyoming.household import Household

HOUSEHOLD, PEOPLE, COMMANDS = 5, 40, 5
ROOMS = {"As recorded": None, "0.3 s echo, 15 dB SNR": (0.3, 15), "0.6 s echo, 5 dB SNR": (0.6, 5)}
_seeds = count()


def heard(path: Path, seconds: int, room: tuple[float, float] | None) -> Speech | None:
    samples = np.pad(read_speech(path).samples[: seconds * RATE], (RATE // 4, RATE // 2))
    if room:
        echoing = reverberant(samples, room[0])[: len(samples)]
        samples = with_noise(echoing, noise(4, 1, next(_seeds)), room[1])
    try:
        return read_speech((samples, RATE), min_seconds=MIN_SPEECH_SECONDS)
    except UnusableAudioError:
        return None


def enrollment_and_commands(speaker: Path) -> tuple[list[Path], list[Path]]:
    """The largest session, to enrol from, and recordings from the others."""
    enrollment, others = largest_and_rest(sorted(speaker.iterdir()), lambda p: session_of(p.name))
    return enrollment, others[:COMMANDS]


def enroll(gallery, name: str, paths: list[Path], room) -> bool:
    household = Household(gallery, name)
    speeches = filter(None, (heard(path, 3, room) for path in paths))
    return any(household.judge(speech).outcome == "enrolled" for speech in speeches)


def measure(client: Client, people: dict[str, tuple], label: str) -> None:
    room, names, homes = ROOMS[label], list(people), {}
    for at, name in enumerate(names):
        gallery = client.gallery(f"{label} {at // HOUSEHOLD}")
        if enroll(gallery, name, people[name][0], room):
            homes[name] = Household(gallery)
    for seconds in (1, 2, 3):
        tally: Counter[str] = Counter()
        for name, home in homes.items():
            at = names.index(name)
            beside = (at + HOUSEHOLD) % len(names)
            next_door = at // HOUSEHOLD != beside // HOUSEHOLD and homes.get(names[beside])
            for speech in (heard(path, seconds, room) for path in people[name][1]):
                speaker = speech and home.judge(speech).speaker
                tally["right" if speaker == name else "wrong" if speaker else "none"] += 1
                if next_door:
                    tally["visits"] += 1
                    tally["named"] += bool(speech and next_door.judge(speech).speaker)
        total = tally["right"] + tally["wrong"] + tally["none"]
        print(
            f"| {label} | {len(homes)} of {len(names)} | {seconds} s "
            f"| {tally['right'] / max(total, 1):.0%} | {tally['wrong']} of {total} "
            f"| {tally['named']} of {tally['visits']} |",
            flush=True,
        )


def main() -> None:
    folder = Path(sys.argv[1]) if sys.argv[1:] else SPEECH / "eval"
    sessions = {
        speaker.name: enrollment_and_commands(speaker) for speaker in sorted(folder.iterdir())
    }
    people = dict([pair for pair in sessions.items() if pair[1][1]][:PEOPLE])
    print("| Room | Enrolled | Command | Named rightly | Named wrongly | Strangers given a name |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as home:
        os.environ.setdefault("VOXVEIL_MODELS", str(MODELS))
        with Client(home=f"{home}/data", keys=f"{home}/keys") as client:
            for label in ROOMS:
                measure(client, people, label)


if __name__ == "__main__":
    main()
