"""The speech of a reproduction: a bounded sample of a folder, as probes."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from voxveil._util.arrays import Floats
from voxveil._util.progress import Progress
from voxveil.errors import InvalidInputError
from voxveil.lab.acquisition import Acquirer
from voxveil.lab.corpus import session_of, speaker_folder
from voxveil.lab.inputs.recording import Recording
from voxveil.models.contract import SpeakerModel
from voxveil.research.reproduction.report import Report

BACKGROUND_SPEAKERS, TEST_SPEAKERS = 400, 100
CLIPS, QUICK_CLIPS = 20, 3

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False, repr=False)
class Clip:
    speaker: str
    session: str | None
    probe: Floats


Speakers = dict[str, list[Clip]]


def evenly(items: list[Item], most: int) -> list[Item]:
    """At most so many of the items, spread over all of them."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def check_folders(background: Path, audio: Path, *, least_background: int) -> None:
    """Refuse, before any long work, speech that cannot give a result."""
    for folder, least in ((background, least_background), (audio, 3)):
        _require(folder, [len(files) for files in speaker_folder(folder).values()], least)


def read_speakers(
    folder: Path,
    model: SpeakerModel,
    report: Report,
    progress: Progress,
    *,
    speakers: int,
    clips: int,
) -> Speakers:
    """Probes of the usable recordings. The report says what was left out."""
    found = speaker_folder(folder)
    recordings = [
        Recording(path.relative_to(folder).as_posix(), speaker, path)
        for speaker in evenly(list(found), speakers)
        for path in evenly(found[speaker], clips)
    ]
    acquired = Acquirer(model, progress=progress)(recordings)
    voices: Speakers = {}
    for each in recordings:
        if (probe := acquired.probes.get(each.name)) is not None:
            clip = Clip(str(each.speaker), session_of(each.name), probe)
            voices.setdefault(clip.speaker, []).append(clip)
    _require(folder, list(map(len, voices.values())), 3)
    unusable = ", ".join(f"`{each.name}` ({each.reason})" for each in acquired.failures)
    report.text(
        f"With `{model.card.name}`, `{folder.resolve().name}` gave {len(acquired.probes):,} "
        f"recordings of {len(voices)} speakers, from {sum(map(len, found.values())):,} of "
        f"{len(found)}. Unusable: {unusable or 'none'}."
    )
    return voices


def shuffled(names: list[str], rng: np.random.Generator) -> list[str]:
    return [names[index] for index in rng.permutation(len(names))]


def _require(folder: Path, counts: list[int], least: int) -> None:
    if (have := sum(count > 1 for count in counts)) < least:
        raise InvalidInputError(
            f"{folder} needs {least} speakers with two or more usable recordings, and has {have}."
        )
