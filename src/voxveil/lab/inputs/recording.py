"""One recording, wherever it is listed."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from voxveil._util.arrays import Floats
from voxveil.errors import TooLargeError

MAX_RECORDINGS = 5_000_000

_AUDIO_SUFFIX = re.compile(r"\.(aac|aiff?|flac|m4a|mp3|mp4|ogg|opus|sph|wav|webm)$", re.IGNORECASE)

Span = tuple[float, float] | None
"""The seconds at which a part of a file starts and ends, or None for all of it."""


@dataclass(eq=False, slots=True)
class Recording:
    name: str
    speaker: str | None
    content: Path | Floats
    """An audio file, or a ready embedding."""
    span: Span = None


def plain_path(name: str) -> str:
    """One spelling of a relative path, whichever system wrote it."""
    if name.isascii() and "\\" not in name:
        return name.removeprefix("./")
    return unicodedata.normalize("NFC", re.sub(r"\\+", "/", name)).removeprefix("./")


def stem_of(name: str) -> str:
    return _AUDIO_SUFFIX.sub("", name)


def speaker_of(name: str, utt2spk: dict[str, str], stored: str | None = None) -> str | None:
    """From `utt2spk`, or as `stored` with the recording, or from a name like `speaker/clip`.

    Where a `utt2spk` is needed, folders are not speakers, so they never fill its gaps.
    """
    if not utt2spk:
        folder, slash, _ = name.partition("/")
        return stored or (folder if slash and folder else None)
    if name in utt2spk:
        return utt2spk[name]
    stem = stem_of(name)
    return utt2spk.get(stem) or utt2spk.get(stem.rpartition("/")[2]) or stored


def check_count(recordings: int, source: Path) -> None:
    if recordings > MAX_RECORDINGS:
        raise TooLargeError(f"{source} has over {MAX_RECORDINGS:,} recordings. Use a part of them.")
