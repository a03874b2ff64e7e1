"""Embeddings that users bring, as arrays or in an `.npz` file."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from voxveil._util.arrays import Floats
from voxveil._util.files import storage_errors
from voxveil._util.names import clean_name
from voxveil._util.npz import read_embeddings_npz
from voxveil.errors import InvalidInputError

MAX_FILE_BYTES = 8 << 30
_ROWS_AT_ONCE = 1 << 14


def clean_names(names: Iterable[str]) -> list[str]:
    if isinstance(names, str):
        raise InvalidInputError("Give a list of names, one for each vector.")
    cleaned = []
    for row, name in enumerate(names):
        if not isinstance(name, str):
            raise InvalidInputError(f"Names must be text, and the one in row {row} is not.")
        try:
            cleaned.append(clean_name(str(name)))
        except InvalidInputError as error:
            raise InvalidInputError(f"Row {row}: {error}") from None
    if len(set(cleaned)) < len(cleaned):
        [(name, count)] = Counter(cleaned).most_common(1)
        raise InvalidInputError(
            f"The name {name!r} is given {count} times. Average that speaker's vectors into one."
        )
    return cleaned


def as_vectors(values: ArrayLike, axes: int) -> Floats:
    """One vector, or a matrix of one a row, each of which has a direction."""
    wanted = "one vector of numbers" if axes == 1 else "an (n, d) array of numbers"
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InvalidInputError(f"Expected {wanted}, not rows of different lengths.") from error
    if array.ndim != axes or array.dtype.kind not in "fiu":
        raise InvalidInputError(f"Expected {wanted}, not {array.dtype} of shape {array.shape}.")
    rows = np.atleast_2d(array)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        usable = np.isfinite(some).all(axis=1) & some.any(axis=1)
        if not usable.all():
            which = "The vector" if axes == 1 else f"The vector in row {start + usable.argmin()}"
            raise InvalidInputError(f"{which} is zero or holds a value that is not finite.")
    return array


def named_vectors(names: Iterable[str], vectors: ArrayLike) -> tuple[list[str], Floats]:
    cleaned, matrix = clean_names(names), as_vectors(vectors, 2)
    if len(cleaned) != len(matrix):
        raise InvalidInputError(f"There are {len(cleaned):,} names for {len(matrix):,} vectors.")
    return cleaned, matrix


def read_embeddings(path: Path) -> tuple[list[str], Floats]:
    """The names and vectors of a file, which has one row for each person."""
    with storage_errors("read", path), path.open("rb") as file:
        vectors, names, speakers = read_embeddings_npz(file, MAX_FILE_BYTES, str(path))
    if names and speakers and names != speakers:
        raise InvalidInputError(
            f"{path} names both its rows and their speakers, and a gallery takes one row for each "
            "person. Average each speaker's vectors, and save them with 'names' alone."
        )
    return names or speakers or [], vectors
