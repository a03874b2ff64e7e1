"""The operator's commands. They work on the database directly, never over HTTP."""

from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxveil.cli import options
from voxveil.cli.connection import with_server, with_wrapping_keys
from voxveil.cli.output import progress_bars, remark, show, table
from voxveil.errors import NotFoundError

if TYPE_CHECKING:
    from voxveil.device.wrapping_keys import WrappingKeys
    from voxveil.server.core import Server

commands = typer.Typer()
keys = typer.Typer(no_args_is_help=True, help="Manage API keys, signing keys and wrapping keys.")
commands.add_typer(keys, name="keys")


@keys.command()
@partial(with_server, create=True)
def create(
    server: "Server",
    app: Annotated[
        str | None, typer.Option(help="The application. Without it, a new one is made.")
    ] = None,
    origin: Annotated[
        list[str] | None, typer.Option(help="A web origin that may use its tickets. Repeatable.")
    ] = None,
    require_prompt: Annotated[
        bool, typer.Option("--require-prompt", help="Its logins all need the spoken prompt.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Print a new API key. It is stored hashed, so this is the only time that it is shown."""
    from voxveil.server.applications import key_id

    name, key = server.applications.create_key(app, origin or [], require_prompt=require_prompt)
    remark(f"This key is for the application {name}, which is also its tokens' audience.")
    show(
        {"key": key.text, "id": key_id(key.digest), "application": name}, key.text, as_json=as_json
    )


@keys.command("list")
@with_server
def list_keys(server: "Server", as_json: options.Json = False) -> None:
    """List API keys and gallery tokens."""
    records = server.applications.keys()
    rows = [
        (
            key.id,
            key.application,
            key.gallery or "",
            datetime.fromtimestamp(key.created, UTC).date(),
        )
        for key in records
    ]
    text = table(["Id", "Application", "Gallery", "Created"], rows)
    show({"keys": [asdict(key) for key in records]}, text, as_json=as_json)


@keys.command()
@with_server
def revoke(
    server: "Server",
    key: Annotated[str, typer.Argument(help="The key's id, or the key itself.")],
    as_json: options.Json = False,
) -> None:
    """Revoke an API key or a gallery token at once."""
    revoked = server.applications.revoke(key)
    show({"revoked": revoked}, f"Revoked {revoked}.", as_json=as_json)


@keys.command()
@with_server
def origins(
    server: "Server",
    app: Annotated[str, typer.Argument(help="The application.")],
    urls: Annotated[list[str] | None, typer.Argument(help="Origins to allow.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Disallow them instead.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show or change the web origins that may use an application's tickets."""
    allowed = server.applications.change_origins(app, urls or [], remove=remove)
    show({"origins": allowed}, "\n".join(allowed) or "No origin is allowed.", as_json=as_json)


@keys.command()
@with_server
def rotate_signing(
    server: "Server",
    revoke: Annotated[
        bool, typer.Option("--revoke", help="Drop the old keys at once, as after a leak.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Publish a new key for tokens, and sign with it a minute later."""
    if not server.signer.jwks()["keys"]:
        _require_an_application(server, "signing key")
    key_id, where = server.signer.rotate(revoke=revoke), server.database.address
    text = f"The new signing key of {where} is {key_id}."
    show({"kid": key_id, "database": where}, text, as_json=as_json)


@keys.command()
@with_server
def rotate_wrapping(server: "Server", as_json: options.Json = False) -> None:
    """Encrypt the database's secrets under a new wrapping key, while the server runs."""
    if not server.slots.key_ids():
        _require_an_application(server, "wrapping key")
    with progress_bars() as progress:
        key_id, where = server.slots.rotate(progress), server.database.address
    text = (
        f"The wrapping key of {where} is now {key_id}. Back it up with `voxveil keys backup`. "
        "Older backups still need the old key, which `voxveil keys retire` puts aside."
    )
    show({"wrapping_key": key_id, "database": where}, text, as_json=as_json)


@keys.command()
@with_wrapping_keys
def backup(
    held: "WrappingKeys",
    folder: Annotated[Path, typer.Argument(help="Keep it apart from the data's own backups.")],
    as_json: options.Json = False,
) -> None:
    """Write the wrapping keys in use to a folder, which VOXVEIL_KEYS can later name."""
    written = [str(path) for path in held.back_up(folder)]
    if held.server and not written:
        _require_an_application(held.server, "wrapping key")
    where = held.server and held.server.database.address
    remark(f"This covers the home {held.home} and {where or 'no database'}.")
    text = "\n".join(written) or "No key has been made yet."
    show({"files": written, "database": where}, text, as_json=as_json)


@keys.command()
@with_wrapping_keys
def retire(
    held: "WrappingKeys",
    folder: Annotated[Path, typer.Argument(help="Keep it for as long as the older backups.")],
    key: Annotated[
        list[str] | None, typer.Option(help="Retire the unused key with this id. Repeatable.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Move the wrapping keys that rotate-wrapping has replaced to a folder."""
    moved = [str(path) for path in held.retire(folder, key or ())]
    show({"files": moved}, "\n".join(moved) or "No replaced key is left here.", as_json=as_json)


@keys.command()
@with_wrapping_keys
def abandon(held: "WrappingKeys", as_json: options.Json = False) -> None:
    """Go on without wrapping keys that are lost. Whoever they protected must enrol again."""
    lost = held.abandon()
    text = (
        f"Going on without {' and '.join(lost)}. Enrol again, and bring each gallery's key back "
        "with `voxveil gallery import-key`. If a lost key turns up, put it back, and what it "
        "protects opens again."
    )
    show({"abandoned": lost}, text if lost else "No wrapping key is missing.", as_json=as_json)


def _require_an_application(server: "Server", lacking: str) -> None:
    """A database with neither is a stray one, and success there would mislead."""
    from voxveil.server.callers import EMBEDDED_CALLER

    if server.applications.origins().keys() <= {EMBEDDED_CALLER.application_id}:
        raise NotFoundError(
            f"The database {server.database.address} has no {lacking} and no application. Run "
            "this with the server's own VOXVEIL_HOME, VOXVEIL_DATABASE and VOXVEIL_KEYS."
        )
