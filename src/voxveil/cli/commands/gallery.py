"""The people in a gallery, its key and its tokens."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxveil.cli import options
from voxveil.cli.gallery_choice import with_gallery, with_voices
from voxveil.cli.listening import or_microphone
from voxveil.cli.output import remark, show, table
from voxveil.errors import ConflictError, InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from voxveil.device.gallery import Gallery

commands = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Manage the voices that `identify` searches.")
tokens = typer.Typer(no_args_is_help=True, help="Let remote devices use one gallery.")
commands.add_typer(group, name="gallery")
group.add_typer(tokens, name="token")

Replace = Annotated[bool, typer.Option("--replace", help="Overwrite a name that is there.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask.")]
Passphrase = Annotated[
    str | None,
    typer.Option(envvar="VOXVEIL_PASSPHRASE", help="Asked for if unset, which is the safer way."),
]


@group.command()
@with_voices
def add(
    gallery: "Gallery",
    name: Annotated[str, typer.Argument(help="The speaker's name.")],
    files: Annotated[
        list[Path] | None, typer.Argument(help="Recordings. Without any, the microphone.")
    ] = None,
    replace: Replace = False,
    more: Annotated[
        bool, typer.Option("--more", help="Add this speech to a person who is there.")
    ] = False,
    allow_duplicate: Annotated[
        bool, typer.Option("--allow-duplicate", help="Take a voice that has another name too.")
    ] = False,
    input_device: options.InputDevice = None,
    as_json: options.Json = False,
) -> None:
    """Add a person, from about 8 s of speech. The first one makes the gallery."""
    if more and replace:
        raise InvalidInputError("--more keeps the stored voice and --replace does not. Give one.")
    with or_microphone(files, input_device) as recordings:
        added = (
            gallery.add_more(name, recordings, allow_duplicate=allow_duplicate)
            if more
            else gallery.add(name, recordings, replace=replace, allow_duplicate=allow_duplicate)
        )
    for note in added.notes:
        remark(note)
    if added.duplicate_of:
        _remark_on_duplicate(name, added.duplicate_of)
    text = f"Added {added.speech_seconds} s of speech to {name}." if more else f"Added {name}."
    show({"gallery": gallery.name, "added": name, **asdict(added)}, text, as_json=as_json)


@group.command("import")
@with_voices
def import_voices(
    gallery: "Gallery",
    source: Annotated[
        Path, typer.Argument(help="A folder with a subfolder a speaker, or an .npz of embeddings.")
    ],
    replace: Replace = False,
    as_json: options.Json = False,
) -> None:
    """Add many people. Run it again to resume. Exits with 2 if anybody was left out."""
    from voxveil.device.gallery.duplicates import MAX_COMPARED

    if source.is_dir():
        from voxveil.lab.corpus import speaker_folder

        result = gallery.import_speakers(speaker_folder(source), replace=replace)
    else:
        result = gallery.import_embeddings(source, replace=replace)
    for note in result.ignored_recordings:
        remark(note)
    for pair in result.duplicates:
        _remark_on_duplicate(*pair)
    if result.compared != "gallery":
        where = "only within the import" if result.compared == "import" else "nowhere"
        remark(f"Past {MAX_COMPARED:,} voices, one voice under two names is sought {where}.")
    for name, problem in result.failed.items():
        remark(f"Left out {name}: {problem}")
    text = f"Added {result.added:,}."
    if result.skipped:
        text += f" Skipped {result.skipped:,} already there, which --replace would overwrite."
    show({"gallery": gallery.name, **asdict(result)}, text, as_json=as_json)
    raise typer.Exit(2 if result.failed else 0)


@group.command()
@with_gallery
def remove(
    gallery: "Gallery",
    names: Annotated[list[str], typer.Argument(help="The speakers' names.")],
    as_json: options.Json = False,
) -> None:
    """Remove people. To make old backups of them unreadable too, run `rekey`."""
    gallery.remove(*names)
    text = f"Removed {', '.join(names)}."
    show({"gallery": gallery.name, "removed": names}, text, as_json=as_json)


@group.command()
@with_gallery
def rename(
    gallery: "Gallery",
    name: Annotated[str, typer.Argument(help="The speaker's name.")],
    new_name: Annotated[str, typer.Argument(help="A name that nobody has.")],
    as_json: options.Json = False,
) -> None:
    """Give a person another name. Nobody has to speak again."""
    gallery.rename(name, new_name)
    fields = {"gallery": gallery.name, "renamed": name, "to": new_name}
    show(fields, f"Renamed {name} to {new_name}.", as_json=as_json)


@group.command("list")
@with_gallery
def list_speakers(gallery: "Gallery", as_json: options.Json = False) -> None:
    """List the people in the gallery."""
    about, names = gallery.describe(), gallery.names()
    if about.outdated:
        remark("This gallery is outdated. `voxveil gallery upgrade` makes it more accurate.")
    text = "\n".join(names) or "The gallery has no voices."
    show({**asdict(about), "speakers": names}, text, as_json=as_json)


@group.command()
@with_voices
def upgrade(gallery: "Gallery", as_json: options.Json = False) -> None:
    """Rewrite an outdated gallery for today's scoring. Nobody has to speak again."""
    upgraded = gallery.upgrade()
    text = "The gallery is upgraded." if upgraded else "The gallery needs no upgrade."
    show({"gallery": gallery.name, "upgraded": upgraded}, text, as_json=as_json)


