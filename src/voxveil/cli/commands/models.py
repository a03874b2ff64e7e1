"""`voxveil models`: list, download and export speaker models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxveil.cli.options import Json, Models
from voxveil.cli.output import progress_bars, remark, show, table
from voxveil.errors import ModelUnavailableError

if TYPE_CHECKING:
    from voxveil.models.loading import Listing

commands = typer.Typer()
models = typer.Typer()
commands.add_typer(models, name="models")

Name = Annotated[str, typer.Argument(help="A model's name, such as campplus.")]


@models.callback(invoke_without_command=True)
def _models(context: typer.Context, folder: Models = None, as_json: Json = False) -> None:
    """List, download and export speaker models."""
    if context.invoked_subcommand is None:
        list_(folder, as_json)
    elif as_json or getattr(context.get_parameter_source("folder"), "name", "") == "COMMANDLINE":
        raise typer.BadParameter(f"put the options after '{context.invoked_subcommand}'.")


@models.command("list")
def list_(folder: Models = None, as_json: Json = False) -> None:
    """Show the models that are here, and those that can be downloaded."""
    from voxveil.models.loading import list_models

    listings = list_models(folder)
    text = table(("Name", "Kind", "Dimension", "Threshold", "File"), map(_row, listings))
    show({"models": [_record(listing) for listing in listings]}, text, as_json=as_json)


@models.command()
def download(name: Name, folder: Models = None, as_json: Json = False) -> None:
    """Fetch a model now, so that nothing needs the network later.

    The spoken prompt's encoder is called moonshine.
    """
    from voxveil.models.hub import PROMPT_ENCODER
    from voxveil.models.loading import find_model, load_model
    from voxveil.prompt.graph import find_encoder

    path: Path | None
    with progress_bars() as progress:
        if name == PROMPT_ENCODER:
            path = find_encoder(folder, progress)
        else:
            load_model(name, folder=folder, progress=progress)
            path = find_model(name, folder=folder)
    text = f"{name} is ready" + (f": {path}" if path else ".")
    show({"name": name, "path": path and str(path)}, text, as_json=as_json)


@models.command("export-web")
def export_web(
    name: Name,
    out: Annotated[Path, typer.Option("--out", help="The folder to write to.")],
    folder: Models = None,
    as_json: Json = False,
) -> None:
    """Write a model in the form that the browser client loads, with the spoken prompt's."""
    from voxveil.models import web_export
    from voxveil.models.loading import load_model
    from voxveil.prompt.graph import prompt_graph

    with progress_bars() as progress:
        model = load_model(name, folder=folder, progress=progress)
        try:
            prompt = prompt_graph(folder, progress)
        except ModelUnavailableError as error:
            prompt = None
            remark(f"{error} Without it, pages cannot ask for digits.")
    files = [str(path) for path in web_export.export_web(model, out, prompt)]
    show({"files": files}, "\n".join(files), as_json=as_json)


def _record(listing: "Listing") -> dict[str, object]:
    facts = listing.card.model_dump() if listing.card else {}
    path = listing.path and str(listing.path)
    return facts | {"name": listing.name, "path": path, "present": bool(path and listing.card)}


def _row(listing: "Listing") -> tuple[object, ...]:
    card, place = listing.card, listing.path or "not downloaded"
    if card is None:
        return listing.name, "damaged", "", "", place
    threshold = "none" if card.threshold is None else f"{card.threshold:.3g}"
    return listing.name, card.kind, card.dimension, threshold, place
