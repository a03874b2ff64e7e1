"""Passes events between a client and the upstream, byte for byte, and listens in.

Only the service's name is changed, so that users can tell the proxy from its upstream.
"""

import asyncio
from collections import deque
from contextlib import suppress

from voxveil.errors import TooLargeError, UnavailableError
from voxveil.wyoming.announcer import Announcer, Utterance
from voxveil.wyoming.wire import Address, Connection, Event, read_event, send

MAX_UNANSWERED = 8
CONNECT_SECONDS = 5
IDLE_SECONDS = 600
LINGER_SECONDS = 60
OWN_NAME = "Voxveil with "


class Proxy:
    def __init__(self, upstream: Address, announcer: Announcer) -> None:
        self._upstream = upstream
        self._announcer = announcer

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await _Relay((reader, writer), await self._connect(), self._announcer).run()

    async def _connect(self) -> Connection:
        try:
            return await asyncio.wait_for(self._upstream.connect(), CONNECT_SECONDS)
        except OSError as error:
            raise UnavailableError(
                f"Cannot reach the speech-to-text service at {self._upstream}."
            ) from error


class _Relay:
    """One client's connection. Transcripts come back in the order of their commands."""

    def __init__(self, client: Connection, upstream: Connection, announcer: Announcer) -> None:
        self._from_client, self._to_client = client
        self._from_upstream, self._to_upstream = upstream
        self._announcer = announcer
        self._speaking: Utterance | None = None
        self._unanswered: deque[Utterance] = deque()
        self._in_audio = False
        self._idle = asyncio.timeout(IDLE_SECONDS)

    async def run(self) -> None:
        pumps = [asyncio.create_task(pump) for pump in (self._requests(), self._replies())]
        try:
            async with self._idle:
                done, _ = await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
            for pump in done:
                pump.result()
        finally:
            for pump in pumps:
                pump.cancel()
            for utterance in self._unanswered:
                self._announcer.forget(utterance)
            self._to_upstream.close()
            await asyncio.gather(*pumps, return_exceptions=True)

    async def _requests(self) -> None:
        while await self._pass_request():
            try:
                await self._to_upstream.drain()
            except OSError:
                break
        # Replies may still be due: to a client that closed only its sending half, or from an
        # upstream that answered early and hung up. Their end is the connection's end.
        if self._speaking and self._from_client.at_eof():
            return
        with suppress(OSError):
            self._to_upstream.write_eof()
        await asyncio.sleep(LINGER_SECONDS)

    async def _pass_request(self) -> bool:
        """A function of its own, so that no event is held while the next is waited for."""
        if received := await read_event(self._from_client):
            event, raw = received
            self._idle.reschedule(asyncio.get_running_loop().time() + IDLE_SECONDS)
            self._listen_in(event)
            if not _selects_own_name(event):
                self._to_upstream.write(raw)
        return bool(received)

    async def _replies(self) -> None:
        while received := await read_event(self._from_upstream):
            event, raw = received
            if event.type in ("transcript", "error") and self._unanswered:
                utterance = self._unanswered[0]
                if utterance is self._speaking:
                    self._speaking = None
                if event.type == "transcript":
                    await self._announcer.conclude(utterance)
                self._announcer.forget(self._unanswered.popleft())
            if _rename(event):
                await send(event, self._to_client)
            else:
                self._to_client.write(raw)
                await self._to_client.drain()

    def _listen_in(self, event: Event) -> None:
        if event.type in ("audio-start", "audio-stop"):
            self._in_audio = False
            if self._speaking and event.type == "audio-stop":
                self._announcer.conclude(self._speaking)
            elif self._speaking:
                self._unanswered.remove(self._speaking)
                self._announcer.forget(self._speaking)
            self._speaking = None
        # Some clients send chunks without an audio-start.
        if event.type in ("audio-start", "audio-chunk") and not self._in_audio:
            if len(self._unanswered) >= MAX_UNANSWERED:
                raise TooLargeError(f"A client sent over {MAX_UNANSWERED} unanswered commands.")
            self._in_audio = True
            self._speaking = self._announcer.begin()
            self._unanswered.append(self._speaking)
        if event.type == "audio-chunk" and self._speaking:
            self._announcer.hear(self._speaking, event)


def _rename(event: Event) -> bool:
    match event.type, event.data:
        case "info", {"asr": [{"name": str(name)} as program, *_]} if name.isprintable():
            program["name"] = OWN_NAME + name
            return True
    return False


def _selects_own_name(event: Event) -> bool:
    """That is the upstream's first program, which it uses when none is selected."""
    match event.type, event.data:
        case "select-program", {"name": str(name)}:
            return name.startswith(OWN_NAME)
    return False
