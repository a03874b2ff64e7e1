"""`ring.multiply`, compiled. It reads a block once, uses vector instructions and frees the GIL.

Numba's cache is not used, because it is a pickle.
"""

import numpy as np

from voxveil._util.extras import needs_extra
from voxveil.schemes.search.ring import MAX_PRODUCTS, MODULUS, Residues, aligned

with needs_extra("scan"):
    from numba import njit

# The middle polynomial takes two products from each pair of ciphertexts.
_RUN = MAX_PRODUCTS // 2
UNROLLED = 4
_UNSIGNED_MODULUS = np.uint64(MODULUS)


def multiply(block: Residues, query: Residues, start: int = 0) -> Residues:
    """The query must have a multiple of `UNROLLED` ciphertexts."""
    count, _, positions = query.shape
    # Compiled code checks no index.
    if count % UNROLLED or count > len(block) or not 0 <= start <= block.shape[2] - positions:
        raise ValueError("The query does not fit the block.")
    total, exact, rough = aligned(9 * positions).reshape(3, 3, positions)
    total[:] = 0
    _multiply(block, query, np.uint64(start), total, exact.view(np.uint64), rough.view(np.float64))
    return total


@njit(nogil=True, fastmath={"contract"})
def _multiply(block, query, start, total, exact, rough):  # type: ignore[no-untyped-def]
    positions = query.shape[2]
    for run in range(0, len(query), _RUN):
        exact[:] = 0
        rough[:] = 0
        for first in range(run, min(run + _RUN, len(query)), UNROLLED):
            for n in range(positions):
                x0, x1, x2 = exact[0, n], exact[1, n], exact[2, n]
                y0, y1, y2 = rough[0, n], rough[1, n], rough[2, n]
                at = start + np.uint64(n)  # unsigned, or each use is tested for being negative
                for j in range(UNROLLED):
                    a, b = block[first + j, 0, at], block[first + j, 1, at]
                    c, d = query[first + j, 0, n], query[first + j, 1, n]
                    # Only unsigned integers may wrap.
                    x0 += np.uint64(a) * np.uint64(c)
                    x1 += np.uint64(a) * np.uint64(d) + np.uint64(b) * np.uint64(c)
                    x2 += np.uint64(b) * np.uint64(d)
                    y0 += float(a) * float(c)
                    y1 += float(a) * float(d) + float(b) * float(c)
                    y2 += float(b) * float(d)
                exact[0, n], exact[1, n], exact[2, n] = x0, x1, x2
                rough[0, n], rough[1, n], rough[2, n] = y0, y1, y2
        for p in range(3):
            for n in range(positions):
                quotient = np.uint64(np.int64(rough[p, n] * (1 / MODULUS)))
                remainder = np.int64(exact[p, n] - quotient * _UNSIGNED_MODULUS)
                # The modulus is just under 2^53, so this keeps the total small without dividing.
                total[p, n] += remainder - (remainder >> 53) * MODULUS
    for p in range(3):
        for n in range(positions):
            total[p, n] %= MODULUS
