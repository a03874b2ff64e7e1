"""Ready embeddings: Kaldi's `.ark` and `.scp`, and NumPy's `.npz`.

Kaldi's vectors are parsed here because the usual reader also runs commands and loads pickles.
"""

import io
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

import numpy as np

from voxveil._util.arrays import Floats
from voxveil._util.npz import read_embeddings_npz
from voxveil.errors import InvalidInputError, TooLargeError
from voxveil.lab.inputs.kaldi import locate, script_entries
from voxveil.lab.inputs.lists import reading
from voxveil.lab.inputs.recording import Recording, check_count, plain_path, speaker_of

MAX_BYTES = 4 << 30
MAX_DIMENSION = 32768

_KEY = re.compile(rb"\s*(\S{1,4096})[ \t]")
_BINARY = re.compile(rb"\0B([FD])(?:V |M \x04\x01\0\0\0)\x04(.{4})", re.DOTALL)
_TEXT = re.compile(rb"\s*\[([^\]]{1,1000000})\]")

Entry = tuple[str, str | None, Floats]


def read_embeddings(path: Path, speakers: dict[str, str]) -> list[Recording]:
    """A speaker comes from `speakers`, or the file, or a name such as `speaker/clip`."""
    reader = {".npz": _npz, ".ark": _ark, ".scp": _scp}.get(path.suffix.lower())
    if reader is None:
        raise InvalidInputError(f"{path} must be an .npz, .ark or .scp file of embeddings.")
    found: dict[str, Recording] = {}
    length = 0
    try:
        with reading(path):
            for key, stored, vector in reader(path):
                if (name := plain_path(key)) in found:
                    raise InvalidInputError(f"{path} has two embeddings named {name}.")
                found[name] = Recording(name, speaker_of(name, speakers, stored), vector)
                length = length or len(vector)
                if len(vector) != length or not 0 < length <= MAX_DIMENSION:
                    raise InvalidInputError(
                        f"{path} must hold embeddings of one length, from 1 to {MAX_DIMENSION:,}. "
                        f"{name} has {len(vector):,} numbers."
                    )
                _check_size(path, len(found), length)
    except ValueError as error:
        raise InvalidInputError(
            f"{path} is damaged, or holds something other than vectors of numbers and their names."
        ) from error
    if not found:
        raise InvalidInputError(f"{path} holds no embeddings.")
    return list(found.values())


def _check_size(path: Path, count: int, length: int) -> None:
    """Small integers, or lines that point at one vector, take more room as floats than on disk."""
    check_count(count, path)
    if 4 * count * length > MAX_BYTES:
        raise TooLargeError(f"{path} has over {MAX_BYTES >> 20:,} MiB of embeddings.")


def _npz(path: Path) -> Iterator[Entry]:
    with path.open("rb") as file:
        matrix, listed, spoken = read_embeddings_npz(file, MAX_BYTES, str(path))
    _check_size(path, *matrix.shape)
    names, speakers = listed or [], list(map(plain_path, spoken or []))
    if not speakers and len(set(names)) < len(names):
        names, speakers = [], list(map(plain_path, names))
    names = names or [f"{speaker}/{row}" for row, speaker in enumerate(speakers)]
    yield from zip(names, speakers or repeat(None), matrix, strict=False)


def _ark(path: Path) -> Iterator[Entry]:
    data, position = _read(path), 0
    while key := _KEY.match(data, position):
        vector, position = _vector(data, key.end())
        yield key[1].decode("utf-8-sig"), None, vector
    if data[position:].strip():
        raise ValueError("an entry without a vector")


def _scp(path: Path) -> Iterator[Entry]:
    by_archive: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for name, target in script_entries(path):
        archive, _, offset = target.rpartition(":")
        if not offset.isdecimal():
            archive, offset = target, "0"
        by_archive[archive].append((name, int(offset)))
    for archive, entries in by_archive.items():
        data = _read(locate(path, archive))
        for name, start in entries:
            # A view would keep the whole archive in memory, however little of it is listed.
            yield name, None, _vector(data, min(start, len(data)))[0].copy()


def _vector(data: bytes, start: int) -> tuple[Floats, int]:
    """The vector, or matrix of one row, at `start`, and where it ends."""
    if header := _BINARY.match(data, start):
        (length,) = struct.unpack("<I", header[2])
        vector = np.frombuffer(data, "<f4" if header[1] == b"F" else "<f8", length, header.end())
        return vector, header.end() + vector.nbytes
    if text := _TEXT.match(data, start):
        return np.loadtxt(io.BytesIO(text[1].strip() or b"?"), ndmin=2).squeeze(0), text.end()
    raise ValueError("not a vector")


def _read(path: Path) -> bytes:
    if (size := path.stat().st_size) > MAX_BYTES:
        raise TooLargeError(f"{path} is over the limit of {MAX_BYTES >> 20:,} MiB.")
    with path.open("rb") as file:
        return file.read(size)