@group.command()
@with_voices
def rekey(gallery: "Gallery", as_json: options.Json = False) -> None:
    """Rewrite the gallery under a new key, and destroy the old one."""
    kept = gallery.rekey()
    remark("Exported keys no longer open it. Export the new one, for backup and other devices.")
    _remark_on_kept_keys(gallery, kept)
    result = {"gallery": gallery.name, "rekeyed": True, "keys_kept_for": kept}
    show(result, "The gallery has a new key.", as_json=as_json)


@group.command()
@with_gallery
def export_key(
    gallery: "Gallery",
    file: Annotated[Path, typer.Argument(help="A new file.")],
    passphrase: Passphrase = None,
    as_json: options.Json = False,
) -> None:
    """Save the key under a passphrase, as a backup or for another device."""
    from voxveil._util.files import write_private

    if file.exists():
        raise ConflictError(f"{file} exists, and may be another key's only copy. Name a new file.")
    write_private(file, gallery.export_key(passphrase or _ask_passphrase(twice=True)))
    show({"gallery": gallery.name, "file": str(file)}, f"Wrote {file}.", as_json=as_json)


@group.command()
@with_gallery
def import_key(
    gallery: "Gallery",
    file: Annotated[Path, typer.Argument(help="A file from `export-key`.")],
    passphrase: Passphrase = None,
    trust: Annotated[
        bool, typer.Option("--trust", help="Accept a gallery that was restored or made again.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Join a gallery on this device."""
    from voxveil._util.files import storage_errors
    from voxveil.device.gallery.key_export import MAX_EXPORT_BYTES

    with storage_errors("read", file), file.open("rb") as opened:
        exported = opened.read(MAX_EXPORT_BYTES)
    gallery.import_key(exported, passphrase or _ask_passphrase(twice=False), trust=trust)
    if gallery.caveat:
        remark(gallery.caveat)
    show(asdict(gallery.describe()), f"This device can now use {gallery.name}.", as_json=as_json)


@group.command()
@with_gallery
def trust(gallery: "Gallery", as_json: options.Json = False) -> None:
    """Accept an older version, or none. People removed and keys replaced since are back."""
    gallery.trust()
    try:
        about = gallery.describe()
    except NotFoundError:
        text = "Accepted that there is no such gallery here. The next `gallery add` makes one."
        show({"gallery": gallery.name, "version": 0}, text, as_json=as_json)
    else:
        show(asdict(about), f"Accepted version {about.version}.", as_json=as_json)


@group.command()
@with_gallery
def forget(
    gallery: "Gallery",
    elsewhere: Annotated[
        bool, typer.Option("--elsewhere", help="Only the keys kept for other servers and copies.")
    ] = False,
    yes: Yes = False,
    as_json: options.Json = False,
) -> None:
    """Destroy this device's keys, and leave the gallery on the server."""
    where = "everywhere but here" if elsewhere else "here and in every copy"
    _confirm(yes, f"Without another copy of its key, {gallery.name} is lost {where}.")
    gallery.forget(elsewhere=elsewhere)
    text = "No key is kept for another store." if elsewhere else "The key is gone from this device."
    show({"forgotten": gallery.name}, text, as_json=as_json)


@group.command()
@with_gallery
def delete(gallery: "Gallery", yes: Yes = False, as_json: options.Json = False) -> None:
    """Delete the whole gallery, its tokens and this device's key."""
    _confirm(yes, f"This deletes every voice in {gallery.name}.")
    kept = gallery.delete()
    _remark_on_kept_keys(gallery, kept)
    show(
        {"deleted": gallery.name, "keys_kept_for": kept},
        f"Deleted {gallery.name}.",
        as_json=as_json,
    )


@tokens.command("create")
@with_gallery
def create_token(gallery: "Gallery", as_json: options.Json = False) -> None:
    """Print a new token. It is stored hashed, so this is the only time that it is shown."""
    token = gallery.create_token()
    show(token.model_dump(), token.token, as_json=as_json)


@tokens.command("list")
@with_gallery
def list_tokens(gallery: "Gallery", as_json: options.Json = False) -> None:
    """List the gallery's tokens."""
    found = gallery.tokens()
    text = table(["Id", "Created"], [(token.id, token.created.date()) for token in found])
    show({"tokens": [token.model_dump(mode="json") for token in found]}, text, as_json=as_json)


@tokens.command("revoke")
@with_gallery
def revoke_token(
    gallery: "Gallery",
    token_id: Annotated[str, typer.Argument(help="The token's id, or the token itself.")],
    as_json: options.Json = False,
) -> None:
    """Revoke a token at once. If its device also held the key, run `rekey` next."""
    gallery.revoke_token(token_id)
    show({"revoked": True}, "Revoked.", as_json=as_json)


def _remark_on_duplicate(name: str, other: str) -> None:
    remark(f"{name} and {other} sound like one person, so `identify` may name neither.")


def _remark_on_kept_keys(gallery: "Gallery", stores: list[str]) -> None:
    from voxveil.api.galleries import command

    if stores:
        remark(
            f"In case this is a copy, the device still keeps a key for {'; '.join(stores)}. That "
            "key may open old backups too. If this is the real gallery, destroy it with "
            f"{command('forget --elsewhere', gallery.name)}."
        )


def _ask_passphrase(*, twice: bool) -> str:
    return str(typer.prompt("Passphrase", hide_input=True, confirmation_prompt=twice, err=True))


def _confirm(yes: bool, warning: str) -> None:
    if not yes:
        typer.confirm(f"{warning} Go on?", abort=True, err=True)
