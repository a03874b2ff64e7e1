"""Large imports. They commit as they go and skip what is there, so running one again resumes it."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Literal

import numpy as np

from voxveil.device.gallery import duplicates
from voxveil.device.gallery.embeddings import clean_names
from voxveil.errors import InvalidInputError, UnusableAudioError

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil._util.progress import Progress
    from voxveil.cards import ModelCard
    from voxveil.device.gallery.writer import OnExisting, Writer
    from voxveil.device.recordings import Audio
    from voxveil.models.contract import SpeakerModel
    from voxveil.schemes.search.version import Version

VECTORS_A_COMMIT = 1 << 15
# Each commit looks through all the names, so a larger import makes larger commits, not more.
MOST_COMMITS = 64
SECONDS_BETWEEN_COMMITS = 5
_TASK = "Importing"


@dataclass
class Imported:
    """`skipped` were in the gallery already. `failed` gives each name left out with the cause.

    `duplicates` are pairs of names that seem to be one voice. `compared` says among which voices
    they were sought: the whole `gallery`, only the `import`, or `none`.
    """

    added: int = 0
    skipped: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    ignored_recordings: list[str] = field(default_factory=list)
    duplicates: list[tuple[str, str]] = field(default_factory=list)
    compared: Literal["gallery", "import", "none"] = "gallery"

    def count(self, offered: int, added: int) -> None:
        self.added += added
        self.skipped += offered - added


def import_vectors(
    writer: Writer,
    base: Version | None,
    names: list[str],
    vectors: Floats,
    existing: OnExisting,
    progress: Progress,
) -> Imported:
    result = Imported()
    held = base.holding(names) if base else set()
    to_come = len(names) - len(held)
    step = max(VECTORS_A_COMMIT, -(-len(names) // MOST_COMMITS))
    for start in range(0, len(names), step):
        progress(_TASK, start, len(names))
        some = slice(start, start + step)
        to_come -= len(set(names[some]) - held)
        added = writer.add(names[some], vectors[some], existing, more_to_come=to_come)
        result.count(len(names[some]), added)
    progress(_TASK, len(names), len(names))
    _find_duplicates(result, writer, names, vectors)
    return result


def import_speakers(
    writer: Writer,
    base: Version | None,
    model: SpeakerModel,
    speakers: Mapping[str, Sequence[Audio]],
    existing: OnExisting,
    progress: Progress,
) -> Imported:
    recordings = dict(zip(clean_names(speakers), speakers.values(), strict=True))
    held = base.holding(recordings) if base and existing == "skip" else set()
    wanted = [name for name in recordings if name not in held]
    result = Imported(skipped=len(held))
    templates: dict[str, Floats] = {}
    added_voices: dict[str, Floats] = {}
    committed = time.monotonic()
    for done, name in enumerate(wanted, 1):
        try:
            templates[name] = _template(model, name, recordings[name], result.ignored_recordings)
        except (UnusableAudioError, InvalidInputError) as error:
            result.failed[name] = str(error)
        left = len(wanted) - done
        if templates and (not left or time.monotonic() - committed >= SECONDS_BETWEEN_COMMITS):
            vectors = np.stack(list(templates.values()))
            added = writer.add(
                list(templates), vectors, existing, heard=model.card, more_to_come=left
            )
            result.count(len(templates), added)
            added_voices |= templates
            templates, committed = {}, time.monotonic()
        progress(_TASK, done, len(wanted))
    voices = np.array(list(added_voices.values()))
    _find_duplicates(result, writer, list(added_voices), voices, model.card)
    return result


def _find_duplicates(
    result: Imported,
    writer: Writer,
    names: list[str],
    vectors: Floats,
    heard: ModelCard | None = None,
) -> None:
    if len(names) > duplicates.MAX_COMPARED:
        result.compared = "none"
    elif names:
        result.duplicates, whole = writer.duplicates_of(names, vectors, heard)
        result.compared = "gallery" if whole else "import"


def _template(
    model: SpeakerModel, name: str, recordings: Sequence[Audio], notes: list[str]
) -> Floats:
    from voxveil.device.recordings import collect_voice
    from voxveil.models.enrollment import VoiceCollector

    collector = VoiceCollector(model)
    several = [recordings] if isinstance(recordings, str | bytes | PathLike) else recordings
    try:
        return model.template(collect_voice(collector, several).probes)
    finally:
        notes += [f"{name}: {note}" for note in collector.notes]
