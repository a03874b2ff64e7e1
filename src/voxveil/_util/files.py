"""Files that are private to the user and never half written."""

import errno
import os
import secrets
import stat
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from voxveil.errors import StorageError

Result = TypeVar("Result")

_IN_USE_SECONDS = 5 if sys.platform == "win32" else 0
_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: " Free some space and try again.",
    errno.EDQUOT: " Free some of your quota and try again.",
    errno.EFBIG: " Choose a disk that has room for larger files.",
    errno.EROFS: " Choose a place that can be written to.",
    errno.EACCES: " Change its permissions, or choose another place.",
}


@contextmanager
def storage_errors(action: str, path: Path) -> Iterator[None]:
    """Turn the operating system's refusal into a message that names the file."""
    try:
        yield
    except OSError as error:
        cause, remedy = error.strerror or error, _REMEDIES.get(error.errno, "")
        raise StorageError(f"Cannot {action} {path}: {cause}.{remedy}") from error


def make_private_folder(folder: Path) -> Path:
    """Create the folder and its missing parents for this user alone."""
    with storage_errors("create", folder):
        for missing in reversed([part for part in (folder, *folder.parents) if not part.exists()]):
            missing.mkdir(mode=0o700, exist_ok=True)
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a private file that takes the place of `path` once it is whole and on disk."""
    make_private_folder(path.parent)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    with storage_errors("write", path):
        try:
            with open(partial, "xb", opener=open_private) as file:
                yield file
                file.flush()
                _sync(file.fileno())
            when_free(lambda: partial.replace(path))
        except BaseException:
            partial.unlink(missing_ok=True)
            raise
        _sync_folder(path.parent)


def write_private(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def when_free(action: Callable[[], Result]) -> Result:
    """Windows refuses to replace or remove a file that is open, and to open one meanwhile."""
    deadline = time.monotonic() + _IN_USE_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(0.01)
    return action()


def copy_access(file: BinaryIO, model: Path) -> None:
    """Give a new file to those who can use `model`, so that root does not lock a service out.

    From a folder it takes only the owner.
    """
    if sys.platform != "win32":
        wanted = model.stat()
        with suppress(PermissionError):  # the file then stays private
            os.fchown(file.fileno(), wanted.st_uid if os.geteuid() == 0 else -1, wanted.st_gid)
            if stat.S_ISREG(wanted.st_mode):
                os.fchmod(file.fileno(), wanted.st_mode & 0o666)


def try_writing(folder: Path, size: int) -> None:
    """Raise OSError unless the folder takes a file of this size. Nothing is left in it."""
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(os.urandom(size))  # zeros would take no room on a disk that compresses
        file.flush()
        os.fsync(file.fileno())


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # where fsync leaves the data in the drive's cache
        import fcntl

        with suppress(OSError):  # network file systems lack it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)
