"""Chaotic AES: seven rounds of AES, a chaotic permutation, and one pass of diffusion.

Nobody has analysed this cipher. It is deterministic and has no integrity check.
"""

import hmac

import numpy as np

from voxveil.research.fmpm_caes.caes.aes import decrypt_blocks, encrypt_blocks
from voxveil.research.fmpm_caes.caes.blocks import Bytes
from voxveil.research.fmpm_caes.caes.chaos import key_stream, permutation

KEY_BYTES = 32
ROUNDS = 7


def derive(key: bytes, label: bytes) -> bytes:
    return hmac.digest(key, label, "sha256")


def encrypt(key: bytes, blocks: Bytes) -> tuple[int, Bytes]:
    """The sum of the bytes after AES, which seeds the diffusion, and the ciphertext."""
    substituted = encrypt_blocks(derive(key, b"aes")[:16], blocks, ROUNDS)
    total = int(substituted.sum(dtype=np.uint64))
    permuted = substituted[permutation(derive(key, b"perm"), len(blocks))]
    return total, np.cumsum(permuted + _diffusion(key, total, len(blocks)), dtype=np.uint8)


def decrypt(key: bytes, total: int, ciphertext: Bytes) -> Bytes:
    count = len(ciphertext)
    permuted = np.diff(ciphertext, prepend=np.uint8(0)) - _diffusion(key, total, count)
    substituted = np.empty_like(permuted)
    substituted[permutation(derive(key, b"perm"), count)] = permuted
    return decrypt_blocks(derive(key, b"aes")[:16], substituted, ROUNDS)


def _diffusion(key: bytes, total: int, count: int) -> Bytes:
    return key_stream(derive(key, b"diff" + total.to_bytes(8, "big")), count)
