"""The `voxveil` command."""

import sys
import traceback
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from voxveil.cli.main_group import MainGroup
from voxveil.cli.output import remark, show
from voxveil.errors import StorageError, TooLargeError, UnusableAudioError, VoxveilError

# Typer's own tracebacks can show local variables, which here hold secrets.
app = typer.Typer(
    cls=MainGroup,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(version("voxveil"))
        raise typer.Exit


@app.callback()
def _voxveil(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Voice login and speaker identification where the server never holds a voice."""


def _fail(error: VoxveilError) -> NoReturn:
    if "--json" in sys.argv:
        problem = {"error": error.code, "message": str(error)}
        if isinstance(error, UnusableAudioError):
            problem |= {"outcome": error.code, "reason": error.reason}
        with suppress(StorageError):
            show(problem, "", as_json=True)
    remark(f"Error: {error}")
    sys.exit(2)


def main() -> None:
    try:
        app(prog_name="voxveil")
    except VoxveilError as error:
        _fail(error)
    except MemoryError:
        _fail(TooLargeError("The memory ran out. Free some, or give a smaller input."))
    except Exception:  # noqa: BLE001
        traceback.print_exc()
        sys.exit(2)  # and not Python's 1, which means a rejected voice
