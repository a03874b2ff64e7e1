"""A large query in stripes, so that the reply comes down while the query is still going up.

Position n of an answer depends only on position n of the query. A stripe is a range of positions
of every polynomial, behind the range's bounds, and its answers cover the same range. The device
joins them, and then checks the whole reply as it does any other.
"""

import struct
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from voxveil.errors import ProtocolError
from voxveil.schemes.search.ring import DEGREE, RESIDUE_BYTES

_BOUNDS = struct.Struct("<HH")
_STEP = DEGREE // 32
# Two stripes are in flight at a time. The first is narrow, so that the reply starts early, and its
# lead over the second lasts: from then on, one goes up while the other comes down.
_EDGES = tuple(accumulate((_STEP * steps for steps in (1, 3, 4, 5, 5, 5, 5, 4)), initial=0))
# Overlap saves at most the query's own time, which for a smaller one is not worth more requests.
_WHOLE_BYTES = 1_000_000


def split(query: bytes) -> list[bytes]:
    if len(query) <= _WHOLE_BYTES:
        return [query]
    residues = np.frombuffer(query, np.uint8).reshape(-1, DEGREE, RESIDUE_BYTES)
    return [_BOUNDS.pack(a, b) + residues[:, a:b].tobytes() for a, b in pairwise(_EDGES)]


def join(replies: Sequence[bytes], blocks: int) -> bytes:
    """The reply to the whole query, from those to its stripes."""
    polynomials = 3 * blocks
    if any(len(reply) % polynomials for reply in replies):
        raise ProtocolError("The reply to a stripe is cut short.")
    columns = [np.frombuffer(reply, np.uint8).reshape(polynomials, -1) for reply in replies]
    return np.hstack(columns).tobytes()


def positions_of(query: bytes) -> tuple[range, bytes]:
    """The positions that a query or a stripe covers, and its residues."""
    if len(query) % RESIDUE_BYTES != _BOUNDS.size:
        return range(DEGREE), query
    start, stop = _BOUNDS.unpack_from(query)
    if not start < stop <= DEGREE or start % _STEP or stop % _STEP:
        raise ProtocolError(f"A stripe's bounds must be multiples of {_STEP}, up to {DEGREE}.")
    return range(start, stop), query[_BOUNDS.size :]
