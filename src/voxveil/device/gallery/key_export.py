"""A gallery's key and pin under a passphrase: a backup, and the way in for another device."""

import secrets
import unicodedata

from voxveil._util import vault
from voxveil.device.gallery.record import Record, Replica
from voxveil.errors import InvalidInputError, StorageError, UnavailableError

MIN_PASSPHRASE_LENGTH = 12
MAX_EXPORT_BYTES = 16 << 20

_FORMAT = b"voxveil gallery key 1\n"
_SALT_BYTES = 16
# Argon2id, at libsodium's "moderate" cost.
_PASSES, _MEMORY_BYTES = 3, 256 << 20


def write_export(replica: Replica, passphrase: str) -> bytes:
    if len(passphrase) < MIN_PASSPHRASE_LENGTH:
        raise InvalidInputError(
            f"The passphrase needs at least {MIN_PASSPHRASE_LENGTH} characters, because "
            "whoever finds the file can guess without limit."
        )
    salt = secrets.token_bytes(_SALT_BYTES)
    return _FORMAT + salt + vault.seal(_stretch(passphrase, salt), replica.as_record(), _FORMAT)


def read_export(data: bytes, passphrase: str) -> Replica:
    body = data.removeprefix(_FORMAT)
    if not _SALT_BYTES < len(body) < len(data):
        raise InvalidInputError("That is not a gallery key that this Voxveil can read.")
    salt, sealed = body[:_SALT_BYTES], body[_SALT_BYTES:]
    try:
        plain = vault.unseal(_stretch(passphrase, salt), sealed, _FORMAT)
    except StorageError:
        raise InvalidInputError("The passphrase is wrong, or the key is damaged.") from None
    return Record.from_bytes(plain).replicas[0]


def _stretch(passphrase: str, salt: bytes) -> bytes:
    from nacl.pwhash import argon2id

    typed = unicodedata.normalize("NFC", passphrase).encode(errors="surrogatepass")
    try:
        return argon2id.kdf(vault.KEY_BYTES, typed, salt, _PASSES, _MEMORY_BYTES)
    except RuntimeError as error:  # which is all that PyNaCl says when libsodium cannot allocate
        raise UnavailableError(
            f"A passphrase needs {_MEMORY_BYTES >> 20} MiB of memory. Free some and try again."
        ) from error
