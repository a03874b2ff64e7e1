"""AES-128 with any number of rounds, which no library offers.

It looks up tables by secret bytes, so it is not constant-time. Nothing but CAES may use it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from voxveil._util.extras import needs_extra
from voxveil.research.fmpm_caes.caes.blocks import BLOCK, Bytes

with needs_extra("research"):
    from numba import njit

# One column of the state, with its first row in the lowest byte.
Words = NDArray[np.uint32]


def _doubled(value: int) -> int:
    return value << 1 ^ (0x11B if value & 0x80 else 0)


def _powers_of_three() -> Bytes:
    powers = [1]
    while len(powers) < 255:
        powers.append(powers[-1] ^ _doubled(powers[-1]))
    return np.array(powers, np.uint8)


_POWERS = _powers_of_three()
_LOGS = np.r_[0, _POWERS.argsort()]


def _s_box() -> Bytes:
    inverses = np.r_[0, _POWERS[-_LOGS[1:] % 255]].astype(np.uint8)
    rotations = [inverses << turn | inverses >> (8 - turn) for turn in range(1, 5)]
    box: Bytes = np.bitwise_xor.reduce([inverses, *rotations]) ^ 0x63
    return box


def _tables(box: Bytes, factors: Sequence[int]) -> Words:
    """For each row, what a byte there adds to its column once substituted and mixed."""
    products = _POWERS[(_LOGS[box][:, None] + _LOGS[list(factors)]) % 255]
    products = products * ((box[:, None] > 0) & (np.array(factors) > 0))
    return np.stack([np.roll(products, row, axis=1) for row in range(4)]).view("<u4")[..., 0].copy()


S_BOX = _s_box()
_INVERSE_BOX = S_BOX.argsort().astype(np.uint8)
_MIX, _UNMIX, _NO_MIX = (2, 1, 1, 3), (14, 9, 13, 11), (1, 0, 0, 0)
_FORWARD = np.stack([_tables(S_BOX, _MIX), _tables(S_BOX, _NO_MIX)])
_BACKWARD = np.stack([_tables(_INVERSE_BOX, _UNMIX), _tables(_INVERSE_BOX, _NO_MIX)])


def encrypt_blocks(key: bytes, data: Bytes, rounds: int) -> Bytes:
    return _run(data, round_keys(key, rounds), _FORWARD, shift=1)


def decrypt_blocks(key: bytes, data: Bytes, rounds: int) -> Bytes:
    """By the standard's equivalent inverse cipher, whose inner round keys are unmixed."""
    keys = round_keys(key, rounds)[::-1].copy()
    inner = S_BOX[keys[1:-1].view(np.uint8).reshape(-1, 4, 4)]
    keys[1:-1] = np.bitwise_xor.reduce(_BACKWARD[0][np.arange(4), inner], axis=2)
    return _run(data, keys, _BACKWARD, shift=3)


def round_keys(key: bytes, rounds: int) -> Words:
    words, box, constant = np.frombuffer(key, "<u4").tolist(), S_BOX.tobytes(), 1
    for _ in range(rounds):
        last = words[-1].to_bytes(4, "little")
        word = int.from_bytes((last[1:] + last[:1]).translate(box), "little") ^ constant
        for _ in range(4):
            word ^= words[-4]
            words.append(word)
        constant = _doubled(constant)
    return np.array(words, "<u4").reshape(-1, 4)


def _run(data: Bytes, keys: Words, tables: Words, shift: int) -> Bytes:
    states = data.reshape(-1, BLOCK).view("<u4") ^ keys[0]
    for number, key in enumerate(keys[1:], 2):
        states = _round(states, key, tables[int(number == len(keys))], shift)
    return np.asarray(states.view(np.uint8).ravel())


@njit(nogil=True)
def _round(states: Words, key: Words, table: Words, shift: int) -> Words:
    result = np.empty_like(states)
    for block in range(len(states)):
        for column in range(4):
            word = key[column]
            for row in range(4):
                word ^= table[row, states[block, (column + row * shift) & 3] >> 8 * row & 0xFF]
            result[block, column] = word
    return result
