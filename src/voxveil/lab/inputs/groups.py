"""Labels that sort speakers into groups, such as Kaldi's `spk2gender`."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from voxveil.errors import InvalidInputError, TooLargeError
from voxveil.lab.inputs.lists import SEPARATORS, line_error, lines, readings
from voxveil.lab.inputs.recording import plain_path

MAX_GROUPS = 100
_SPEAKER_HEADING = re.compile(r"(speaker|spk)s?[ _-]?(id|name)?")


def read_groups(path: Path, column: str | None = None) -> dict[str, str]:
    """Each speaker's group, from `speaker group` lines or from a table's `column`."""
    groups: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for number, speaker, label in _rows(path, column):
        group = spellings.setdefault(_key(label), label)
        if groups.setdefault(speaker, group) != group:
            raise InvalidInputError(f"{path}, line {number}: {speaker} is in two groups.")
        if len(spellings) > MAX_GROUPS:
            raise TooLargeError(f"{path} has over {MAX_GROUPS} groups.")
    if not groups:
        raise InvalidInputError(f"{path} puts no speaker in a group.")
    return groups


def _rows(path: Path, column: str | None) -> Iterator[tuple[int, str, str]]:
    """The line's number, the speaker and the group."""
    rows = lines(path)
    opening = list(islice(rows, 1))
    first = opening[0][1] if opening else ""
    heading = list(map(_key, next(readings(first))))
    speaker_at, group_at, width, headed = 0, 1, 2, True
    expected = "'speaker group' (for a wider table, name its column with --group-by)"
    if column is not None:
        speaker_at, group_at = _columns(path, heading, _key(column))
        width, expected = len(heading), "a speaker, and as many fields as the heading has"
    elif headed := len(heading) == 2 and any(map(_SPEAKER_HEADING.fullmatch, heading)):
        speaker_at, group_at = (0, 1) if _SPEAKER_HEADING.fullmatch(heading[0]) else (1, 0)
    # A group such as "north; rural" must not change how its line is split.
    separators = sorted(SEPARATORS, key=lambda separator: separator not in first)
    for number, line in chain(opening, rows):
        ways = list(readings(line, separators))
        fields = next((way for way in ways if len(way) == width), ways[0])
        if headed and (line == first or not any(fields[group_at : group_at + 1])):
            continue
        if not max(speaker_at, group_at) < len(fields) <= width or not fields[speaker_at]:
            raise line_error(path, number, line, expected)
        if _SPEAKER_HEADING.fullmatch(_key(fields[speaker_at])):
            raise InvalidInputError(f"{path}, line {number}: the heading must be the first line.")
        yield number, plain_path(fields[speaker_at]), _plain(fields[group_at])


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def _key(name: str) -> str:
    """Equal for the ways to write one name: in any case, spacing or Unicode form."""
    return unicodedata.normalize("NFKC", _plain(name)).casefold()


def _columns(path: Path, names: list[str], column: str) -> tuple[int, int]:
    if column not in names:
        raise InvalidInputError(
            f"{path} has no column {column!r}. Its first line has: {', '.join(names)[:200]}."
        )
    speaker = next((i for i, name in enumerate(names) if name.startswith(("speaker", "spk"))), 0)
    if names[speaker] == column:
        raise InvalidInputError(f"{path} needs a column 'speaker' beside {column!r}.")
    return speaker, names.index(column)
