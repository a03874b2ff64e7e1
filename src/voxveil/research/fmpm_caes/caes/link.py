"""Messages of features between a sender and a receiver who share a key and a watermark."""

import secrets
import struct
from dataclasses import dataclass

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from voxveil._util.arrays import Floats
from voxveil.errors import ProtocolError, TooLargeError
from voxveil.research.fmpm_caes.caes import cipher
from voxveil.research.fmpm_caes.caes.blocks import Bytes, byte_count, from_blocks, to_blocks

# A server reads a login while it holds the user's lock, so a login may not be long.
MAX_LOGIN_FRAMES, MAX_ENROLLMENT_FRAMES = 12_000, 60_000
# Version, rows, columns, and the sum that seeds the diffusion.
HEADER = struct.Struct(">BIHQ")
_BARE_VERSION = 1
_WRAPPED_VERSION = b"\x02"
_NONCE_BYTES, _TAG_BYTES = 12, 16


@dataclass(frozen=True, eq=False, repr=False)
class BareLink:
    """As published. It ignores the challenge, so a recorded message is good for ever."""

    key: bytes
    watermark: Bytes
    columns: int
    most_frames: int = MAX_LOGIN_FRAMES

    def seal(self, frames: Floats, challenge: bytes) -> bytes:
        if len(frames) > self.most_frames:
            raise TooLargeError(f"A message holds at most {self.most_frames:,} frames of 10 ms.")
        total, ciphertext = cipher.encrypt(self.key, to_blocks(frames, self.watermark))
        return HEADER.pack(_BARE_VERSION, *frames.shape, total) + ciphertext.tobytes()

    def open(self, message: bytes, challenge: bytes) -> Floats:
        if len(message) < HEADER.size or message[0] != _BARE_VERSION:
            raise ProtocolError("This is not a CAES message of a known version.")
        _, rows, columns, total = HEADER.unpack_from(message)
        ciphertext = np.frombuffer(message, np.uint8, offset=HEADER.size)
        fits = columns == self.columns and 0 < rows <= self.most_frames
        if not fits or len(ciphertext) != byte_count(rows, columns):
            raise ProtocolError("The message's shape does not fit its length or the model.")
        blocks = cipher.decrypt(self.key, total, ciphertext)
        return from_blocks(blocks, rows, columns, self.watermark)


class WrappedLink(BareLink):
    """The same message inside AES-GCM, under a fresh nonce and bound to the challenge."""

    def seal(self, frames: Floats, challenge: bytes) -> bytes:
        nonce, bare = secrets.token_bytes(_NONCE_BYTES), super().seal(frames, challenge)
        sealed = self._gcm().encrypt(nonce, bare, _WRAPPED_VERSION + challenge)
        return _WRAPPED_VERSION + nonce + sealed

    def open(self, message: bytes, challenge: bytes) -> Floats:
        nonce, sealed = message[1 : 1 + _NONCE_BYTES], message[1 + _NONCE_BYTES :]
        if message[:1] != _WRAPPED_VERSION or len(sealed) < _TAG_BYTES:
            raise ProtocolError("This is not a wrapped CAES message of a known version.")
        try:
            bare = self._gcm().decrypt(nonce, sealed, _WRAPPED_VERSION + challenge)
        except InvalidTag:
            raise ProtocolError("The message was altered, or answers another challenge.") from None
        return super().open(bare, challenge)

    def _gcm(self) -> AESGCM:
        return AESGCM(cipher.derive(self.key, b"gcm"))
