"""wyoming."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from voxveil.cli import options
from voxveil.cli.gallery_choice import with_gallery
from voxveil.cli.output import remark, show

if TYPE_CHECKING:
    from voxveil.device.gallery import Gallery

commands = typer.Typer()


@commands.command()
@with_gallery
def wyoming(
    gallery: "Gallery",
    upstream: Annotated[
        str, Option(help="The speech-to-text service, such as tcp://127.0.0.1:10300.")
    ],
    uri: Annotated[str, Option(help="Where to listen.")] = "tcp://127.0.0.1:10301",
    webhook: Annotated[
        str | None, Option(envvar="VOXVEIL_WEBHOOK", help="A URL to post each speaker to.")
    ] = None,
    mqtt: Annotated[
        str | None,
        Option(envvar="VOXVEIL_MQTT", help="mqtt[s]://[USER:PASSWORD@]HOST[:PORT][/TOPIC]"),
    ] = None,
    enroll: Annotated[
        str | None, Option(help="First enrol this name, from the commands that come next.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Stand between Home Assistant and its speech-to-text service, and say who is speaking."""
    from voxveil.wyoming.service import run_proxy

    def on_ready(address: str) -> None:
        remark(f"Listening on {address}")
        if enroll:
            remark(f"Enrolling {enroll}: give a satellite a few long commands, with nobody else.")

    run_proxy(
        gallery,
        uri=uri,
        upstream=upstream,
        webhook=webhook,
        mqtt=mqtt,
        newcomer=enroll,
        on_ready=on_ready,
        on_announcement=lambda each: show(each.fields(), each.finding.message, as_json=as_json),
    )
