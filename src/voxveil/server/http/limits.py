"""Limits on the rate of requests, and on connections that stall."""

import asyncio
import time
from collections import OrderedDict
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from voxveil.errors import RateLimitedError

HEADER_SECONDS = 10
UNREAD_SECONDS = 30
MAX_HEADER_BYTES = 64 << 10
BURST_SECONDS = 5
_MOST_CALLERS = 4096


class RateLimit:
    """A token bucket for each recent caller. Each worker counts for itself."""

    def __init__(self, per_second: float) -> None:
        self._rate = per_second
        self._burst = max(per_second * BURST_SECONDS, 1)
        self._buckets: OrderedDict[object, tuple[float, float]] = OrderedDict()

    def charge(self, caller: object) -> None:
        now = time.monotonic()
        tokens, then = self._buckets.pop(caller, (self._burst, now))
        tokens = min(self._burst, tokens + (now - then) * self._rate)
        self._buckets[caller] = (tokens - (tokens >= 1), now)
        if len(self._buckets) > _MOST_CALLERS:
            self._buckets.popitem(last=False)
        if tokens < 1:
            wait = 1 + int((1 - tokens) / self._rate)
            raise RateLimitedError(f"Too many requests. Try again in {wait} s.", wait)


class GuardedProtocol(HttpToolsProtocol):
    """Drops a connection whose headers never end or whose reply is not read. uvicorn would wait."""

    _header_timer: asyncio.TimerHandle | None = None
    _unread_timer: asyncio.TimerHandle | None = None
    _header_bytes = 0
    _in_body = False

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._await_headers()

    def data_received(self, data: Any) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self._await_headers()
        was_in_body = self._in_body
        super().data_received(data)
        # The rest of a refused upload is let go by, since a reset could hide the refusal.
        if self._header_timer is not None and not was_in_body:
            self._header_bytes += len(data)
            if self._header_bytes > MAX_HEADER_BYTES:
                self.transport.close()

    def on_headers_complete(self) -> None:
        self._stop_waiting()
        self._in_body = True
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._in_body = False
        super().on_message_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        # Closing would wait for the buffer to empty.
        self._unread_timer = self.loop.call_later(UNREAD_SECONDS, self.transport.abort)

    def resume_writing(self) -> None:
        if self._unread_timer is not None:
            self._unread_timer.cancel()
        super().resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        if self._unread_timer is not None:
            self._unread_timer.cancel()
        super().connection_lost(exc)

    def _await_headers(self) -> None:
        if self._header_timer is None:
            self._header_timer = self.loop.call_later(HEADER_SECONDS, self.transport.close)

    def _stop_waiting(self) -> None:
        if self._header_timer is not None:
            self._header_timer.cancel()
        self._header_timer, self._header_bytes = None, 0
