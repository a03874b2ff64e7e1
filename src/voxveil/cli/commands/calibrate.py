"""`voxveil calibrate`."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from voxveil.cli import lab_options as lab
from voxveil.cli import options
from voxveil.cli.output import progress_bars, show

if TYPE_CHECKING:
    from voxveil.lab.calibration import Calibration

commands = Typer()


@commands.command()
def calibrate(
    folder: Annotated[
        Path, Argument(help="A subfolder for each speaker, a Kaldi data folder, or embeddings.")
    ],
    model: options.Model = None,
    far: Annotated[float, Option(help="The share of strangers' attempts that may pass.")] = 0.001,
    dry_run: Annotated[bool, Option("--dry-run", help="Show it, and change nothing.")] = False,
    utt2spk: lab.Utt2Spk = None,
    cache: lab.Cache = None,
    workers: lab.Workers = None,
    server: options.Server = None,
    api_key: options.ApiKey = None,
    ca_file: options.CaFile = None,
    models: options.Models = None,
    home: options.Home = None,
    database: options.Database = None,
    keys: options.Keys = None,
    as_json: options.Json = False,
) -> None:
    """Set the server's threshold for a model from your own speakers."""
    from voxveil.device.client import Client
    from voxveil.lab import calibration
    from voxveil.lab.inputs.catalogue import Catalogue
    from voxveil.lab.study import StudyInputs

    catalogue = Catalogue(folder, utt2spk)
    with progress_bars() as progress, ExitStack() as stack:
        client = None
        if not dry_run:
            client = Client(
                server, api_key=api_key, home=home, database=database, keys=keys, ca_file=ca_file
            )
            stack.enter_context(client)
        acquire = StudyInputs(catalogue, (), models, cache, workers, progress).acquirer(model)
        result = calibration.calibrate(catalogue, acquire, far, client)
    show(asdict(result) | {"saved": not dry_run}, _text(result, dry_run), as_json=as_json)
    lab.remark_on(result.failures, result.notes)


def _text(result: Calibration, dry_run: bool) -> str:
    from voxveil.lab.report.tables import percent

    lines = [
        f"Threshold {result.threshold:g} for {result.model} ({result.identity}), to keep false "
        f"accepts within {percent(result.far_limit)}.",
        f"On these {result.speakers:,} speakers it lets in {percent(result.far)} of "
        f"{result.impostors:,} impostor trials.",
    ]
    if result.frr is not None:
        lines.append(f"It turns away {percent(result.frr)} of {result.targets:,} target trials.")
    lines.append("Nothing was changed." if dry_run else "The server now uses it.")
    return "\n".join(lines)
