"""An open file as FFmpeg reads it."""

from collections.abc import Generator
from typing import BinaryIO

MAX_GAP_BYTES = 128 << 20
"""FFmpeg holds in memory all that lies between two packets, be it a tag or a run of zeros."""


class ByteSource:
    """A file from its start, without the name from which FFmpeg would guess a format.

    It seems to end once MAX_GAP_BYTES have been read since the last call of `packet_arrived`.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._gap = file, 0
        self.signature = b""
        """The first four bytes, once they have been read."""
        self._failure: BaseException | None = None
        if hasattr(file, "seekable") and file.seekable():
            file.seek(0)
            self.seek, self.tell = self._seek, file.tell
        self._reads = self._reading()
        next(self._reads)
        self.read = self._reads.send

    def packet_arrived(self) -> None:
        self._gap = 0
        self._raise_failure()

    def close(self) -> None:
        """Leaves the file itself open."""
        self._reads.close()
        self._raise_failure()

    def _raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _reading(self) -> Generator[bytes, int, None]:
        # PyAV loses a Ctrl-C that lands in a callback, so failures are kept and raised later.
        # Unlike a function, a generator is inside its `try` from the moment that it is called.
        try:
            size = yield b""
            while self._gap < MAX_GAP_BYTES:
                data = self._file.read(min(size, MAX_GAP_BYTES - self._gap))
                self._gap += len(data)
                self.signature += data[: 4 - len(self.signature)]
                size = yield data
        except (Exception, KeyboardInterrupt, SystemExit) as error:  # noqa: BLE001
            self._failure = error
        while True:
            yield b""

    def _seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, OverflowError, ValueError):
            # A damaged header names an impossible place. FFmpeg expects a code, not an exception.
            return -1
