"""Wrapping keys, kept apart from the data that they protect.

A key lives in the operating system's keyring or, where there is none or a folder was named, in
a private file. Its id is a hash of it, and everything wrapped names the id.
"""

import hashlib
import secrets
from functools import cached_property
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from voxveil._util.files import copy_access, replacing, storage_errors
from voxveil._util.mounts import is_temporary
from voxveil._util.settings import PathLike, default_key_folder, path_setting
from voxveil._util.system_keyring import KeyringLockedError, SystemKeyring
from voxveil.errors import InvalidInputError, StorageError, WrappingKeyError

KEY_BYTES = 32
_VERSION = b"\x01"
_ID_BYTES = 8
_HEADER_BYTES = len(_VERSION) + _ID_BYTES
_NONCE_BYTES = 12


def seal(key: bytes, plain: bytes, label: bytes) -> bytes:
    """AES-256-GCM. `label` says what the secret is for, and must be given again to open it."""
    nonce = secrets.token_bytes(_NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, plain, label)


def unseal(key: bytes, sealed: bytes, label: bytes) -> bytes:
    try:
        return AESGCM(key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], label)
    except (InvalidTag, ValueError):
        raise StorageError("A stored secret is damaged. Restore it from a backup.") from None


def wrapping_key_id(wrapped: bytes) -> str:
    if len(wrapped) < _HEADER_BYTES or not wrapped.startswith(_VERSION):
        raise StorageError("A stored secret is damaged, or comes from a newer Voxveil.")
    return wrapped[len(_VERSION) : _HEADER_BYTES].hex()


def _id_of(key: bytes) -> str:
    return hashlib.sha256(b"voxveil wrapping key id" + key).digest()[:_ID_BYTES].hex()


class Vault:
    """Wraps secrets under keys that live only as long as this object."""

    def __init__(self) -> None:
        self._keys: dict[str, bytes] = {}

    def create_key(self, *, for_lasting_data: bool = False, beside: str | None = None) -> str:
        """`beside` names a key whose users must be able to read the new one too."""
        key = secrets.token_bytes(KEY_BYTES)
        self._save(key, for_lasting_data, beside)
        self._keys[_id_of(key)] = key
        return _id_of(key)

    def wrap(self, key_id: str, plain: bytes, label: bytes) -> bytes:
        header = _VERSION + bytes.fromhex(key_id)
        return header + seal(self._key(key_id), plain, header + label)

    def unwrap(self, wrapped: bytes, label: bytes) -> bytes:
        key = self._key(wrapping_key_id(wrapped))
        return unseal(key, wrapped[_HEADER_BYTES:], wrapped[:_HEADER_BYTES] + label)

    def require(self, key_id: str) -> None:
        """Raise WrappingKeyError unless the key is at hand."""
        self._key(key_id)

    def holds(self, key_id: str) -> bool:
        """False if the key is missing or damaged. An error if that cannot be told."""
        if key_id not in self._keys and (key := self._load(key_id)):
            self._keys[key_id] = key
        return key_id in self._keys

    def _key(self, key_id: str) -> bytes:
        if not self.holds(key_id):
            raise WrappingKeyError(self._explain_missing(key_id))
        return self._keys[key_id]

    def _save(self, key: bytes, for_lasting_data: bool, beside: str | None) -> None:
        pass

    def _load(self, key_id: str) -> bytes | None:
        return None

    def _explain_missing(self, key_id: str) -> str:
        return f"The wrapping key {key_id} is missing."


class MachineVault(Vault):
    """Keeps its keys on this machine, outside `home`."""

    def __init__(self, home: Path, folder: PathLike | None = None) -> None:
        super().__init__()
        self._home = home
        self._named = path_setting("KEYS", folder)
        self._keyring = None if self._named else SystemKeyring()

    def back_up(self, key_id: str, folder: Path) -> Path:
        """Write a key to a folder that VOXVEIL_KEYS can later name."""
        return _write_key(self._key(key_id), folder)

    def move(self, key_id: str, folder: Path) -> Path:
        """Remove a key from this machine's keys, once its copy in the folder is on disk."""
        copy, path = self.back_up(key_id, folder), self._path(key_id)
        if path.exists():
            with storage_errors("remove", path):
                path.unlink()
        elif self._keyring and not self._keyring.remove(key_id):
            raise WrappingKeyError(f"The keyring would not remove {key_id}. Its copy is {copy}.")
        del self._keys[key_id]
        return copy

    def check_apart(self, folder: Path) -> None:
        """Refuse a folder for copies of keys that lies among the keys themselves, or the data."""
        for taken, what in (self._folder, "key folder"), (self._home, "home"):
            if folder.resolve().is_relative_to(taken.resolve()):
                raise InvalidInputError(f"{folder} lies in the {what}. Choose a folder elsewhere.")

    @cached_property
    def _folder(self) -> Path:
        return self._named or default_key_folder()

    def _path(self, key_id: str) -> Path:
        return self._folder / f"{key_id}.key"

    def _save(self, key: bytes, for_lasting_data: bool, beside: str | None) -> None:
        sibling = self._path(beside) if beside and self._path(beside).exists() else None
        if not sibling and self._keyring and self._keyring.save(_id_of(key), key.hex()):
            return
        if self._folder.resolve().is_relative_to(self._home.resolve()):
            raise WrappingKeyError(
                f"The key folder {self._folder} lies inside {self._home}, so a copy of the data "
                "would hold its own key. Set VOXVEIL_KEYS to a folder elsewhere."
            )
        if for_lasting_data and not (self._named or sibling) and is_temporary(self._folder):
            raise WrappingKeyError(
                f"The key folder {self._folder} would go with this container, while the data "
                "would stay and could never be opened again. Mount a second volume, and set "
                "VOXVEIL_KEYS to it. No secret has been stored."
            )
        try:
            _write_key(key, self._folder, access_of=sibling or self._folder)
        except StorageError as error:
            raise WrappingKeyError(f"{error} Set VOXVEIL_KEYS to a writable folder.") from error

    def _load(self, key_id: str) -> bytes | None:
        path = self._path(key_id)
        with storage_errors("read", path):
            text = path.read_text("ascii", "ignore") if path.exists() else None
        try:
            if text is None and self._keyring:
                text = self._keyring.load(key_id)
            key = bytes.fromhex(text or "")
        except ValueError:
            return None
        except KeyringLockedError:
            raise WrappingKeyError(
                f"The keyring is locked or does not answer, so the wrapping key {key_id} cannot "
                "be read. Unlock it, or set VOXVEIL_KEYS to a folder from `voxveil keys backup`."
            ) from None
        return key if _id_of(key) == key_id else None

    def _explain_missing(self, key_id: str) -> str:
        if self._path(key_id).exists():
            fault = f"{self._path(key_id)} is wrong or damaged"
        else:
            fault = f"{key_id} is not in {self._folder}{' or the keyring' if self._keyring else ''}"
        return (
            f"The wrapping key {fault}. Nothing has been changed. Restore it, or set VOXVEIL_KEYS "
            "to the folder that holds it. If it is lost for good, run `voxveil keys abandon` with "
            "the same settings."
        )


def _write_key(key: bytes, folder: Path, access_of: Path | None = None) -> Path:
    path = folder / f"{_id_of(key)}.key"
    with replacing(path) as file:
        if access_of:
            copy_access(file, access_of)
        file.write(f"{key.hex()}\n".encode())
    return path
