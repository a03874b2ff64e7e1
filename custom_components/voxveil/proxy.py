"""The client of the proxy's control channel. Each request has a connection of its own."""

import asyncio
import hmac
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from homeassistant.const import CONF_HOST, CONF_PORT
from homeassistant.exceptions import HomeAssistantError
from wyoming.audio import AudioChunk, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.event import Event

from .const import CONF_SECRET

VERSION = 1
CONNECT_SECONDS = 3
REQUEST_SECONDS = 30


class ProxyError(HomeAssistantError):
    """`code` is the proxy's own, or `unreachable`."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


class Proxy:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._host, self._port = settings[CONF_HOST], settings[CONF_PORT]
        self._secret: bytes = settings[CONF_SECRET].encode()

    async def ask(self, action: str, **fields: object) -> dict[str, Any]:
        """Returns the speakers and the enrolment, as they are after the action."""
        async with self._request(action, fields) as client, asyncio.timeout(REQUEST_SECONDS):
            return await _read(client, "status")

    async def listen(self, satellite: str | None, audio: asyncio.Queue[bytes]) -> dict[str, Any]:
        """Send 16 kHz audio until its queue is shut down, and return the finding."""
        async with self._request("listen", {"satellite": satellite}) as client:
            try:
                while True:
                    await client.write_event(AudioChunk(16000, 2, 1, await audio.get()).event())
            except asyncio.QueueShutDown:
                await client.write_event(AudioStop().event())
            return await _read(client, "finding")

    @asynccontextmanager
    async def _request(
        self, action: str, fields: Mapping[str, object]
    ) -> AsyncIterator[AsyncTcpClient]:
        client = AsyncTcpClient(self._host, self._port)
        request = json.dumps({"version": VERSION, "action": action, **fields}).encode()
        try:
            try:
                async with asyncio.timeout(CONNECT_SECONDS):
                    await client.connect()
                    nonce = bytes.fromhex((await _read(client, "challenge"))["nonce"])
                proof = hmac.new(self._secret, nonce + request, "sha256").hexdigest()
                await client.write_event(Event("request", {"proof": proof}, request))
                yield client
            finally:
                await client.disconnect()
        except (OSError, EOFError, ValueError, LookupError, TypeError) as error:
            message = f"No Voxveil proxy answers at {self._host}, port {self._port}."
            raise ProxyError(message, "unreachable") from error


async def _read(client: AsyncTcpClient, expected: str) -> dict[str, Any]:
    event = await client.read_event()
    if event and event.type == "error":
        raise ProxyError(event.data["text"], event.data["code"])
    if not event or event.type != expected:
        raise EOFError
    return event.data
