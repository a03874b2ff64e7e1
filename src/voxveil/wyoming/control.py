"""The channel of the Home Assistant integration: a challenge, one request, and its reply."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from voxveil.errors import ProtocolError, TooSlowError
from voxveil.wyoming.announcer import Announcer
from voxveil.wyoming.household import Household
from voxveil.wyoming.requests import MAX_REQUEST_BYTES, Request, open_request
from voxveil.wyoming.wire import Event, read_event, send

REQUEST_SECONDS = 5
COMMAND_SECONDS = 600


class Control:
    def __init__(self, secret: bytes, household: Household, announcer: Announcer) -> None:
        self._secret, self._household, self._announcer = secret, household, announcer
        self._changing = asyncio.Lock()

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        nonce = secrets.token_bytes(16)
        await send(Event("challenge", {"nonce": nonce.hex()}), writer)
        async with _within(REQUEST_SECONDS, "No request came"):
            received = await read_event(reader, MAX_REQUEST_BYTES)
        if received is None:
            return
        request = open_request(received[0], self._secret, nonce)
        if request.action == "listen":
            await self._listen(request.satellite, reader, writer)
            return
        async with self._changing:
            status = await asyncio.to_thread(self._perform, request)
        await send(Event("status", status), writer)

    async def _listen(
        self, satellite: str | None, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        utterance = self._announcer.begin(satellite)
        try:
            async with _within(COMMAND_SECONDS, "The command did not end"):
                while (received := await read_event(reader)) and received[0].type == "audio-chunk":
                    self._announcer.hear(utterance, received[0])
            if received is None:
                return  # the run was cancelled
            if received[0].type != "audio-stop":
                raise ProtocolError("A command is audio chunks, and then their stop.")
            announcement = await self._announcer.conclude(utterance)
            await send(Event("finding", announcement.fields()), writer)
        finally:
            self._announcer.forget(utterance)

    def _perform(self, request: Request) -> dict[str, object]:
        household = self._household
        match request.action:
            case "enroll":
                household.enroll(
                    request.name,
                    request.satellite,
                    more=request.more,
                    allow_duplicate=request.allow_duplicate,
                )
            case "cancel":
                household.cancel()
            case "rename":
                household.rename(request.name, request.new_name)
            case "remove":
                household.remove(request.name)
        return household.status()


@asynccontextmanager
async def _within(seconds: float, fault: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise TooSlowError(f"{fault} within {seconds} s.") from None
