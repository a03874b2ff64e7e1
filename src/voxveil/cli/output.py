"""Results go to standard output; progress and remarks go to standard error."""

import io
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import typer

from voxveil._util.progress import Progress
from voxveil.errors import StorageError


def show(result: object, text: str, *, as_json: bool) -> None:
    """Print a result as one line of JSON, or as `text`."""
    try:
        typer.echo(json.dumps(result, allow_nan=False) if as_json else text)
    except BrokenPipeError:
        raise  # the reader has had enough, and Typer ends quietly
    except OSError as error:
        sys.stdout = io.StringIO()  # or Python would fail again, flushing it at exit
        raise StorageError(f"Cannot print the result: {error.strerror}.") from error


def remark(text: str) -> None:
    typer.echo(text, err=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns of plain text, in which a name is never read as markup."""
    from rich.cells import cell_len, set_cell_size

    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, line, widths)).rstrip() for line in lines)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each task that reports. A job that reports nothing pays nothing."""
    bars = None

    def report(task: str, done: float, total: float) -> None:
        nonlocal bars
        if bars is None:
            from voxveil.cli.bars import Bars

            bars = Bars()
        bars.update(task, done, total)

    try:
        yield report
    finally:
        if bars is not None:
            bars.close()
