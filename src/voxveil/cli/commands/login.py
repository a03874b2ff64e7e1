"""enroll and verify."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxveil.cli import options
from voxveil.cli.connection import with_client
from voxveil.cli.listening import or_microphone
from voxveil.cli.output import remark, show

if TYPE_CHECKING:
    from voxveil import Client

commands = typer.Typer()

_EXIT_STATUS = {"accepted": 0, "rejected": 1, "locked": 1}


@commands.command()
@with_client
def enroll(
    client: "Client",
    name: options.Name,
    files: Annotated[
        list[Path] | None, typer.Argument(help="Recordings. Without any, the microphone.")
    ] = None,
    model: options.Model = None,
    scheme: Annotated[str, typer.Option(help="Name another only for research.")] = "zk-cosine",
    ticket: options.Ticket = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace this name's enrolment on this device.")
    ] = False,
    label: Annotated[str | None, typer.Option(help="What to call this device.")] = None,
    purpose: Annotated[str, typer.Option(help="What the user consents to.")] = "voice login",
    notice: Annotated[str | None, typer.Option(help="The version of the notice shown.")] = None,
    input_device: options.InputDevice = None,
    as_json: options.Json = False,
) -> None:
    """Enrol a person on this device, from about 8 s of speech."""
    from voxveil import Consent

    with or_microphone(files, input_device) as recordings:
        enrolment = client.enroll(
            name,
            recordings,
            model=model,
            scheme=scheme,
            ticket=ticket,
            replace=replace,
            label=label,
            consent=Consent(purpose=purpose, notice=notice),
        )
    for note in enrolment.notes:
        remark(note)
    if enrolment.caveat:
        remark(enrolment.caveat)
    text = f"Enrolled {enrolment.name} from {enrolment.speech_seconds} s of speech."
    show({"outcome": "enrolled", **asdict(enrolment)}, text, as_json=as_json)


@commands.command()
@with_client
def verify(
    client: "Client",
    name: options.Name,
    file: Annotated[
        Path | None, typer.Argument(help="A recording. Without one, the microphone.")
    ] = None,
    ticket: options.Ticket = None,
    nonce: options.Nonce = None,
    model: options.Model = None,
    input_device: options.InputDevice = None,
    as_json: options.Json = False,
) -> None:
    """Log in by voice. Exits with 0 if accepted, 1 if rejected or locked, and 2 otherwise."""
    with or_microphone(file, input_device) as audio:
        verdict = client.verify(name, audio, ticket=ticket, nonce=nonce, model=model)
    if verdict.caveat:
        remark(verdict.caveat)
    text = verdict.outcome + (f": {verdict.message}" if verdict.message else "")
    fields = {key: value for key, value in asdict(verdict).items() if value or key == "reason"}
    show(fields, "\n".join(filter(None, [text, verdict.token])), as_json=as_json)
    raise typer.Exit(_EXIT_STATUS.get(verdict.outcome, 2))
