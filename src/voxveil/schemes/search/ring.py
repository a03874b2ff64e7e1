"""Keyless arithmetic on ciphertexts, which are arrays of residues in NTT form.

In that form polynomials multiply position by position, so none of this needs SEAL.
"""

import numpy as np
from numpy.typing import NDArray

from voxveil.errors import ProtocolError

DEGREE = 2048
MODULUS = 9007199254614017
PLAIN_MODULUS = 1 << 17
RESIDUE_BYTES = 7
POLYNOMIAL_BYTES = DEGREE * RESIDUE_BYTES

# A sum of products is taken twice: exactly modulo 2^64, and roughly in floating point. The rough
# sum gives a quotient by the modulus, and subtracting that multiple from the exact sum leaves a
# small remainder. With 32 products, rounding puts the quotient out by less than 2^10 however they
# are ordered, so the remainder fits in 63 bits and the result is exact.
MAX_PRODUCTS = 32

Residues = NDArray[np.int64]

_OVERLAPPING = np.dtype(
    {"names": ["low", "high"], "formats": ["<u4", "<u4"], "offsets": [0, 3], "itemsize": 7}
)


def to_wire(residues: Residues) -> bytes:
    """Seven little-endian bytes for each residue."""
    flat = residues.ravel()
    wire = np.empty(flat.size, _OVERLAPPING)
    wire["low"] = flat
    wire["high"] = flat >> 24
    return wire.tobytes()


def from_wire(data: bytes, polynomials: int, positions: int = DEGREE) -> Residues:
    """Ciphertexts of `polynomials` polynomials each, with every residue checked."""
    if not data or len(data) % (polynomials * positions * RESIDUE_BYTES):
        raise ProtocolError("The message does not hold a whole number of ciphertexts.")
    residues = aligned(len(data) // RESIDUE_BYTES)
    # Each residue is read as eight bytes, of which the last belongs to the next.
    words = np.ndarray(len(residues) - 1, "<i8", data, strides=(RESIDUE_BYTES,))
    np.bitwise_and(words, (1 << 8 * RESIDUE_BYTES) - 1, out=residues[:-1])
    residues[-1] = int.from_bytes(data[-RESIDUE_BYTES:], "little")
    if residues.max() >= MODULUS:
        raise ProtocolError("A ciphertext holds a residue that is out of range.")
    return residues.reshape(-1, polynomials, positions)


def aligned(count: int) -> Residues:
    """Room for residues that starts on a cache line, so that no vector load straddles two."""
    room = np.empty(count + 8, np.int64)
    skipped = -room.ctypes.data % 64 // 8
    return room[skipped : skipped + count]


def weighted_sum(weights: Residues, arrays: Residues) -> Residues:
    """The sum of `weights[i] * arrays[i]`."""
    return _sum_of_products("j,j...->...", weights, arrays)


def multiply(block: Residues, query: Residues, start: int = 0) -> Residues:
    """Multiply matching ciphertexts and add the products, which gives three polynomials.

    The query may lack the last ciphertexts, and may hold only some positions, from `start` on.
    """
    count, _, positions = query.shape
    products = _sum_of_products("jan,jbn->abn", block[:count, :, start : start + positions], query)
    return np.stack([products[0, 0], (products[0, 1] + products[1, 0]) % MODULUS, products[1, 1]])


def _sum_of_products(subscripts: str, left: Residues, right: Residues) -> Residues:
    total: Residues | int = 0
    for start in range(0, len(left), MAX_PRODUCTS):
        a, b = left[start : start + MAX_PRODUCTS], right[start : start + MAX_PRODUCTS]
        exact = np.einsum(subscripts, a.view(np.uint64), b.view(np.uint64)).view(np.int64)
        rough = np.einsum(subscripts, a.astype(np.float64), b.astype(np.float64))
        exact -= (rough / MODULUS).astype(np.int64) * MODULUS
        exact += total
        total = exact - exact // MODULUS * MODULUS
    return np.asarray(total)
