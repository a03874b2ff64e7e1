"""Running the proxy."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress

from voxveil.device.gallery import Gallery
from voxveil.errors import InvalidInputError
from voxveil.wyoming.announcement import Announcement
from voxveil.wyoming.announcer import Announcer
from voxveil.wyoming.household import Household
from voxveil.wyoming.publishers import Mqtt, Publisher, Webhook
from voxveil.wyoming.relay import Proxy
from voxveil.wyoming.wire import Address


def run_proxy(
    gallery: Gallery,
    *,
    uri: str,
    upstream: str,
    webhook: str | None = None,
    mqtt: str | None = None,
    newcomer: str | None = None,
    on_ready: Callable[[str], None],
    on_announcement: Callable[[Announcement], None],
) -> None:
    """Serve until interrupted. `newcomer` is a name to enrol from the first commands."""
    addresses = Address.parse(uri), Address.parse(upstream)
    if addresses[0] == addresses[1]:
        raise InvalidInputError("The proxy needs an address other than its upstream's.")
    publishers: list[Publisher] = [Webhook(webhook)] if webhook else []
    publishers += [Mqtt(mqtt)] if mqtt else []
    household = Household(gallery, newcomer)
    household.warm_up()
    with suppress(KeyboardInterrupt):
        asyncio.run(serve(*addresses, Announcer(household, publishers, on_announcement), on_ready))


async def serve(
    address: Address, upstream: Address, announcer: Announcer, on_ready: Callable[[str], None]
) -> None:
    """Serve until cancelled or sent SIGTERM."""
    stopping = asyncio.Event()
    with suppress(NotImplementedError, RuntimeError):  # Windows, or not the main thread
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    try:
        server, bound = await address.listen(Proxy(upstream, announcer).handle)
        try:
            on_ready(str(bound))
            await stopping.wait()
        finally:
            server.close()
    finally:
        await announcer.close()
