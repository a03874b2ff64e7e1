"""Gives a command the options that say where the device's files and its server are."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate

from voxveil.cli import options
from voxveil.cli.output import progress_bars

if TYPE_CHECKING:
    from voxveil.device.client import Client
    from voxveil.device.wrapping_keys import WrappingKeys
    from voxveil.server.core import Server

_STORE = {"home": options.Home, "database": options.Database, "keys": options.Keys}
CLIENT_OPTIONS = {
    "server": options.Server,
    "api_key": options.ApiKey,
    "ca_file": options.CaFile,
    "models": options.Models,
    **_STORE,
}

Command = Callable[..., None]


def with_client(command: Callable[Concatenate[Client, ...], None]) -> Command:
    """The command's first argument is an open Client."""

    def run(settings: dict[str, Any], arguments: dict[str, Any]) -> None:
        with open_client(settings, arguments) as client:
            command(client, **arguments)

    return with_options(command, CLIENT_OPTIONS, run)


@contextmanager
def open_client(settings: dict[str, Any], arguments: dict[str, Any]) -> Iterator[Client]:
    """For a command that hears a voice, the default model loads while the rest starts."""
    from voxveil.models.loading import preload_default

    with progress_bars() as progress:
        needs_default = "input_device" in arguments and not arguments["model"]
        preloading = preload_default(settings["models"], progress) if needs_default else None

        from voxveil.device.client import Client

        with Client(**settings, progress=progress, _preloading=preloading) as client:
            yield client


def with_server(
    command: Callable[Concatenate[Server, ...], None], *, create: bool = False
) -> Command:
    """The command's first argument is a Server on the database itself, as an operator has it."""

    def run(settings: dict[str, Any], arguments: dict[str, Any]) -> None:
        from voxveil.server.core import Server

        with closing(Server.open(**settings, create=create)) as server:
            command(server, **arguments)

    return with_options(command, _STORE, run)


def with_wrapping_keys(command: Callable[Concatenate[WrappingKeys, ...], None]) -> Command:
    """The command's first argument is the WrappingKeys of the home and the database."""

    def run(settings: dict[str, Any], arguments: dict[str, Any]) -> None:
        from voxveil.device.wrapping_keys import WrappingKeys

        with closing(WrappingKeys(**settings)) as keys:
            command(keys, **arguments)

    return with_options(command, _STORE, run)


def with_options(
    command: Command,
    added: dict[str, Any],
    run: Callable[[dict[str, Any], dict[str, Any]], None],
) -> Command:
    """Trade the command's first argument for options. `run` gets their values, then the rest."""

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        run({name: arguments.pop(name) for name in added}, arguments)

    # Typer reads a command's options from its signature and annotations.
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        *list(inspect.signature(command).parameters.values())[1:],
        *(inspect.Parameter(name, keyword, default=None, annotation=added[name]) for name in added),
    ]
    wrapper.__dict__["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
