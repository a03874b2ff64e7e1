"""The names of one block's voices. A write rewrites only the pages of the blocks it touches.

All pages of a layout are one size, so the server learns nothing from the length of a name.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil._util.framing import pack, unpack
from voxveil._util.names import MAX_NAME_LENGTH
from voxveil.schemes.search.keys import GalleryKey

# When names are longer than this on average, some of a block's rows stay free.
NAME_BYTES_A_ROW = 56
FREE = ""


def name_room(capacity: int) -> int:
    """The bytes that a page has for names. Any one name fits in an empty page."""
    return capacity * NAME_BYTES_A_ROW + 4 * MAX_NAME_LENGTH


class Page:
    """A name and the scheme's two numbers for each row. A free row has FREE and NaNs."""

    def __init__(self, lines: bytes, side_info: Floats) -> None:
        self._lines = lines
        self.side_info = side_info

    @classmethod
    def of(cls, names: Sequence[str], side_info: Floats) -> "Page":
        return cls("\n".join(names).encode(), side_info.astype("<f4"))

    @classmethod
    def empty(cls, capacity: int) -> "Page":
        return cls.of([FREE] * capacity, np.full((capacity, 2), np.nan))

    @cached_property
    def names(self) -> list[str]:
        return self._lines.decode().split("\n")

    @cached_property
    def free(self) -> Integers:
        return np.flatnonzero(np.isnan(self.side_info[:, 0]))

    @property
    def room(self) -> int:
        """The bytes left for more names."""
        capacity = len(self.side_info)
        return name_room(capacity) - (len(self._lines) - (capacity - 1))

    def seal(self, key: GalleryKey) -> bytes:
        return key.seal(b"page", pack(self.side_info.tobytes(), self._lines, bytes(self.room)))

    @classmethod
    def unseal(cls, key: GalleryKey, sealed: bytes) -> "Page":
        side_info, lines, _ = unpack(key.unseal(b"page", sealed), 3)
        return cls(lines, np.frombuffer(side_info, "<f4").reshape(-1, 2))
