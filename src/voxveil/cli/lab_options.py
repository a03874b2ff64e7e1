"""What `evaluate`, `audit` and `calibrate` share."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from voxveil.cli.output import remark
from voxveil.errors import InvalidInputError, StorageError

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from voxveil.cards import ModelCard
    from voxveil.lab.acquisition import Failure
    from voxveil.lab.inputs.catalogue import Catalogue

Audio = Annotated[
    Path | None,
    Option("--audio", help="A folder with a subfolder for each speaker, or a Kaldi data folder."),
]
Embeddings = Annotated[
    Path | None, Option("--embeddings", help="Ready embeddings instead: .npz, .ark or .scp.")
]
Utt2Spk = Annotated[
    Path | None, Option("--utt2spk", help="Lines of 'recording speaker', if not beside the data.")
]
Cache = Annotated[
    Path | None,
    Option("--cache", help="Keep embeddings in this folder, unprotected, to resume or rerun."),
]
Workers = Annotated[
    int | None, Option("--workers", min=1, max=256, help="Files at once. [default: all cores]")
]
Threshold = Annotated[float | None, Option("--threshold", help="In place of the model's own.")]
Report = Annotated[Path | None, Option("--report", dir_okay=False, help="Write an HTML page.")]


def open_catalogue(audio: Path | None, embeddings: Path | None, utt2spk: Path | None) -> Catalogue:
    from voxveil.lab.inputs.catalogue import Catalogue

    if audio and not embeddings:
        return Catalogue(audio, utt2spk)
    if embeddings and not audio:
        return Catalogue(embeddings, utt2spk, ready=True)
    raise InvalidInputError("Give either --audio FOLDER or --embeddings FILE.")


@contextmanager
def shown_if_unsaved(figures: str) -> Iterator[None]:
    """A disk that fills at the end of a long run should not cost its figures too."""
    try:
        yield
    except StorageError:
        remark(figures)
        raise


def remark_on(failures: Iterable[Failure], notes: Iterable[str] = ()) -> None:
    lines = [f"Not used: {failure.name}: {failure.message}" for failure in failures]
    for line in lines + [f"Note: {note}" for note in notes]:
        # A file's name may hold a terminal's control codes.
        remark(line if line.isprintable() else repr(line)[1:-1])


def calibrated(card: ModelCard) -> float | None:
    """The threshold on the server or in the database that the environment names, if any."""
    from voxveil._util.settings import database_url, home_folder, setting
    from voxveil.device.client import Client

    database = database_url(None, home_folder())
    if not setting("SERVER", None) and isinstance(database, Path) and not database.exists():
        return None
    with Client() as client:
        return client.threshold(card)
