"""What a search scheme provides. Names, versions, storage and decisions are added around it.

A gallery is a list of encrypted blocks, each with the same capacity: a row for each voice.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from voxveil._util.arrays import Floats

    Array = NDArray[Any]


@dataclass(frozen=True, repr=False)
class Terms:
    """One side of a score: `a.vectors[i] @ b.vectors[j] + a.offsets[i] + b.offsets[j]`.

    A cosine has unit vectors and no offsets. PLDA has its quadratic terms as offsets.
    """

    vectors: Floats
    offsets: Floats


class Search(Protocol):
    """The key holder's side of one search."""

    @property
    def query(self) -> bytes: ...

    def scores(self, reply: bytes, side_info: Floats) -> Floats:
        """One score for each row of every block, in order. A free row's `side_info` is NaN.

        Raises TamperingError if the reply cannot be the server's honest answer.
        """


class Cipher(Protocol):
    """A gallery's key at work. Threads may share one."""

    def encode(self, templates: Terms) -> tuple[Array, Floats]:
        """For each template, the row to encrypt and two finite numbers that `scores` will need."""

    def decode(self, rows: Array, side_info: Floats) -> Terms:
        """The templates that `encode` was given, perhaps rounded and padded with zeros."""

    def encrypt(self, rows: Array) -> bytes:
        """A block of these rows. A free row is all zeros."""

    def decrypt(self, block: bytes) -> Array:
        """The rows of a block whose hash has been checked."""

    def digest(self, digest: bytes, number: int, old: bytes | None, new: bytes) -> bytes:
        """The secret summary that replies are checked against, once a block has been replaced.

        It starts empty, and stays so in a scheme that checks nothing.
        """

    def search(self, probe: Terms, capacity: int, digest: bytes) -> Search:
        """Start a search for the one probe in `probe`, over blocks of `capacity` rows."""


class SearchScheme(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def caveat(self) -> str | None:
        """One line on what a research scheme does not protect."""

    def capacity(self, voices: int) -> int:
        """The rows in a block for a gallery of this size. A block is at most 8 MiB."""

    def new_key(self, dimension: int, security: int | None = None) -> bytes:
        """A key for terms of this length. `security` is the scheme's own parameter, if any."""

    def cipher(self, key: bytes) -> Cipher: ...

    def load(self, block: bytes) -> Array:
        """On the server: a block as it is kept in memory, or ProtocolError."""

    def scan(self, blocks: Sequence[Array], query: bytes, threads: int = 1) -> Iterable[bytes]:
        """On the server: each block's answer, or ProtocolError. Joined, they are the reply."""


@runtime_checkable
class Striped(Protocol):
    """A scheme whose `scan` also takes a query in stripes. Two at a time cross a network."""

    def split(self, query: bytes) -> list[bytes]:
        """The stripes in the order of sending, or just the query."""

    def join(self, replies: Sequence[bytes], blocks: int) -> bytes:
        """The reply to the whole query, or ProtocolError."""
