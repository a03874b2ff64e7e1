"""A stream's searches, in order and on their own thread, so that audio waits for no server."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from voxveil.device.gallery.decision import Identification

Answer = Future[Identification]

MAX_BACKLOG = 4


class Searches:
    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1, "voxveil-stream")
        self._unchecked: deque[Answer] = deque()

    def start(self, search: Callable[[], Identification]) -> Answer | None:
        """None if the server is too far behind to be asked."""
        if sum(not answer.done() for answer in self._unchecked) >= MAX_BACKLOG:
            return None
        self._unchecked.append(self._worker.submit(search))
        return self._unchecked[-1]

    def wait(self, deadline: float | None) -> None:
        """Until all are answered, or `time.monotonic()` reaches the deadline."""
        if self._unchecked:
            wait(self._unchecked, deadline and max(0, deadline - time.monotonic()))

    def raise_failure(self) -> None:
        """The first among those that have ended since the last call."""
        failure = None
        while self._unchecked and self._unchecked[0].done():
            error = self._unchecked.popleft().exception()
            failure = failure or error
        if failure:
            raise failure

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
        self._unchecked.clear()
