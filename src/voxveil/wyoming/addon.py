"""The proxy as a Home Assistant add-on, which hands the integration its address and secret."""

import json
import logging
import os
import secrets
import socket
from collections.abc import Callable
from pathlib import Path

import httpx

from voxveil._util.files import storage_errors, write_private
from voxveil.errors import InvalidInputError
from voxveil.wyoming.announcement import Announcement
from voxveil.wyoming.household import Household
from voxveil.wyoming.service import run_proxy
from voxveil.wyoming.wire import Address

log = logging.getLogger(__name__)


def run_addon(
    household: Household,
    data: Path,
    control: str,
    supervisor: str,
    on_ready: Callable[[list[str]], None],
    on_announcement: Callable[[Announcement], None],
) -> None:
    """`data` is the folder in which the Supervisor keeps the add-on's options."""
    if not (token := os.environ.get("SUPERVISOR_TOKEN")):
        raise InvalidInputError(
            "This is not running as a Home Assistant add-on. Name a command: wyoming or serve."
        )
    with storage_errors("use", data):
        options = json.loads((data / "options.json").read_bytes())
        if not (kept := data / "control-secret").exists():
            write_private(kept, secrets.token_hex(32).encode())
        secret = kept.read_text()

    def introduce(addresses: list[str]) -> None:
        port = Address.parse(addresses[0]).port
        config = {"host": socket.gethostname(), "port": port, "secret": secret}
        try:
            httpx.post(
                f"{supervisor}/discovery",
                json={"service": "voxveil", "config": config},
                headers={"Authorization": f"Bearer {token}"},
                trust_env=False,
                timeout=30,
            ).raise_for_status()
        except httpx.HTTPError as error:
            log.warning("Home Assistant was not told of the add-on: %s.", type(error).__name__)
        on_ready(addresses)

    run_proxy(
        household,
        control=control,
        secret=secret,
        webhook=options.get("webhook"),
        mqtt=options.get("mqtt"),
        on_ready=introduce,
        on_announcement=on_announcement,
    )
