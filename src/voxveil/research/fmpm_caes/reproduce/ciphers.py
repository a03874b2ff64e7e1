"""The usual statistics of a cipher, for CAES and for AES-GCM on the same features."""

from collections.abc import Callable
from functools import partial

import numpy as np
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from voxveil._util.arrays import Floats
from voxveil.research.fmpm_caes.attacks import opened_edits
from voxveil.research.fmpm_caes.caes import cipher
from voxveil.research.fmpm_caes.caes.blocks import Bytes, default_watermark, to_blocks
from voxveil.research.fmpm_caes.caes.link import BareLink, WrappedLink
from voxveil.research.reproduction.measuring import cpu_ms
from voxveil.research.reproduction.report import Cell, Report

_SHAPE = (300, 96)
_FLIPS, _EDITS = 20, 2000
_GCM_TAG_BYTES = 16


def add_cipher(report: Report, frames: Floats, seed: int) -> None:
    """The keys protect nothing, so they are seeded like everything else."""
    rng = np.random.default_rng(seed)
    key, frames = rng.bytes(cipher.KEY_BYTES), np.resize(frames, _SHAPE)
    blocks = to_blocks(frames, default_watermark())

    def caes(data: Bytes) -> Bytes:
        return cipher.encrypt(key, data)[1]

    def gcm(data: Bytes) -> Bytes:
        sealed = AESGCM(key).encrypt(rng.bytes(12), data.data, None)
        return np.frombuffer(sealed, np.uint8)[:-_GCM_TAG_BYTES]

    ciphers: dict[str, Callable[[Bytes], Bytes]] = {"None": np.copy, "CAES": caes, "AES-GCM": gcm}
    report.table(
        f"The cipher, on {len(blocks) / 1000} kB of features",
        [
            "Cipher",
            "Entropy, bits a byte",
            "Correlation of neighbours",
            "Bytes changed by one flipped bit, %",
            "Bits changed, %",
            "Repeats show",
            "CPU time, ms",
        ],
        [[name, *_statistics(encrypt, blocks, rng)] for name, encrypt in ciphers.items()],
        note="AES-GCM takes a fresh nonce each time. Good statistics are no evidence of security.",
    )
    forms = {"As published": BareLink, "Inside AES-GCM": WrappedLink}
    links = {name: form(key, default_watermark(), _SHAPE[1]) for name, form in forms.items()}
    report.table(
        "Altered messages",
        ["Form", "Edits", "Edits not noticed"],
        [
            [name, _EDITS, sum(opened_edits(link, frames[:20], _EDITS, rng))]
            for name, link in links.items()
        ],
        note="Each edit adds a constant to the ciphertext's tail, which garbles exactly one block. "
        "The watermark has eight bits in a block, so it misses about one such edit in 256.",
    )


def _statistics(
    encrypt: Callable[[Bytes], Bytes], blocks: Bytes, rng: np.random.Generator
) -> list[Cell]:
    ciphertext = encrypt(blocks)
    shares = np.unique(ciphertext, return_counts=True)[1] / len(ciphertext)
    flipped = np.tile(blocks, (_FLIPS, 1))
    bits = 1 << rng.integers(8, size=_FLIPS, dtype=np.uint8)
    flipped[np.arange(_FLIPS), rng.integers(len(blocks), size=_FLIPS)] ^= bits
    changes = np.array([encrypt(each) for each in flipped]) ^ ciphertext
    return [
        float(-shares @ np.log2(shares)),
        float(np.corrcoef(ciphertext[:-1], ciphertext[1:])[0, 1]),
        100 * float(np.mean(changes > 0)),
        100 * float(np.bitwise_count(changes).mean()) / 8,
        "yes" if np.array_equal(encrypt(blocks), ciphertext) else "no",
        float(f"{cpu_ms(partial(encrypt, blocks)):.2g}"),
    ]
