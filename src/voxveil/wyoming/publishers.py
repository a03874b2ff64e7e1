"""Where announcements go. Their URLs hold secrets, so no error repeats them."""

import asyncio
import socket
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol
from urllib.parse import SplitResult, unquote, urlsplit

import httpx

from voxveil._util.extras import needs_extra
from voxveil.errors import InvalidInputError, UnavailableError

if TYPE_CHECKING:
    from paho.mqtt.client import Client

DEFAULT_TOPIC = "voxveil/speaker"
PUBLISH_SECONDS = 1.0


class Publisher(Protocol):
    async def publish(self, message: str) -> None:
        """Return once the receiver has the JSON message, or raise UnavailableError."""

    async def close(self) -> None: ...


class Webhook:
    def __init__(self, url: str) -> None:
        self._url = _parse(url, "webhook", "http", "https").geturl()
        # With a transport of its own, httpx sends the secret URL to no proxy from the environment.
        self._http = httpx.AsyncClient(
            headers={"Content-Type": "application/json"}, transport=httpx.AsyncHTTPTransport()
        )

    async def publish(self, message: str) -> None:
        try:
            async with asyncio.timeout(PUBLISH_SECONDS):
                reply = await self._http.post(self._url, content=message)
        except (TimeoutError, httpx.HTTPError, httpx.InvalidURL) as error:
            raise UnavailableError(f"The webhook failed: {type(error).__name__}.") from None
        if not reply.is_success:
            raise UnavailableError(f"The webhook answered with status {reply.status_code}.")

    async def close(self) -> None:
        await self._http.aclose()


class Mqtt:
    """Publishes to `mqtt[s]://[USER:PASSWORD@]HOST[:PORT][/TOPIC]`, and reconnects by itself."""

    def __init__(self, url: str) -> None:
        self._url = _parse(url, "MQTT", "mqtt", "mqtts")
        self._topic = unquote(self._url.path).removeprefix("/") or DEFAULT_TOPIC
        if "+" in self._topic or "#" in self._topic + url:
            raise InvalidInputError(
                "An MQTT topic cannot hold + or #. In a password, write # as %23."
            )
        self._refusal = ""
        self._client = self._connect()

    async def publish(self, message: str) -> None:
        # A message queued while offline would arrive late, and name the wrong command's speaker.
        client = self._client
        if not client.is_connected():
            raise UnavailableError(f"The MQTT broker is not connected{self._refusal}.")
        receipt = client.publish(self._topic, message, qos=1)
        with suppress(RuntimeError, ValueError):
            await asyncio.to_thread(receipt.wait_for_publish, PUBLISH_SECONDS)
            if receipt.is_published():
                return
        # paho would send it again on reconnecting, however much later, and cannot be told not to.
        if client is self._client:
            client.disconnect()
            self._client = self._connect()
        raise UnavailableError("The MQTT broker did not confirm the message.")

    async def close(self) -> None:
        self._client.disconnect()  # which also ends its thread

    def _connect(self) -> "Client":
        with needs_extra("wyoming"):
            from paho.mqtt.client import Client
            from paho.mqtt.enums import CallbackAPIVersion

        url, secure = self._url, self._url.scheme == "mqtts"
        client = Client(CallbackAPIVersion.VERSION2)
        client.on_connect = self._note_refusal
        client.on_socket_open = _send_at_once
        if url.username:
            client.username_pw_set(unquote(url.username), unquote(url.password or ""))
        if secure:
            client.tls_set()
        # Longer than a message is waited for, so that a client is dropped before it can repeat one.
        client.reconnect_delay_set(min_delay=2, max_delay=5)
        client.connect_async(str(url.hostname), url.port or (8883 if secure else 1883))
        client.loop_start()
        return client

    def _note_refusal(
        self, client: object, data: object, flags: object, reason: object, properties: object
    ) -> None:
        self._refusal = "" if reason == 0 else f": {reason}"


def _send_at_once(client: object, data: object, connection: object) -> None:
    if isinstance(connection, socket.socket):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _parse(url: str, what: str, *schemes: str) -> SplitResult:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in schemes and (parts.hostname or "").encode("idna") and parts.port != 0:
            return parts
    except ValueError:
        pass
    raise InvalidInputError(
        f"The {what} URL must look like {schemes[0]}://HOST:PORT/PATH, or start {schemes[1]}://."
    ) from None
