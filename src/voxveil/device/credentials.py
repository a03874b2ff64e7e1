"""What a device keeps for one name on one server.

A copy of a database answers just as its original does. So a credential lists the addresses at
which it has worked, and is dropped only once the store at each has erased it.
"""

from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import Literal

from pydantic import Field

from voxveil.api.logins import DeviceId
from voxveil.api.operation import Message, decode, encode
from voxveil.device.storage import Storage
from voxveil.errors import DamagedFileError, InvalidInputError, StorageError
from voxveil.schemes.contract import Prover
from voxveil.schemes.envelope import Binding, DeviceLogin

# The address of the database in the device's own home, wherever that home is moved.
OWN_DATABASE = ""
_MOST_UNSTORED = 8


class Credential(Message):
    id: DeviceId
    scheme: str
    model: str = Field(description="The identity of the model and its front end.")
    model_source: str = Field(description="The name or path that it was loaded by.")
    signing_seed: bytes = Field(min_length=32, max_length=32, repr=False)
    share: bytes = Field(repr=False)
    counter: int = Field(default=0, ge=0, lt=2**63 - 1)
    confirmed: bool = Field(
        default=False, description="Whether the server is known to have stored it."
    )
    # A credential stored with no address is taken to be the home's own, which no server is.
    held_at: frozenset[str] = frozenset({OWN_DATABASE})
    erased_at: frozenset[str] = frozenset()

    def login(self, prover: Prover, binding: Binding) -> DeviceLogin:
        id_ = bytes.fromhex(self.id)
        return DeviceLogin(
            prover, credential_id=id_, signing_seed=self.signing_seed, binding=binding
        )


class _Stored(Message):
    format: Literal[1] = 1
    credentials: list[Credential]


class Wallet:
    """Usually one credential. After an enrolment whose reply was lost, the old and the new."""

    def __init__(self, storage: Storage, entry: str, address: str = OWN_DATABASE) -> None:
        """`address` is that of the store which the device is talking to."""
        self.address = address
        self._storage = storage
        self._entry = entry

    def lock(self) -> AbstractContextManager[object]:
        """Hold it around every change."""
        return self._storage.lock(self._entry)

    def read(self) -> list[Credential]:
        """The most recently used comes first."""
        try:
            data = self._storage.read(self._entry)
            return [] if data is None else decode(_Stored, data).credentials
        except DamagedFileError as error:
            raise DamagedFileError(f"{error} Restore it, or enrol again with --replace.") from None
        except InvalidInputError:
            raise StorageError("The credential comes from a newer Voxveil. Upgrade.") from None

    def usable(self) -> list[Credential]:
        """This store's own come first. What it has erased stays unused, even after a restore."""
        live = (held for held in self.read() if self.address not in held.erased_at)
        return sorted(live, key=lambda held: self.address not in held.held_at)

    def write(self, credentials: list[Credential]) -> None:
        if credentials:
            self._storage.write(self._entry, encode(_Stored(credentials=credentials)))
        else:
            self._storage.remove(self._entry)

    def put_first(self, credential: Credential) -> None:
        self.write([credential, *(held for held in self.read() if held.id != credential.id)])

    def drop(self, ids: Collection[str]) -> None:
        self.write([held for held in self.read() if held.id not in ids])

    def note_stored(self, credential: Credential) -> None:
        """The store has shown that it holds this credential."""
        changes = {"confirmed": True, "held_at": credential.held_at | {self.address}}
        if (noted := credential.model_copy(update=changes)) != credential:
            self.put_first(noted)

    def note_erased(self, ids: Collection[str]) -> None:
        """The store has erased these credentials. Its word counts for itself alone."""
        here = {self.address}

        def erased(held: Credential) -> Credential:
            changes = {"held_at": held.held_at - here, "erased_at": held.erased_at | here}
            return held.model_copy(update=changes)

        before = self.read()
        after = [erased(held) if held.id in ids else held for held in before]
        if after != before:
            self.write([held for held in after if held.held_at])

    def prune(self, listed: Collection[str]) -> None:
        """Drop the oldest of many enrolments that never reached the store, which lists the rest."""
        unstored = [
            held.id
            for held in self.read()
            if not held.confirmed and held.held_at == {self.address} and held.id not in listed
        ]
        if oldest := unstored[_MOST_UNSTORED:]:
            self.drop(oldest)
