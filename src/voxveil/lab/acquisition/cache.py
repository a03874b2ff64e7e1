"""A folder of probes that lets an interrupted run carry on. It holds voiceprints, unprotected."""

import hashlib
import io
from importlib.metadata import version
from pathlib import Path

import numpy as np

from voxveil._util.arrays import Floats
from voxveil._util.files import make_private_folder, write_private
from voxveil._util.npz import UNREADABLE
from voxveil.cards import ModelCard
from voxveil.lab.inputs.recording import Span

FORMAT_VERSION = 1


class ProbeCache:
    """An entry is named by all that it depends on, so a stale one is never found."""

    def __init__(self, folder: Path, card: ModelCard) -> None:
        self._folder = make_private_folder(folder)
        self._maker = (FORMAT_VERSION, version("voxveil"), card.identity)

    def entries(self, audio: Path, spans: list[Span]) -> dict[Span, Path]:
        with audio.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        keys = {span: hashlib.sha256(repr((self._maker, content, span)).encode()) for span in spans}
        return {span: self._folder / f"{key.hexdigest()[:40]}.npy" for span, key in keys.items()}


def load_probe(entry: Path) -> Floats | None:
    """The probe, or None if it is missing or damaged and must be made again."""
    try:
        with entry.open("rb") as file:
            probe: Floats = np.lib.format.read_array(file)
    except (*UNREADABLE, MemoryError):
        return None
    return probe if probe.dtype.kind == "f" and np.isfinite(probe).all() else None


def save_probe(entry: Path, probe: Floats) -> None:
    # Given a real file, NumPy writes through C and misses a full disk.
    np.save(buffer := io.BytesIO(), probe, allow_pickle=False)
    write_private(entry, buffer.getvalue())
