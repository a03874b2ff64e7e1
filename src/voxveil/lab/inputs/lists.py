"""Text files with one record a line, however an editor or a spreadsheet saved them."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from voxveil.errors import InvalidInputError, TooLargeError

MAX_LINE = 1 << 15
SEPARATORS = "\t;,|"
# Comments, and Excel's `sep=,`. A spreadsheet's error, such as #N/A or #REF!, is a damaged line.
_NO_RECORD = re.compile(r'\s*#(?!N/A|[A-Z/0]+[!?])|"?(?i:sep)=.?"?[,;]*$')

Line = tuple[int, str]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the operating system's refusal into a message that names the file."""
    try:
        yield
    except OSError as error:
        raise InvalidInputError(
            f"Cannot read {error.filename or path}: {error.strerror}."
        ) from error


def lines(path: Path) -> Iterator[Line]:
    """The numbered lines that hold something, which comments and empty spreadsheet rows do not."""
    with reading(path), path.open("rb") as file:
        text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)))
        try:
            for number, whole in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
                if len(whole) > MAX_LINE and not whole.endswith("\n"):
                    raise TooLargeError(f"{path} has a line of over {MAX_LINE:,} characters.")
                # Joined files keep their byte order marks. A leading tab may be an empty cell.
                line = whole.strip("\ufeff\x1a \n").rstrip()
                if line.strip(',;" \t') and not _NO_RECORD.match(line):
                    yield number, line
        except UnicodeError as error:
            raise InvalidInputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def readings(line: str, separators: Iterable[str] = SEPARATORS) -> Iterator[list[str]]:
    """The ways to split a line into fields, from the most deliberate separator to the least."""
    for separator in separators:
        if separator in line:
            yield _split(line, separator)
    words = line.split()
    yield _split(" ".join(words), " ") if '"' in line else words


def line_error(path: Path, number: int, line: str, expected: str) -> InvalidInputError:
    return InvalidInputError(f"{path}, line {number}: expected {expected}, not {line[:120]!r}.")


def _split(line: str, separator: str) -> list[str]:
    fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    while fields and not fields[-1].strip():
        fields.pop()
    return [field.strip() for field in fields]
