"""Runs in Home Assistant's own Python: `launch.py FOLDER`. Prints a token once it has started.

Its usual start brings analytics, discovery and package installs. This loads only what
configuration.yaml names, and refuses any address but loopback.
"""

import asyncio
import logging
import sys

from homeassistant import auth, bootstrap, config, config_entries, core, core_config, loader, setup
from homeassistant.components.http.config import async_get_and_load_store
from homeassistant.components.network import util as network

LOOPBACK = ("127.0.0.1", "::1", "localhost")


def loopback_only(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto"):
        host = arguments[1][0] if isinstance(arguments[1], tuple) else LOOPBACK[0]
    elif event == "socket.getaddrinfo":
        host = arguments[0]
    else:
        return
    if host not in LOOPBACK:
        logging.error("Refused %s to %s", event, host)
        raise PermissionError(host)


async def main(folder):
    hass = core.HomeAssistant(folder)
    loader.async_setup(hass)
    hass.config.skip_pip = True
    settings = await config.async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, settings)
    await loader.async_get_custom_components(hass)
    await bootstrap.async_load_base_functionality(hass)
    await core_config.async_process_ha_core_config(hass, settings["homeassistant"])
    for domain in dict.fromkeys(key.split()[0] for key in settings):
        assert await setup.async_setup_component(hass, domain, settings), domain
    await hass.async_start()
    await hass.async_block_till_done()
    # Unless its new address is confirmed, Home Assistant restarts after five minutes.
    await (await async_get_and_load_store(hass)).async_promote_pending()
    tokens = []
    for group in (auth.const.GROUP_ID_ADMIN, auth.const.GROUP_ID_USER):
        user = await hass.auth.async_create_user(group, group_ids=[group])
        refresh = await hass.auth.async_create_refresh_token(user, "http://127.0.0.1/")
        tokens.append(hass.auth.async_create_access_token(refresh))
    print(*tokens, flush=True)  # noqa: T201
    await asyncio.to_thread(sys.stdin.read)  # until the tests end
    await hass.async_stop()


logging.basicConfig(level=logging.WARNING)
network.async_get_source_ip = lambda target: LOOPBACK[0]  # it would aim a socket outwards
sys.addaudithook(loopback_only)
asyncio.run(main(sys.argv[1]))
