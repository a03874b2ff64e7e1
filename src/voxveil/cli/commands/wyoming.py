"""wyoming, and the add-on's way of starting it."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from voxveil.cli import options
from voxveil.cli.gallery_choice import with_gallery
from voxveil.cli.output import remark, show

if TYPE_CHECKING:
    from voxveil.device.gallery import Gallery
    from voxveil.wyoming.announcement import Announcement

commands = typer.Typer()


@commands.command()
@with_gallery
def wyoming(
    gallery: "Gallery",
    upstream: Annotated[
        str | None, Option(help="The speech-to-text service, such as tcp://127.0.0.1:10300.")
    ] = None,
    uri: Annotated[
        str, Option(help="Where to listen, in front of the upstream.")
    ] = "tcp://127.0.0.1:10301",
    control: Annotated[
        str | None,
        Option(help="Where to listen for the integration. Needs VOXVEIL_CONTROL_SECRET."),
    ] = None,
    webhook: Annotated[
        str | None, Option(envvar="VOXVEIL_WEBHOOK", help="A URL to post each speaker to.")
    ] = None,
    mqtt: Annotated[
        str | None,
        Option(envvar="VOXVEIL_MQTT", help="mqtt[s]://[USER:PASSWORD@]HOST[:PORT][/TOPIC]"),
    ] = None,
    enroll: Annotated[
        str | None, Option(help="If this name is new, enrol it from the commands that come next.")
    ] = None,
    allow_duplicate: Annotated[
        bool, Option("--allow-duplicate", help="Enrol a voice that has another name too.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Tell Home Assistant who spoke each voice command."""
    from voxveil._util.names import clean_name
    from voxveil._util.settings import setting
    from voxveil.wyoming.household import Household
    from voxveil.wyoming.service import run_proxy

    household = Household(gallery)
    if enroll is not None and clean_name(enroll) in household.names():
        remark(f"{enroll} is enrolled already.")
    elif enroll is not None:
        household.enroll(enroll, allow_duplicate=allow_duplicate)
        remark(f"Enrolling {enroll}: give a satellite a few long commands, with nobody else.")
    run_proxy(
        household,
        uri=uri,
        upstream=upstream,
        control=control,
        secret=setting("CONTROL_SECRET", None),
        webhook=webhook,
        mqtt=mqtt,
        on_ready=_show_addresses,
        on_announcement=partial(_show, as_json=as_json),
    )


@commands.command(hidden=True)
@with_gallery
def addon(
    gallery: "Gallery",
    data: Path = Path("/data"),
    control: str = "tcp://0.0.0.0:10302",
    supervisor: str = "http://supervisor",
    as_json: options.Json = False,
) -> None:
    """Run the proxy under Home Assistant's Supervisor."""
    from voxveil.wyoming.addon import run_addon
    from voxveil.wyoming.household import Household

    announce = partial(_show, as_json=as_json)
    run_addon(Household(gallery), data, control, supervisor, _show_addresses, announce)


def _show_addresses(addresses: list[str]) -> None:
    remark(f"Listening on {' and '.join(addresses)}")


def _show(announcement: "Announcement", as_json: bool) -> None:
    show(announcement.fields(), announcement.finding.message, as_json=as_json)
