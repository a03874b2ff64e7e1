"""`voxveil reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from voxveil.cli.options import Json
from voxveil.cli.output import progress_bars, remark, show, table

command = Typer(add_completion=False, rich_markup_mode=None)


@command.command()
def reproduce(
    method: Annotated[str, Argument(help="masked-gmm, agree or fmpm-caes.")],
    background: Annotated[Path, Option(help="Speech to train on, one subfolder a speaker.")],
    audio: Annotated[Path, Option(help="Other speakers' speech, to test on.")],
    out: Annotated[Path, Option(help="The folder for report.md, results.json and the plots.")],
    seed: Annotated[int, Option(min=0, help="Fixes the training and the trials.")] = 0,
    quick: Annotated[
        bool, Option("--quick", help="A short trial run, with rough results.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Redo a published method's tables and figures on your own speech."""
    from voxveil.research import reproduction

    with progress_bars() as progress:
        report = reproduction.reproduce(
            method, background, audio, out, seed=seed, quick=quick, progress=progress
        )
    tables = (f"{each.title}\n{table(each.header, each.text_rows())}" for each in report.tables)
    show(report.results(), "\n\n".join(tables), as_json=as_json)
    remark(f"The report, with its notes and plots, is {out / 'report.md'}")
