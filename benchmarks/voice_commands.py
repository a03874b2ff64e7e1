"""How well `voxveil wyoming` names the speakers of short commands, in households of five.

Run `python -m benchmarks.voice_commands [FOLDER]`, with files named SPEAKER-SESSION-NUMBER.
Without a folder, a second table is for households with two children, and counts only children.
"""

import csv
import os
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.harness import MODELS, SPEECH
from support.signals import RATE, noise, reverberant, with_noise
from voxveil import Client
from voxveil.audio.speech import Speech, read_speech
from voxveil.device.gallery import Gallery
from voxveil.device.gallery.decision import SHORTEST_SECONDS
from voxveil.errors import DuplicateVoiceError, UnusableAudioError
from voxveil.lab.corpus import session_of
from voxveil.lab.inputs.sessions import largest_and_rest

HOUSEHOLD, PEOPLE, COMMANDS = 5, 40, 5
ENROLLMENT_SECONDS = 12
OLDEST_CHILD = 12
ROOMS = {"As recorded": None, "0.3 s echo, 15 dB SNR": (0.3, 15), "0.6 s echo, 5 dB SNR": (0.6, 5)}
_HEADER = """| Room | Enrolled | Command | Named rightly | Named wrongly | Guests given a name |
|---|---|---|---|---|---|"""
_seeds = count()


def heard(path: Path, seconds: int, room: tuple[float, float] | None) -> Speech | None:
    said = read_speech(path, min_seconds=0).samples[: seconds * RATE]
    samples = np.pad(said, (RATE // 4, RATE // 2))
    if room:
        echoing = reverberant(samples, room[0])[: len(samples)]
        samples = with_noise(echoing, noise(4, 1, next(_seeds)), room[1])
    try:
        return read_speech((samples, RATE), min_seconds=SHORTEST_SECONDS)
    except UnusableAudioError:
        return None


def enrollment_and_commands(speaker: Path) -> tuple[list[Path], list[Path]]:
    """The largest session, to enrol from, and recordings from the others."""
    enrollment, others = largest_and_rest(sorted(speaker.iterdir()), lambda p: session_of(p.name))
    return enrollment, others[:COMMANDS]


def enroll(gallery: Gallery, name: str, paths: list[Path], room) -> bool:
    """As through a satellite: from commands of 3 s, until there is enough."""
    speeches = []
    for speech in filter(None, (heard(path, 3, room) for path in paths)):
        speeches.append(speech)
        if sum(each.seconds for each in speeches) >= ENROLLMENT_SECONDS:
            with suppress(UnusableAudioError, DuplicateVoiceError):
                gallery.add(name, speeches)
                return True
    return False


def measure(client: Client, people: dict[str, tuple], label: str, counted: set[str]) -> None:
    """Each five in `people` are a household, and are guests in all the others."""
    room, homes, table = ROOMS[label], {}, next(_seeds)
    for at, name in enumerate(people):
        gallery = client.gallery(f"{table} {at // HOUSEHOLD}")
        if enroll(gallery, name, people[name][0], room):
            homes[name] = gallery
    galleries = list({gallery.name: gallery for gallery in homes.values()}.values())
    enrolled = [name for name in homes if name in counted]
    for seconds in (1, 2, 3):
        tally: Counter[str] = Counter()
        for name in enrolled:
            home = homes[name]
            visited = [gallery for gallery in galleries if gallery.name != home.name]
            for speech in (heard(path, seconds, room) for path in people[name][1]):
                speaker = speech and home.identify(speech).speaker
                tally["right" if speaker == name else "wrong" if speaker else "none"] += 1
                tally["visits"] += len(visited)
                tally["named"] += sum(bool(speech and other.identify(speech)) for other in visited)
        total = tally["right"] + tally["wrong"] + tally["none"]
        print(
            f"| {label} | {len(enrolled)} of {len(counted)} | {seconds} s "
            f"| {tally['right'] / max(total, 1):.0%} | {tally['wrong']} of {total} "
            f"| {tally['named']} of {tally['visits']} |",
            flush=True,
        )


def with_children(adults: dict[str, tuple]) -> tuple[dict[str, tuple], set[str]]:
    """Households of two children and three adults. Each child was recorded in one sitting."""
    with (SPEECH / "learners/speakers.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["folder"] == "eval"]
    children = [row["speaker"] for row in rows if int(row["age"]) <= OLDEST_CHILD]
    people, grown = {}, iter(adults.items())
    for pair in zip(children[::2], children[1::2], strict=False):
        for child in pair:
            files = sorted((SPEECH / "learners/eval" / child).iterdir())
            people[child] = files[:-COMMANDS], files[-COMMANDS:]
        people |= dict(next(grown) for _ in range(HOUSEHOLD - 2))
    return people, set(children) & people.keys()


def main() -> None:
    folder = Path(sys.argv[1]) if sys.argv[1:] else SPEECH / "eval"
    sessions = {
        speaker.name: enrollment_and_commands(speaker) for speaker in sorted(folder.iterdir())
    }
    adults = dict([pair for pair in sessions.items() if pair[1][1]][:PEOPLE])
    tables = [(adults, set(adults)), *([] if sys.argv[1:] else [with_children(adults)])]
    with tempfile.TemporaryDirectory() as home:
        os.environ.setdefault("VOXVEIL_MODELS", str(MODELS))
        with Client(home=f"{home}/data", keys=f"{home}/keys") as client:
            model = client.gallery().model
            model.probe = lru_cache(1)(model.probe)  # every household hears the same command
            for people, counted in tables:
                print(_HEADER)
                for label in ROOMS:
                    measure(client, people, label, counted)


if __name__ == "__main__":
    main()
