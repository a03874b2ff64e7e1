"""Running the proxy."""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import ExitStack, suppress

from voxveil.errors import InvalidInputError, UnavailableError, VoxveilError
from voxveil.wyoming.announcement import Announcement
from voxveil.wyoming.announcer import Announcer
from voxveil.wyoming.control import Control
from voxveil.wyoming.household import Household
from voxveil.wyoming.publishers import Mqtt, Publisher, Webhook
from voxveil.wyoming.relay import Proxy
from voxveil.wyoming.requests import checked_secret
from voxveil.wyoming.wire import Address, Handler, send_error

MAX_CONNECTIONS = 64

log = logging.getLogger(__name__)


def run_proxy(
    household: Household,
    *,
    uri: str = "",
    upstream: str | None = None,
    control: str | None = None,
    secret: str | None = None,
    webhook: str | None = None,
    mqtt: str | None = None,
    on_ready: Callable[[list[str]], None],
    on_announcement: Callable[[Announcement], None],
) -> None:
    """Serve until interrupted. `on_ready` gets the addresses, the control channel's first."""
    if not (upstream or control):
        raise InvalidInputError("Give --control for the integration, or --upstream, or both.")
    publishers: list[Publisher] = [Webhook(webhook)] if webhook else []
    publishers += [Mqtt(mqtt)] if mqtt else []
    announcer = Announcer(household.judge_at, publishers, on_announcement)
    handlers: list[tuple[Address, Handler]] = []
    if control:
        channel = Control(checked_secret(secret), household, announcer)
        handlers.append((Address.parse(control), channel.handle))
    if upstream:
        handlers.append((Address.parse(uri), Proxy(Address.parse(upstream), announcer).handle))
        if Address.parse(upstream) in dict(handlers):
            raise InvalidInputError("The proxy needs an address other than its upstream's.")
    household.warm_up()
    with suppress(KeyboardInterrupt):
        asyncio.run(serve(handlers, announcer, on_ready))


async def serve(
    handlers: list[tuple[Address, Handler]],
    announcer: Announcer,
    on_ready: Callable[[list[str]], None],
) -> None:
    """Serve until cancelled or sent SIGTERM."""
    stopping = asyncio.Event()
    with suppress(NotImplementedError, RuntimeError):  # Windows, or not the main thread
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    try:
        with ExitStack() as servers:
            addresses = []
            for address, handler in handlers:
                server, bound = await address.listen(_Port(handler).handle)
                servers.callback(server.close)
                addresses.append(str(bound))
            await asyncio.to_thread(on_ready, addresses)
            await stopping.wait()
    finally:
        await announcer.close()


class _Port:
    """Limits its connections, and tells a client why its own has ended."""

    def __init__(self, handler: Handler) -> None:
        self._handler = handler
        self._connections = 0

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections += 1
        try:
            if self._connections > MAX_CONNECTIONS:
                raise UnavailableError(f"The proxy is at its {MAX_CONNECTIONS} connections.")
            await self._handler(reader, writer)
        except VoxveilError as error:
            log.warning("%s", error)
            await send_error(error, writer)
        except (OSError, asyncio.CancelledError):
            pass  # a peer hung up or fell silent, or the proxy is stopping
        finally:
            self._connections -= 1
            writer.close()
