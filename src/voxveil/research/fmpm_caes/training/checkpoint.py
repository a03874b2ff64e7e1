"""Results that a stopped search need not compute again. It holds error rates, never speech."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, FiniteFloat, ValidationError

from voxveil._util.files import storage_errors, write_private
from voxveil.errors import InvalidInputError

MAX_CHECKPOINT_BYTES = 64 << 20
_SECONDS_BETWEEN_SAVES = 10


class _Stored(BaseModel):
    format: Literal["voxveil-fmpm-checkpoint-1"]
    results: dict[str, list[FiniteFloat]]


class Checkpoint:
    """A search is seeded, so resuming is running it again with the known answers looked up."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._stored = _Stored(format="voxveil-fmpm-checkpoint-1", results={})
        if path is not None and os.path.lexists(path):
            self._stored = _read(path)
        self._saved, self._saved_at = len(self._stored.results), time.monotonic()

    def remember(self, inputs: object, compute: Callable[[], list[float]]) -> list[float]:
        """The result of `compute`, which must depend only on what the repr of `inputs` shows."""
        key = hashlib.sha256(repr(inputs).encode()).hexdigest()[:20]
        if key not in self._stored.results:
            self._stored.results[key] = compute()
            if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
                self.save()
        return self._stored.results[key]

    def save(self) -> None:
        if self._path is not None and len(self._stored.results) > self._saved:
            write_private(self._path, self._stored.model_dump_json().encode())
        self._saved, self._saved_at = len(self._stored.results), time.monotonic()


@contextmanager
def resuming(path: Path | None) -> Iterator[Checkpoint]:
    """A checkpoint that is saved however the block ends."""
    checkpoint = Checkpoint(path)
    try:
        yield checkpoint
    finally:
        checkpoint.save()


def _read(path: Path) -> _Stored:
    with storage_errors("read", path), path.open("rb") as file:
        data = file.read(MAX_CHECKPOINT_BYTES)
    try:
        return _Stored.model_validate_json(data)
    except ValidationError:
        raise InvalidInputError(
            f"{path} is not a checkpoint that this version can read. Move it away to start afresh."
        ) from None
