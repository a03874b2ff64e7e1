"""A gallery's key: the scheme's own, and one that seals the manifest and names and signs writes."""

import secrets
from functools import cached_property

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from nacl.signing import SigningKey

from voxveil._util import vault
from voxveil._util.framing import pack, unpack
from voxveil.errors import DamagedFileError, StorageError, TamperingError
from voxveil.schemes.registry import search_scheme
from voxveil.schemes.search.contract import Cipher, SearchScheme

FORMAT = b"\x01"


class GalleryKey:
    def __init__(self, scheme: SearchScheme, sealing_key: bytes, scheme_key: bytes) -> None:
        self.scheme = scheme
        self._sealing_key, self._scheme_key = sealing_key, scheme_key

    @classmethod
    def generate(cls, scheme: SearchScheme, dimension: int, security: int | None) -> "GalleryKey":
        return cls(
            scheme, secrets.token_bytes(vault.KEY_BYTES), scheme.new_key(dimension, security)
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> "GalleryKey":
        """Read a key out of a file that has been authenticated."""
        scheme, sealing_key, scheme_key = unpack(data, 3)
        return cls(search_scheme(scheme.decode()), sealing_key, scheme_key)

    def to_bytes(self) -> bytes:
        return pack(self.scheme.name.encode(), self._sealing_key, self._scheme_key)

    @cached_property
    def cipher(self) -> Cipher:
        return self.scheme.cipher(self._scheme_key)

    @property
    def writer_key(self) -> bytes:
        """The public key by which a server knows that a write comes from a holder of this key."""
        return bytes(self._signing_key.verify_key)

    def sign(self, statement: bytes) -> bytes:
        return self._signing_key.sign(statement).signature

    def seal(self, purpose: bytes, plain: bytes) -> bytes:
        return FORMAT + vault.seal(self._sealing_key, plain, FORMAT + purpose)

    def unseal(self, purpose: bytes, sealed: bytes) -> bytes:
        try:
            plain = vault.unseal(self._sealing_key, sealed[1:], sealed[:1] + purpose)
        except StorageError as error:
            raise TamperingError("A part of the gallery was altered.") from error
        if not sealed.startswith(FORMAT):
            raise DamagedFileError("The gallery was written by a newer Voxveil. Upgrade.")
        return plain

    @cached_property
    def _signing_key(self) -> SigningKey:
        derivation = HKDF(SHA256(), length=32, salt=None, info=b"voxveil gallery writer 1")
        return SigningKey(derivation.derive(self._sealing_key))
