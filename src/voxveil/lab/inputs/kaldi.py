"""Kaldi's data folders: `wav.scp`, with `utt2spk` and `segments` beside it."""

import math
from collections.abc import Iterator
from pathlib import Path

from voxveil.errors import InvalidInputError
from voxveil.lab.inputs.lists import line_error, lines
from voxveil.lab.inputs.recording import Recording, check_count, plain_path, speaker_of


def read_data_folder(wav_scp: Path, speakers: dict[str, str]) -> list[Recording]:
    files = {name: locate(wav_scp, target) for name, target in script_entries(wav_scp)}
    segments = wav_scp.with_name("segments")
    if not segments.exists():
        return [Recording(name, speaker_of(name, speakers), path) for name, path in files.items()]
    found = []
    for number, name, rest in _entries(segments):
        file, span = _segment(segments, number, rest)
        if file not in files:
            raise InvalidInputError(f"{segments}, line {number}: {file} is not in {wav_scp}.")
        found.append(Recording(name, speaker_of(name, speakers), files[file], span))
    return found


def read_utt2spk(path: Path) -> dict[str, str]:
    speakers = {}
    for number, name, speaker in _entries(path):
        if len(speaker.split()) > 1:
            raise line_error(path, number, f"{name} {speaker}", "'utterance speaker'")
        speakers[name] = plain_path(speaker)
    return speakers


def script_entries(path: Path) -> Iterator[tuple[str, str]]:
    """The names and locations in an `.scp` file. Kaldi would run some of them as commands."""
    for number, name, target in _entries(path):
        target = target.strip("\"'")
        if "|" in target:
            raise InvalidInputError(
                f"{path}, line {number}: {name} is a piped command, and Voxveil runs none. "
                "List the file itself: most audio formats are read as they are."
            )
        yield name, target


def locate(script: Path, target: str) -> Path:
    """Kaldi counts from the working folder; lists made by hand count from their own."""
    spellings = [Path(target), Path(target.replace("\\", "/"))]
    candidates = [candidate for path in spellings for candidate in (script.parent / path, path)]
    return next((candidate for candidate in candidates if is_file(candidate)), candidates[0])


def is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a name too long for the file system, say
        return False


def _entries(path: Path) -> Iterator[tuple[int, str, str]]:
    seen: dict[str, str] = {}
    for number, line in lines(path):
        first, *rest = line.split(maxsplit=1)
        if not rest:
            raise line_error(path, number, line, "a name and a value with a space between")
        name = plain_path(first)
        if name not in seen:
            seen[name] = rest[0]
            check_count(len(seen), path)
            yield number, name, rest[0]
        elif seen[name] != rest[0]:
            raise InvalidInputError(f"{path}, line {number}: {name} is listed twice.")
    if not seen:
        raise InvalidInputError(f"{path} lists nothing.")


def _segment(path: Path, number: int, rest: str) -> tuple[str, tuple[float, float]]:
    expected = "'recording start end' after the name, in seconds and with no channel"
    problem = line_error(path, number, rest, expected)
    try:
        file, start_text, end_text = rest.split()
        start, end = float(start_text), float(end_text)
    except ValueError as error:
        raise problem from error
    end = math.inf if end == -1 else end  # Kaldi's "to the end"
    if not 0 <= start < end:
        raise problem
    return plain_path(file), (start, end)
