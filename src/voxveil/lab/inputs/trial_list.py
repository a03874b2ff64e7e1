"""Trial lists: `1 enrol test` as in VoxCeleb, `enrol test target` as in Kaldi, or a table."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from voxveil._util.arrays import Integers
from voxveil.errors import InvalidInputError, TooLargeError
from voxveil.lab.inputs.lists import Line, line_error, lines, readings
from voxveil.lab.inputs.recording import check_count
from voxveil.lab.trials import MAX_TRIALS, Flags

_LABELS = dict.fromkeys(["1", "1.0", "target", "tgt", "true", "genuine", "same", "yes"], True)
_LABELS |= dict.fromkeys(["0", "0.0", "nontarget", "non-target", "non_target", "imp"], False)
_LABELS |= dict.fromkeys(["false", "impostor", "imposter", "different", "no"], False)
_EXPECTED = "'1 enrol test' with 1 or 0, or 'enrol test target' with target or nontarget"
_LINES_TO_TELL = 50_000

# Each column's headings, the surest first. A recording may be called enroll_1, so few endings do.
_ENDING = "[ _-]?(id|name|file|path|wav|audio|utt|utterance)"
_LABEL_HEADINGS = ("label|key|target[ _-]?type|is[ _-]?target", "target|same|genuine")
_ENROLL_HEADINGS = ("enrol+(ment)?|model[ _-]?id", f"enrol+(ment)?{_ENDING}|model")
_TEST_HEADINGS = ("test|segment[ _-]?id", f"test{_ENDING}|segment")


@dataclass(frozen=True, eq=False)
class TrialList:
    """`enroll` and `test` hold positions in `names`."""

    names: list[str]
    enroll: Integers
    test: Integers
    is_target: Flags


class _Columns(NamedTuple):
    label: int
    enroll: int
    test: int
    width: int = 3


_VOXCELEB, _KALDI = _Columns(0, 1, 2), _Columns(2, 0, 1)
_BARE = _VOXCELEB, _KALDI


def read_trial_list(path: Path) -> TrialList:
    rows = lines(path)
    columns, opening = _opening(path, rows)
    names: dict[str, int] = {}
    pairs, flags = array("i"), bytearray()
    for number, line in chain(opening, rows):
        trial = _trial(line, columns)
        if not trial or trial[0] not in names or trial[1] not in names:
            # Lists that were joined have a heading each.
            if headed := _heading(line):
                columns = headed
                continue
            if not trial:
                expected = _EXPECTED if columns in _BARE else "two names and a label, as headed"
                raise line_error(path, number, line, expected)
            for name in trial[:2]:
                names.setdefault(name, len(names))
            check_count(len(names), path)
        pairs.extend((names[trial[0]], names[trial[1]]))
        flags.append(_LABELS[trial[2]])
        if len(flags) > MAX_TRIALS:
            raise TooLargeError(f"{path} has over {MAX_TRIALS:,} trials. Use a part of them.")
    if not flags:
        raise InvalidInputError(f"{path} holds no trials. Each line should be {_EXPECTED}.")
    enroll, test = np.frombuffer(pairs, np.int32).reshape(-1, 2).T
    return TrialList(list(names), enroll, test, np.frombuffer(flags, np.bool_))


def _opening(path: Path, rows: Iterator[Line]) -> tuple[_Columns, list[Line]]:
    """The columns, and the lines that it took to tell them: a recording may itself be called 1."""
    read = []
    for number, line in islice(rows, _LINES_TO_TELL):
        read.append((number, line))
        if headed := _heading(line):
            return headed, read
        labels = {columns: trial[2] for columns in _BARE if (trial := _trial(line, columns))}
        if not labels:
            raise line_error(path, number, line, f"{_EXPECTED}, or a heading with those three")
        # Speakers are often numbered, and never called "target".
        likeliest = [each for each, label in labels.items() if not label[0].isdigit()] or [*labels]
        if len(likeliest) == 1:
            return likeliest[0], read
    if read:
        raise InvalidInputError(
            f"{path} has labels in both its first and its last column. Give it a heading."
        )
    return _VOXCELEB, read


def _trial(line: str, columns: _Columns) -> tuple[str, str, str] | None:
    """The enrolment, the test and the label."""
    label, enroll, test, width = columns
    needed = max(label, enroll, test)
    for row in readings(line):
        if needed < len(row) <= width and (said := row[label].lower()) in _LABELS:
            return (row[enroll], row[test], said) if row[enroll] and row[test] else None
    return None


def _heading(line: str) -> _Columns | None:
    """Such as `enroll,test,target`, or a NIST key's `modelid segmentid side targettype`."""
    for row in readings(line):
        if (label := _column(row, _LABEL_HEADINGS)) is None:
            continue
        enroll, test = _column(row, _ENROLL_HEADINGS), _column(row, _TEST_HEADINGS)
        if enroll is not None and test is not None:
            return _Columns(label, enroll, test, len(row))
        if len(row) == 3 and not any(name.lower() in _LABELS for name in row):
            # No trial looks like this, so the other two may be called anything.
            first, second = (i for i in range(3) if i != label)
            if row[first].lower().startswith("test") or row[second].lower().startswith("enrol"):
                first, second = second, first
            return _Columns(label, first, second)
    return None


def _column(row: list[str], headings: tuple[str, ...]) -> int | None:
    for heading in headings:
        if found := [i for i, name in enumerate(row) if re.fullmatch(heading, name.lower())]:
            return found[0] if len(found) == 1 else None
    return None
