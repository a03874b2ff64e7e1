"""Gives a command the options that choose a gallery."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Concatenate

from typer import Option

from voxveil.cli import options
from voxveil.cli.connection import CLIENT_OPTIONS, Command, open_client, with_options
from voxveil.cli.output import remark

if TYPE_CHECKING:
    from voxveil.device.gallery import Gallery

Name = Annotated[
    str | None, Option("--gallery", envvar="VOXVEIL_GALLERY", help="Unset means 'default'.")
]
Token = Annotated[
    str | None,
    Option("--token", envvar="VOXVEIL_GALLERY_TOKEN", help="A token, in place of the API key."),
]
Scheme = Annotated[str | None, Option(help="bgv. Name another only for research.")]
Scoring = Annotated[str | None, Option(help="cosine or plda. A new gallery records it.")]
Plda = Annotated[Path | None, Option(help="Score with this file from `voxveil train plda`.")]
Security = Annotated[int | None, Option(help="A research scheme's security parameter.")]

_CHOICE = {"gallery_name": Name, "token": Token}
_CONFIG = {
    "model": options.Model,
    "scheme": Scheme,
    "scoring": Scoring,
    "plda": Plda,
    "security": Security,
}


def with_gallery(command: Callable[Concatenate[Gallery, ...], None]) -> Command:
    """The command's first argument is a Gallery."""
    return _opening(command, _CHOICE)


def with_voices(command: Callable[Concatenate[Gallery, ...], None]) -> Command:
    """The same, for a command that adds or scores voices and so can be told how."""

    @wraps(command)
    def after_caveat(gallery: Gallery, /, **arguments: Any) -> None:
        if caveat := gallery.caveat:
            remark(caveat)
        command(gallery, **arguments)

    return _opening(after_caveat, _CHOICE | _CONFIG)


def _opening(command: Command, own: dict[str, Any]) -> Command:
    def run(settings: dict[str, Any], arguments: dict[str, Any]) -> None:
        chosen = {name: settings.pop(name) for name in own}
        name = chosen.pop("gallery_name")
        with open_client(settings, arguments | chosen) as client:
            gallery = client.gallery("default" if name is None else name, **chosen)
            try:
                command(gallery, **arguments)
            finally:
                if gallery.created:
                    _remark_on_new_key(gallery.name)

    return with_options(command, own | CLIENT_OPTIONS, run)


def _remark_on_new_key(name: str) -> None:
    from voxveil.api.galleries import command

    remark(
        f"Made the gallery {name!r}. Its key is on this device alone, and losing it loses the "
        f"gallery. Keep a copy with {command('export-key FILE', name)}."
    )
