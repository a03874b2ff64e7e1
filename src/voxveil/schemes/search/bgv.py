"""`bgv`: exact inner products of quantised vectors, computed by a server that holds no key."""

import secrets
from collections.abc import Iterable, Sequence

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil._util.framing import pack, unpack
from voxveil.errors import InvalidInputError
from voxveil.schemes.search import ring, seal_key, stripes
from voxveil.schemes.search.check import ReplyCheck
from voxveil.schemes.search.contract import Terms
from voxveil.schemes.search.layout import SCALE, Layout, check_dimension, quantise
from voxveil.schemes.search.ring import DEGREE, MODULUS, Residues
from voxveil.schemes.search.scan import Scanner, read_block


class BgvSearch:
    def __init__(
        self, key: seal_key.SealKey, check: ReplyCheck, probe: Terms, layout: Layout, digest: bytes
    ) -> None:
        self._key, self._check, self._layout = key, check, layout
        self._digest = _read_digest(digest)
        (row,), (length,) = quantise(probe.vectors)
        # In single precision a unit vector's length is exactly 1, so cosines stay exact.
        self._length = np.float32(length)
        (self._offset,) = probe.offsets
        self._ciphertexts = key.encrypt(layout.query(row, probe.vectors.shape[1]))
        self.query = ring.to_wire(self._ciphertexts)

    def scores(self, reply: bytes, side_info: Floats) -> Floats:
        blocks = len(side_info) // self._layout.capacity
        answers = self._check.verified(reply, blocks, self._digest, self._ciphertexts)
        cosines = self._layout.scores(self._key.decrypt(answers)) / SCALE**2
        lengths, offsets = side_info.T
        return np.asarray(cosines * lengths * self._length + offsets + self._offset)


class BgvCipher:
    def __init__(self, key: bytes) -> None:
        seal_key.self_test()
        check_key, secret = unpack(key, 2)
        self._check = ReplyCheck(check_key)
        self._key = seal_key.SealKey(ring.from_wire(secret, 1))

    def encode(self, templates: Terms) -> tuple[Integers, Floats]:
        rows, lengths = quantise(templates.vectors)
        return rows, np.column_stack([lengths, templates.offsets])

    def decode(self, rows: Integers, side_info: Floats) -> Terms:
        lengths, offsets = side_info.T
        return Terms(rows * (lengths[:, None] / SCALE), offsets)

    def encrypt(self, rows: Integers) -> bytes:
        return ring.to_wire(self._key.encrypt(Layout.with_capacity(len(rows)).block(rows)))

    def decrypt(self, block: bytes) -> Integers:
        ciphertexts = read_block(block)
        return Layout(len(ciphertexts)).rows(self._key.decrypt(ciphertexts))

    def digest(self, digest: bytes, number: int, old: bytes | None, new: bytes) -> bytes:
        change = read_block(new)
        if old is not None:
            change = (change - read_block(old)) % MODULUS
        before = _read_digest(digest) if digest else np.zeros_like(change)
        return self._check.updated(before, number, change).tobytes()

    def search(self, probe: Terms, capacity: int, digest: bytes) -> BgvSearch:
        return BgvSearch(self._key, self._check, probe, Layout.with_capacity(capacity), digest)


class Bgv:
    name = "bgv"
    caveat = None

    def __init__(self) -> None:
        self._scanner = Scanner()

    def capacity(self, voices: int) -> int:
        return Layout.for_voices(voices).capacity

    def new_key(self, dimension: int, security: int | None = None) -> bytes:
        check_dimension(dimension)
        if security is not None:
            raise InvalidInputError("bgv has fixed parameters, so its security cannot be set.")
        return pack(secrets.token_bytes(32), ring.to_wire(seal_key.new_secret()))

    def cipher(self, key: bytes) -> BgvCipher:
        return BgvCipher(key)

    def load(self, block: bytes) -> Residues:
        return read_block(block)

    def scan(self, blocks: Sequence[Residues], query: bytes, threads: int = 1) -> Iterable[bytes]:
        return self._scanner.scan(blocks, query, threads)

    def split(self, query: bytes) -> list[bytes]:
        return stripes.split(query)

    def join(self, replies: Sequence[bytes], blocks: int) -> bytes:
        return stripes.join(replies, blocks)


def _read_digest(digest: bytes) -> Residues:
    return np.frombuffer(digest, np.int64).reshape(-1, 2, DEGREE)


BGV = Bgv()
