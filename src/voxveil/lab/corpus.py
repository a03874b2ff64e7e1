"""Folders of speech, with one subfolder a speaker."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from voxveil._util.names import clean_name
from voxveil.errors import InvalidInputError, TooLargeError
from voxveil.lab.inputs.recording import check_count

MAX_DEPTH = 16

# Audio is told by content, so every other file counts as a recording and fails loudly if it is not.
_NOT_AUDIO = re.compile(
    r"\.(csv|db|docx|flist|html|ini|jpe?g|jsonl?|lab|lst|md|np[yz]|pdf|phn|png|rttm|scp|srt"
    r"|textgrid|tsv|txt|vtt|wrd|xlsx|xml|ya?ml)$",
    re.IGNORECASE,
)


def speaker_folder(path: str | os.PathLike[str]) -> dict[str, list[Path]]:
    """Each speaker's recordings at any depth, in name order, without hidden files and notes."""
    folder = Path(path)
    speakers: dict[str, list[Path]] = {}
    for recording in recordings_under(folder):
        speaker, *below = recording.relative_to(folder).parts
        if below:
            speakers.setdefault(clean_name(speaker), []).append(recording)
    if not speakers:
        raise InvalidInputError(
            f"{folder} has no speakers. Put each speaker's recordings in a subfolder of their own."
        )
    return speakers


def recordings_under(root: Path) -> list[Path]:
    """The recordings in a folder and below it, in name order."""
    found: list[Path] = []
    for folder, names in _folders(root):
        found += (folder / name for name in names if _is_visible(name) and _may_be_audio(name))
        check_count(len(found), root)
    return sorted(found, key=lambda path: path.parts)


def session_of(recording: str | os.PathLike[str]) -> str | None:
    """The session in `speaker/session/clip` or `speaker-session-clip`, from a relative name."""
    path = Path(recording)
    if len(path.parts) > 2:
        return path.parts[-2]
    fields = path.stem.split("-")
    return "-".join(fields[1:-1]) if len(fields) > 2 else None


def _folders(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder once, with its files. Links come last, so that none takes a speaker's files."""
    tops, seen = [root], set()
    for top in tops:
        for name, subfolders, files in os.walk(top, onerror=_refuse):
            folder = Path(name)
            if (real := folder.resolve()) in seen:
                subfolders.clear()
                continue
            if len(folder.parts) - len(root.parts) > MAX_DEPTH:
                raise TooLargeError(f"{folder} is nested more than {MAX_DEPTH} folders deep.")
            seen.add(real)
            subfolders[:] = sorted(filter(_is_visible, subfolders))
            links = filter(os.path.islink, (folder / each for each in subfolders))
            tops += (link for link in links if not _leads_up(link, real, root.resolve()))
            yield folder, files


def _leads_up(link: Path, *folders: Path) -> bool:
    return any(folder.is_relative_to(link.resolve()) for folder in folders)


def _refuse(error: OSError) -> None:
    raise InvalidInputError(f"Cannot read the folder {error.filename}: {error.strerror}.")


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _may_be_audio(name: str) -> bool:
    return name != "utt2spk" and not _NOT_AUDIO.search(name)
