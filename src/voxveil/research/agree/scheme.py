"""AGREE as a gallery's search scheme.

A key is a seed with its sizes. A block or a query is a header and rows of little-endian
float64, and a reply is the scores themselves.
"""

import secrets
import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.errors import InvalidInputError, ProtocolError, TamperingError
from voxveil.research.agree.matching import Matching
from voxveil.research.agree.user import DEFAULT_SECURITY, User
from voxveil.research.randomness import SEED_BYTES
from voxveil.schemes.search.contract import Terms

VERSION = 1
MIN_SECURITY, MAX_SECURITY = 2, 256
MAX_BLOCK_BYTES = 8 << 20
_SMALL_BLOCK = 64
_KEY = struct.Struct(f"<BHH{SEED_BYTES}s")  # version, n, γ, seed
_HEADER = struct.Struct("<II")  # version, numbers in a row
# Far above any honest value, and low enough that no score overflows.
_LARGEST = 1e50


@dataclass(frozen=True, repr=False)
class AgreeSearch:
    query: bytes
    shift: float

    def scores(self, reply: bytes, side_info: Floats) -> Floats:
        if len(reply) != 8 * len(side_info):
            raise TamperingError("The server's answer has the wrong length.")
        scores: Floats = np.frombuffer(reply, "<f8")
        if not np.isfinite(scores).all():
            raise TamperingError("The server's answer holds a score that is not finite.")
        # The published noise shifts every score. Its maker can take it off, so thresholds hold.
        return scores - self.shift


@dataclass(frozen=True, repr=False)
class AgreeCipher:
    user: User

    def encode(self, templates: Terms) -> tuple[Floats, Floats]:
        self._check(templates)
        rows = np.column_stack([templates.vectors, templates.offsets])
        return rows, np.zeros((len(rows), 2))

    def decode(self, rows: Floats, side_info: Floats) -> Terms:
        return Terms(rows[:, :-1], rows[:, -1])

    def encrypt(self, rows: Floats) -> bytes:
        # Free rows stay zero: masked, they would give the server a record of a known vector.
        taken = rows.any(axis=1)
        records = np.zeros((len(rows), self.user.record_length(self.user.key.size)))
        records[taken] = self.user.register(Terms(rows[taken, :-1], rows[taken, -1]))
        return write_rows(records)

    def decrypt(self, block: bytes) -> Floats:
        templates = self.user.open(read_rows(block))
        return np.column_stack([templates.vectors, templates.offsets])

    def digest(self, digest: bytes, number: int, old: bytes | None, new: bytes) -> bytes:
        return b""

    def search(self, probe: Terms, capacity: int, digest: bytes) -> AgreeSearch:
        self._check(probe)
        query, shift = self.user.query(probe)
        return AgreeSearch(write_rows(query), shift)

    def _check(self, terms: Terms) -> None:
        if (found := terms.vectors.shape[1]) != self.user.dimension:
            raise InvalidInputError(
                f"This gallery's vectors have {self.user.dimension} dimensions, not {found}."
            )


@dataclass(frozen=True)
class Agree:
    name: str
    user: type[User]
    matching: Matching
    max_capacity: int

    @property
    def caveat(self) -> str:
        return (
            f"{self.name} is a research scheme: the server sees every score and can forge it, can "
            "link a speaker's recordings, and with enough searches or samples recovers every voice."
        )

    def capacity(self, voices: int) -> int:
        return self.max_capacity if voices > _SMALL_BLOCK else min(_SMALL_BLOCK, self.max_capacity)

    def new_key(self, dimension: int, security: int | None = None) -> bytes:
        security = DEFAULT_SECURITY if security is None else security
        self._check_sizes(dimension, security)
        return _KEY.pack(VERSION, dimension, security, secrets.token_bytes(SEED_BYTES))

    def cipher(self, key: bytes) -> AgreeCipher:
        if len(key) != _KEY.size or key[0] != VERSION:
            raise InvalidInputError("The gallery's key is damaged, or from a newer Voxveil.")
        _, dimension, security, seed = _KEY.unpack(key)
        self._check_sizes(dimension, security)
        return AgreeCipher(self.user.create(dimension, security, seed))

    def load(self, block: bytes) -> Floats:
        records = read_rows(block)
        if len(records) > self.max_capacity:
            raise ProtocolError(f"A block of {self.name} has at most {self.max_capacity} rows.")
        return records

    def scan(self, blocks: Sequence[Floats], query: bytes, threads: int = 1) -> list[bytes]:
        rows = read_rows(query)
        if len(rows) != 1:
            raise ProtocolError("A search takes one query.")
        return [self.matching.scores(records, rows[0]).tobytes() for records in blocks]

    def _check_sizes(self, dimension: int, security: int) -> None:
        if not MIN_SECURITY <= security <= MAX_SECURITY:
            raise InvalidInputError(
                f"AGREE's security parameter is {MIN_SECURITY} to {MAX_SECURITY}, not {security}."
            )
        length = self.user.record_length(dimension + self.user.hidden_terms + security)
        if dimension < 1 or _HEADER.size + 8 * length * self.max_capacity > MAX_BLOCK_BYTES:
            raise InvalidInputError(
                f"{self.name} cannot fit {dimension} dimensions with security {security} into "
                f"blocks of {MAX_BLOCK_BYTES >> 20} MiB. Use a smaller model or security parameter."
            )


def write_rows(rows: Floats) -> bytes:
    return _HEADER.pack(VERSION, rows.shape[-1]) + rows.astype("<f8", copy=False).tobytes()


def read_rows(data: bytes) -> Floats:
    body = len(data) - _HEADER.size
    version, length = _HEADER.unpack_from(data) if body > 0 else (0, 0)
    if version != VERSION or not length or body % (8 * length):
        raise ProtocolError("The AGREE data is damaged, or from a newer Voxveil.")
    rows = np.frombuffer(data, "<f8", offset=_HEADER.size).reshape(-1, length)
    if not np.abs(rows).max() < _LARGEST:
        raise ProtocolError("The AGREE data holds a value that is out of range.")
    return rows
