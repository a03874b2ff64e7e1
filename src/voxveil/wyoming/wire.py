"""Wyoming's addresses and events, with limits on what a peer can make us hold."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import cast
from urllib.parse import urlsplit

from voxveil._util.extras import needs_extra
from voxveil.errors import (
    InvalidInputError,
    ProtocolError,
    TooLargeError,
    UnavailableError,
    VoxveilError,
)

with needs_extra("wyoming"):
    from wyoming.error import Error
    from wyoming.event import Event as Event
    from wyoming.event import async_read_event, async_write_event

MAX_EVENT_BYTES = 4 << 20

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


@dataclass(frozen=True)
class Address:
    """A TCP host and port, or without a port the path of a Unix socket."""

    place: str
    port: int | None = None

    @classmethod
    def parse(cls, uri: str) -> "Address":
        try:
            parts = urlsplit(uri.strip())
            if parts.scheme == "tcp" and parts.port is not None:
                # asyncio would take a missing host to mean every interface.
                host = parts.hostname or "127.0.0.1"
                return cls(host.encode("idna").decode(), parts.port)
            if parts.scheme == "unix" and parts.path:
                return cls(parts.netloc + parts.path)
        except ValueError:
            pass
        raise InvalidInputError(f"{uri!r} is not an address like tcp://HOST:PORT or unix:///PATH.")

    def __str__(self) -> str:
        if self.port is None:
            return f"unix://{self.place}"
        host = f"[{self.place}]" if ":" in self.place else self.place
        return f"tcp://{host}:{self.port}"

    async def connect(self) -> Connection:
        if self.port is None:
            return await asyncio.open_unix_connection(self.place)
        return await asyncio.open_connection(self.place, self.port)

    async def listen(self, handler: Handler) -> tuple[asyncio.Server, "Address"]:
        """Start a server, and give its address with the port that it was given."""
        try:
            if self.port is None:
                return await asyncio.start_unix_server(handler, self.place), self
            server = await asyncio.start_server(handler, self.place, self.port)
        except OSError as error:
            raise UnavailableError(f"Cannot listen on {self}: {error.strerror}.") from error
        return server, Address(self.place, server.sockets[0].getsockname()[1])


class _Tap:
    """A reader that keeps what it reads, and refuses a length that is past the limit."""

    def __init__(self, reader: asyncio.StreamReader, limit: int) -> None:
        self._reader, self._limit = reader, limit
        self.raw = b""

    async def readline(self) -> bytes:
        try:
            self.raw = await self._reader.readline()
        except ValueError:
            # That is asyncio's own limit, which services on the wyoming library have too.
            raise TooLargeError("An event's first line is over the limit of 64 KiB.") from None
        return self.raw

    async def readexactly(self, size: int) -> bytes:
        if len(self.raw) + size > self._limit:
            limit = f"{self._limit >> 20} MiB" if self._limit >> 20 else f"{self._limit >> 10} KiB"
            raise TooLargeError(f"An event is over the limit of {limit}.")
        data = await self._reader.readexactly(size)
        self.raw += data
        return data


async def read_event(
    reader: asyncio.StreamReader, limit: int = MAX_EVENT_BYTES
) -> tuple[Event, bytes] | None:
    """The next event with its exact bytes, or None once the peer has closed."""
    tap = _Tap(reader, limit)
    try:
        event = await async_read_event(cast(asyncio.StreamReader, tap))
    except (AttributeError, EOFError, KeyError, RecursionError, TypeError):
        event = None
    if event is not None and isinstance(event.type, str):
        return event, tap.raw
    if not tap.raw and reader.at_eof():
        return None
    raise ProtocolError("The peer sent something that is not a Wyoming event.")


async def send(event: Event, writer: asyncio.StreamWriter) -> None:
    await async_write_event(event, writer)


async def send_error(error: VoxveilError, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        await asyncio.wait_for(send(Error(str(error), error.code).event(), writer), 1)
