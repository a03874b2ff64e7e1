"""Commands for looking after users."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from voxveil.cli import options
from voxveil.cli.connection import with_client
from voxveil.cli.output import remark, show, table
from voxveil.errors import NotFoundError, StorageError

if TYPE_CHECKING:
    from voxveil import Client

commands = typer.Typer()


class Purpose(StrEnum):
    ENROLL = "enroll"
    VERIFY = "verify"
    DELETE = "delete"


class PromptOverride(StrEnum):
    REQUIRED = "required"
    WAIVED = "waived"


@commands.command("list")
@with_client
def list_users(client: "Client", as_json: options.Json = False) -> None:
    """List the enrolled users and their devices."""
    users = list(client.users())
    rows = [
        (
            user.name,
            device.id,
            device.label or "",
            device.scheme,
            f"{device.last_used:%Y-%m-%d}",
            f"{user.retry_after} s" if user.retry_after else "",
            "Enrol again" if device.reenroll else "",
        )
        for user in users
        for device in user.devices
    ]
    text = table(["Name", "Device", "Label", "Scheme", "Last used", "Locked for", "Note"], rows)
    result = {"users": [user.model_dump(mode="json") for user in users]}
    show(result, text if users else "Nobody is enrolled.", as_json=as_json)


@commands.command()
@with_client
def delete(
    client: "Client",
    name: options.Name,
    device: Annotated[str | None, typer.Option(help="Revoke only the device with this id.")] = None,
    ticket: options.Ticket = None,
    as_json: options.Json = False,
) -> None:
    """Delete a user for good, or revoke one device."""
    try:
        removed = client.delete(name, device=device, ticket=ticket)
    except NotFoundError:
        _remark_if_kept(client, name, device, ticket)
        raise
    text = f"Revoked {device}." if device else f"Deleted {name}."
    show({"name": name, "devices": removed}, text, as_json=as_json)
    _remark_if_kept(client, name, device, ticket)


def _remark_if_kept(client: "Client", name: str, device: str | None, ticket: str | None) -> None:
    try:
        kept = any(device in (None, id_) for id_ in client.credentials(name, ticket=ticket))
        why = "another database or server may still honour it"
    except StorageError:
        kept, why = device is None, "its file cannot be read"
    if kept:
        which = f" --device {device}" * bool(device)
        remark(
            f"This device keeps a credential for {name}, because {why}. If you are sure that it "
            f"is not needed, run `voxveil forget NAME{which}` with the same settings."
        )


@commands.command()
@with_client
def forget(
    client: "Client",
    name: options.Name,
    device: Annotated[str | None, typer.Option(help="Only the credential with this id.")] = None,
    ticket: options.Ticket = None,
    as_json: options.Json = False,
) -> None:
    """Erase this device's credentials for a name. No server is told."""
    client.forget(name, device=device, ticket=ticket)
    text = f"This device holds no credential {device or f'for {name}'}."
    show({"name": name, "forgotten": True}, text, as_json=as_json)


@commands.command()
@with_client
def unlock(client: "Client", name: options.Name, as_json: options.Json = False) -> None:
    """Forgive a user's failed attempts."""
    client.unlock(name)
    show({"name": name, "unlocked": True}, f"Unlocked {name}.", as_json=as_json)


@commands.command()
@with_client
def export(client: "Client", name: options.Name, as_json: options.Json = False) -> None:
    """Print all that the server records about a user, except secrets."""
    records = client.export(name)
    show(records.model_dump(mode="json"), records.model_dump_json(indent=2), as_json=as_json)


@commands.command()
@with_client
def purge(client: "Client", as_json: options.Json = False) -> None:
    """Delete the credentials that have expired from disuse."""
    removed = client.purge()
    show({"devices": removed}, f"Expired credentials deleted: {removed}.", as_json=as_json)


@commands.command()
@with_client
def events(
    client: "Client",
    after: Annotated[int, typer.Option(min=0, help="Start after the event with this id.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Print the audit trail, one event a line."""
    for event in client.events(after):
        text = f"{event.id}  {event.time.isoformat()}  {event.event:9}  {event.user or '-'}"
        show(event.model_dump(mode="json"), text, as_json=as_json)


@commands.command()
@with_client
def configure(
    client: "Client",
    require_prompt: Annotated[
        bool | None,
        typer.Option(
            "--require-prompt/--no-require-prompt",
            help="Whether every login needs the spoken prompt, unless its ticket waives it.",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show or change this application's settings."""
    if require_prompt is not None:
        client.require_prompt(require_prompt)
    app = client.application()
    rule = "required" if app.require_prompt else "optional"
    show(app.model_dump(), f"The spoken prompt is {rule} for {app.name}.", as_json=as_json)


@commands.command()
@with_client
def ticket(
    client: "Client",
    name: Annotated[str, typer.Argument(help="The user's id, exactly as it is stored.")],
    purpose: Annotated[Purpose, typer.Option("--for", help="What the ticket allows.")],
    nonce: options.Nonce = None,
    prompt: Annotated[
        PromptOverride | None, typer.Option(help="Require or waive the prompt for this ticket.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Print a single-use ticket for an end user's device. Needs the API key."""
    issued = client.ticket(
        name, purpose.value, nonce=nonce, prompt=prompt.value if prompt else None
    )
    show({"ticket": issued}, issued, as_json=as_json)
