"""The device's secrets: private files, each wrapped under a key that is kept elsewhere."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from voxveil._util.files import make_private_folder, storage_errors, when_free, write_private
from voxveil._util.framing import pack
from voxveil._util.mounts import is_temporary
from voxveil._util.vault import Vault, wrapping_key_id
from voxveil.errors import DamagedFileError, StorageError, WrappingKeyError

_LOCK_SECONDS = 120
_SUFFIX = ".secret"
_LOST = "abandoned"  # holds an empty file for each wrapping key that was given up


def entry_for(kind: str, server_name: str, application_id: str, name: str) -> str:
    """Where a secret is kept. The hash keeps users' text out of paths."""
    owner = pack(server_name.encode(), application_id.encode(), name.encode())
    return f"{kind}/{hashlib.sha256(owner).hexdigest()[:32]}"


class Storage(Protocol):
    def read(self, entry: str) -> bytes | None: ...

    def write(self, entry: str, data: bytes) -> None: ...

    def remove(self, entry: str) -> None: ...

    def lock(self, entry: str) -> AbstractContextManager[object]:
        """Keep other threads and processes away from the entry. It cannot be nested."""


class FileStorage:
    def __init__(self, home: Path, vault: Vault) -> None:
        self._home = home
        self._vault = vault

    def read(self, entry: str) -> bytes | None:
        path = self._path(entry)
        with storage_errors("read", path):
            try:
                wrapped = when_free(path.read_bytes)
            except FileNotFoundError:
                return None
        try:
            return self._vault.unwrap(wrapped, entry.encode())
        except WrappingKeyError:
            if self._is_lost(wrapping_key_id(wrapped)):
                return None
            raise
        except StorageError:
            raise DamagedFileError(f"{path} is damaged, or comes from a newer Voxveil.") from None

    def write(self, entry: str, data: bytes) -> None:
        write_private(self._path(entry), self._vault.wrap(self._key_id(), data, entry.encode()))

    def remove(self, entry: str) -> None:
        with storage_errors("remove", self._path(entry)):
            when_free(lambda: self._path(entry).unlink(missing_ok=True))

    @contextmanager
    def lock(self, entry: str) -> Iterator[None]:
        path = self._path(entry).with_suffix(".lock")
        make_private_folder(path.parent)
        lock = FileLock(path, mode=0o600)
        with storage_errors("lock", path):
            try:
                lock.acquire(timeout=_LOCK_SECONDS, poll_interval=0.005)
            except Timeout:
                raise StorageError(f"Another command has held {path} for too long.") from None
        try:
            yield
        finally:
            lock.release()

    def key_id(self) -> str | None:
        """The wrapping key for new files, once there is one."""
        path = self._path("device")
        with storage_errors("read", path):
            return wrapping_key_id(path.read_bytes()) if path.exists() else None

    def key_ids(self) -> set[str]:
        """The wrapping keys that any of these files names."""
        found = set()
        for path in self._home.rglob(f"*{_SUFFIX}"):
            with storage_errors("read", path), suppress(FileNotFoundError, StorageError):
                found.add(wrapping_key_id(path.read_bytes()))
        return found

    def needed_key_ids(self) -> set[str]:
        """The current key, and any other that is at hand: the rest are lost."""
        current = self.key_id()
        return {id_ for id_ in self.key_ids() if id_ == current or self._vault.holds(id_)}

    def abandon_missing_keys(self) -> set[str]:
        """While such a key stays missing, its files count as absent. New files get a new key."""
        missing = {id_ for id_ in self.key_ids() if not self._vault.holds(id_)}
        newly = {key_id for key_id in missing if not self._is_lost(key_id)}
        for key_id in newly:
            write_private(self._home / _LOST / key_id, b"")
        if missing:
            with self.lock("device"):
                if self.key_id() in missing:
                    self.remove("device")
        return newly

    def _is_lost(self, key_id: str) -> bool:
        return (self._home / _LOST / key_id).exists() and not self._vault.holds(key_id)

    def _key_id(self) -> str:
        if key_id := self.key_id():
            return key_id
        with self.lock("device"):
            if not (key_id := self.key_id()):
                key_id = self._vault.create_key(for_lasting_data=not is_temporary(self._home))
                write_private(self._path("device"), self._vault.wrap(key_id, b"", b"device"))
        return key_id

    def _path(self, entry: str) -> Path:
        return self._home / f"{entry}{_SUFFIX}"


class MemoryStorage:
    """Keeps nothing past the process."""

    def __init__(self) -> None:
        self.entries: dict[str, bytes] = {}
        self._lock = threading.RLock()

    def read(self, entry: str) -> bytes | None:
        return self.entries.get(entry)

    def write(self, entry: str, data: bytes) -> None:
        self.entries[entry] = data

    def remove(self, entry: str) -> None:
        self.entries.pop(entry, None)

    def lock(self, entry: str) -> AbstractContextManager[object]:
        return self._lock
