"""What the two Paillier baselines share: keys, and fixed point."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np

from voxveil._util.arrays import Floats
from voxveil._util.extras import needs_extra

with needs_extra("research"):
    import gmpy2  # noqa: F401  Without it, phe is ten times slower.
    import phe

KEY_BITS = 2048
CIPHERTEXT_BYTES = 2 * KEY_BITS // 8
SCALE = 2**20

Ciphertext = Any
PublicKey = Any


def key_pair(bits: int = KEY_BITS) -> tuple[PublicKey, Any]:
    return cast("tuple[PublicKey, Any]", phe.generate_paillier_keypair(n_length=bits))


def fixed(values: Floats | float, degree: int = 1) -> Any:
    """Python integers at scale 2²⁰, or 2⁴⁰ for the degree of a product, in the values' shape."""
    return np.rint(np.multiply(values, SCALE**degree)).astype(np.int64).tolist()


def weighted_sum(ciphertexts: Sequence[Ciphertext], weights: Sequence[int]) -> Ciphertext:
    first, *rest = (each * weight for each, weight in zip(ciphertexts, weights, strict=True))
    return sum(rest, first)


def to_bytes(ciphertexts: Iterable[Ciphertext]) -> bytes:
    return b"".join(int(each.ciphertext()).to_bytes(CIPHERTEXT_BYTES) for each in ciphertexts)
