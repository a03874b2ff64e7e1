"""A slow link on loopback: a relay that paces all its connections as one Ethernet cable would."""

import asyncio
import multiprocessing
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# With its TCP, IP and Ethernet framing, a packet takes the time of 1,538 bytes to carry 1,448.
_PAYLOAD_BYTES, _FRAME_BYTES = 1448, 1538
_QUEUE_SECONDS = 0.01


class _Direction:
    def __init__(self, megabits: float, delay_seconds: float) -> None:
        self._byte_seconds = 8 / (megabits * 1e6) * _FRAME_BYTES / _PAYLOAD_BYTES
        self._delay, self._free_at = delay_seconds, 0.0

    async def carry(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        loop = asyncio.get_running_loop()
        with suppress(ConnectionError):
            while data := await source.read(16 * _PAYLOAD_BYTES):
                now = time.monotonic()
                self._free_at = max(now, self._free_at) + len(data) * self._byte_seconds
                loop.call_at(self._free_at + self._delay, sink.write, data)
                await asyncio.sleep(self._free_at - now - _QUEUE_SECONDS)
        loop.call_at(self._free_at + 2 * self._delay, sink.close)


@contextmanager
def shaped(port: int, megabits: float, round_trip_ms: float) -> Iterator[str]:
    """The URL that reaches this port of loopback at this rate in each direction."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        relay = multiprocessing.get_context("spawn").Process(
            target=_relay, args=(listener, port, megabits, round_trip_ms / 2000)
        )
        relay.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            relay.kill()
            relay.join()


def _relay(listener: socket.socket, port: int, megabits: float, delay_seconds: float) -> None:
    up, down = (_Direction(megabits, delay_seconds) for _ in range(2))

    async def connect(requests: asyncio.StreamReader, device: asyncio.StreamWriter) -> None:
        device.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        replies, server = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(up.carry(requests, server), down.carry(replies, device))

    async def serve() -> None:
        await (await asyncio.start_server(connect, sock=listener)).serve_forever()

    asyncio.run(serve())
