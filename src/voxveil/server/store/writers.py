"""SQLite has one writer at a time, and Voxveil's threads and processes queue for it here.

Its own wait backs off to 100 ms, which starves a worker. Before 3.51.3 it can also lose a commit
that meets another process's checkpoint.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import lock_descriptor, unlock_descriptor

from voxveil._util.files import copy_access, open_private, storage_errors
from voxveil.server.store.engines import WAIT_SECONDS

_POLL_SECONDS = 0.0005


class Writers:
    def __init__(self, database: Path | None) -> None:
        """A database in memory has no other processes to wait for."""
        self._database = database
        self._threads = threading.Lock()

    @contextmanager
    def turn(self, deadline: float | None = None) -> Iterator[None]:
        """Raises TimeoutError at the deadline, which is a reading of the monotonic clock."""
        deadline = deadline or time.monotonic() + WAIT_SECONDS
        is_first = False
        try:  # with no call between taking the lock and noting it, for Ctrl-C to fall into
            if not (is_first := self._threads.acquire(timeout=max(deadline - time.monotonic(), 0))):
                raise TimeoutError
            with ExitStack() as held:
                if self._database:
                    path = Path(f"{self._database}.lock")
                    with storage_errors("lock", path):
                        descriptor = held.enter_context(_open(path, self._database)).fileno()
                        is_locked = _lock(descriptor, deadline)
                    if not is_locked:
                        raise TimeoutError
                    held.callback(unlock_descriptor, descriptor)
                yield
        finally:
            if is_first:
                self._threads.release()


def _open(path: Path, database: Path) -> BinaryIO:
    with suppress(FileExistsError), open(path, "xb", 0, opener=open_private) as new:
        copy_access(new, database)
    return open(path, "ab", 0, opener=open_private)


def _lock(descriptor: int, deadline: float) -> bool:
    while not lock_descriptor(descriptor, blocking=False):
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True
