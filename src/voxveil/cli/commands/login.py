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
# With every digit in it, a voiceprint fits the prompt better.
_TEXT = """\
  Four, zero, seven, two, nine, one, five, eight, three, six.
  The morning train was late again, so we walked along the river and talked about the weather.
  By the time we reached the bridge, the shops were opening and the fog had begun to lift."""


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

    if not files:
        remark(f"When it is listening, read this aloud, and go on until it stops:\n{_TEXT}")
    with or_microphone(files, input_device) as recordings:
        enrollment = client.enroll(
            name,
            recordings,
            model=model,
            scheme=scheme,
            ticket=ticket,
            replace=replace,
            label=label,
            consent=Consent(purpose=purpose, notice=notice),
        )
    for note in enrollment.notes:
        remark(note)
    if enrollment.caveat:
        remark(enrollment.caveat)
    text = f"Enrolled {enrollment.name} from {enrollment.speech_seconds} s of speech."
    show({"outcome": "enrolled", **asdict(enrollment)}, text, as_json=as_json)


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
    prompt: Annotated[
        bool | None,
        typer.Option(
            "--prompt/--no-prompt", help="Read random digits. [default: with the microphone]"
        ),
    ] = None,
    input_device: options.InputDevice = None,
    as_json: options.Json = False,
) -> None:
    """Log in by voice. Exits with 0 if accepted, 1 if rejected or locked, and 2 otherwise."""
    if prompt and file:
        raise typer.BadParameter("A file cannot answer a prompt. Leave it out, and speak.")
    show_prompt = None if file or prompt is False else _show_prompt
    with or_microphone(file, input_device) as audio:
        verdict = client.verify(
            name, audio, ticket=ticket, nonce=nonce, model=model, show_prompt=show_prompt
        )
    if verdict.caveat:
        remark(verdict.caveat)
    text = verdict.outcome + (f": {verdict.message}" if verdict.message else "")
    fields = {key: value for key, value in asdict(verdict).items() if value or key == "reason"}
    show(fields, "\n".join(filter(None, [text, verdict.token])), as_json=as_json)
    raise typer.Exit(_EXIT_STATUS.get(verdict.outcome, 2))


def _show_prompt(digits: str, advice: str) -> None:
    if advice:
        remark(advice)
    # Spaced, so that a screen reader says them one at a time.
    spaced = "   ".join(" ".join(digits[at : at + 3]) for at in range(0, len(digits), 3))
    remark(f"Read these digits aloud, one at a time:  {spaced}".ljust(64))
