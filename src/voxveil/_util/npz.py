"""Reading `.npz` files that anybody may have made."""

import lzma
import sys
import tokenize
import zipfile
import zlib
from typing import IO, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxveil.errors import InvalidInputError, TooLargeError

# NumPy reads an array's header as Python source, and so raises Python's own parsing errors.
UNREADABLE = (
    zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError,
    ValueError, OverflowError, TypeError, SyntaxError, tokenize.TokenError,
)  # fmt: skip


_MATRIX_KEYS = "vectors", "embeddings"
_NAME_KEYS = "names", "keys", "ids"
_SPEAKER_KEYS = "speakers", "labels"


class Embeddings(NamedTuple):
    """A row for each embedding. At least one of the two lists is given, with an entry a row."""

    vectors: NDArray[Any]
    names: list[str] | None
    speakers: list[str] | None


def read_embeddings_npz(file: BinaryIO, limit: int, source: str) -> Embeddings:
    """A matrix beside its rows' names or speakers, or else one vector under each name."""
    arrays = read_npz(file, limit, source)
    names, speakers = _first(arrays, _NAME_KEYS), _first(arrays, _SPEAKER_KEYS)
    if names is None and speakers is None:
        names = _only([array for array in arrays.values() if array.dtype.kind in "US"])
    if (matrix := _first(arrays, _MATRIX_KEYS)) is None:
        rows = [np.atleast_1d(array.squeeze()) for array in arrays.values()]
        if rows and all(_is_numbers(row, 1) for row in rows):
            if len({len(row) for row in rows}) > 1:
                raise InvalidInputError(f"{source} holds vectors of different lengths.")
            return Embeddings(np.array(rows), list(arrays), None)
        matrix = _only([array for array in arrays.values() if _is_numbers(array, 2)])
    sizes = {array.size for array in (names, speakers) if array is not None}
    if matrix is None or not _is_numbers(matrix, 2) or sizes != {len(matrix)}:
        raise InvalidInputError(
            f"{source} must hold an (n, d) array of numbers called 'vectors' with n 'names' or "
            "'speakers' beside it, or one vector under each name."
        )
    return Embeddings(matrix, _texts(names, source), _texts(speakers, source))


def read_npz(file: BinaryIO, limit: int, source: str) -> dict[str, NDArray[Any]]:
    """The arrays by name, which may unpack to `limit` bytes. Messages call the file `source`."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > limit:
                raise TooLargeError(f"{source} is over the limit of {limit >> 20:,} MiB.")
            return {
                member.filename.removesuffix(".npy"): _read_array(archive.open(member))
                for member in members
            }
    except MemoryError:
        raise TooLargeError(f"{source} describes arrays that do not fit in memory.") from None
    except UNREADABLE as error:
        raise InvalidInputError(
            f"{source} is not an .npz file of plain arrays. It may be damaged, or hold Python "
            "objects, which are never loaded: save text with numpy.array(names, dtype=str)."
        ) from error


def _first(arrays: dict[str, NDArray[Any]], keys: tuple[str, ...]) -> NDArray[Any] | None:
    return next((arrays[key] for key in keys if key in arrays), None)


def _only(arrays: list[NDArray[Any]]) -> NDArray[Any] | None:
    return arrays[0] if len(arrays) == 1 else None


def _is_numbers(array: NDArray[Any], axes: int) -> bool:
    return array.dtype.kind in "fiu" and array.ndim == axes


def _texts(array: NDArray[Any] | None, source: str) -> list[str] | None:
    if array is None:
        return None
    values = array.ravel().tolist()
    if array.dtype.kind == "f" and all(float(value).is_integer() for value in values):
        values = map(int, values)
    elif array.dtype.kind not in "USiu":
        raise InvalidInputError(f"The names in {source} must be text or whole numbers.")
    try:
        return [value.decode() if isinstance(value, bytes) else str(value) for value in values]
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"The names in {source} are not UTF-8.") from error


def _read_array(member: IO[bytes]) -> NDArray[Any]:
    array = np.lib.format.read_array(member)
    if array.itemsize == 0 or (array.size == 0 and any(array.shape)):
        array = np.zeros(0, array.dtype)  # it holds no data, so its shape could be any size at all
    if array.dtype.kind == "U" and array.size:
        code_points = np.frombuffer(array.tobytes(), f"{array.dtype.byteorder}u4")
        if code_points.max() > sys.maxunicode:
            raise ValueError("text that is not Unicode")
    return array
