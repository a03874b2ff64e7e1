"""Checks on where a long job will write, made before it starts."""

from pathlib import Path

from voxveil._util.files import make_private_folder, storage_errors, try_writing
from voxveil.errors import ConflictError, ModelError
from voxveil.modelfile import ModelFile

MODEL_BYTES = 8 << 20
"""More than a model of the default sizes takes."""


def require_room(folder: Path, size: int) -> None:
    """Make the folder, and prove that it takes a file of this size."""
    make_private_folder(folder)
    with storage_errors("write to", folder):
        try_writing(folder, size)


def check_model_output(path: Path) -> None:
    """Only a model is ever replaced."""
    require_room(path.parent, MODEL_BYTES)
    with storage_errors("write", path):
        try:
            path.stat()
        except FileNotFoundError:
            return
    try:
        ModelFile.read(path)
    except ModelError as error:
        raise ConflictError(
            f"{path} exists and is not a model, or is a damaged one. Name another file."
        ) from error
