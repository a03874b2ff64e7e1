"""One random key for each stored secret, wrapped under a key that is outside the database.

Slots have one size, and are only ever appended or overwritten. SQLite then never moves one, so
overwriting a slot leaves no stale copy in a page, and the secret under it is gone for good.
"""

import secrets
from collections.abc import Collection
from typing import cast

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from voxveil._util.progress import Progress, no_progress
from voxveil._util.vault import KEY_BYTES, Vault, wrapping_key_id
from voxveil.errors import NotFoundError, WrappingKeyError
from voxveil.server.store.database import AnyRow, Database
from voxveil.server.store.tables import key_slots, settings

_SETTING = "wrapping_key"
# Each former key has a setting, named for what became of it and for its id.
_REPLACED, _LOST = "replaced_key:", "lost_key:"
_LABEL = b"key slot"
_ERASED = bytes(69)
_BATCH = 2000

_IS_CURRENT_KEY = settings.c.name == _SETTING
_CURRENT_KEY = select(settings.c.value).where(_IS_CURRENT_KEY)
_OVERWRITE = update(key_slots).where(key_slots.c.id == bindparam("slot"))


class KeySlots:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    def create(self, connection: Connection) -> tuple[int, bytes]:
        """A new slot's id and key."""
        key = secrets.token_bytes(KEY_BYTES)
        wrapped = self._vault.wrap(self.current_key_id(connection), key, _LABEL)
        added = connection.execute(insert(key_slots).values(wrapped=wrapped))
        return cast(AnyRow, added.inserted_primary_key).id, key

    def open(self, wrapped: bytes) -> bytes:
        try:
            return self._vault.unwrap(wrapped, _LABEL)
        except WrappingKeyError:
            if wrapping_key_id(wrapped) in self.lost_key_ids():
                raise NotFoundError(
                    "The server has lost the key to this credential. Enrol again, with --replace."
                ) from None
            raise

    def erase(self, connection: Connection, slot_ids: Collection[int]) -> None:
        """Call `Database.scrub` once the transaction has ended."""
        if slot_ids:
            connection.execute(_OVERWRITE, [{"slot": id_, "wrapped": _ERASED} for id_ in slot_ids])

    def current_key_id(self, connection: Connection) -> str:
        """The wrapping key for new slots, made on first use. A rotation waits for the caller."""
        query = _CURRENT_KEY.with_for_update(read=True)
        if (key_id := connection.scalar(query)) is None:
            first = {"name": _SETTING, "value": self._create_key()}
            connection.execute(self._database.upsert(settings).on_conflict_do_nothing(), first)
            key_id = connection.scalar(query)
        return str(key_id)

    def key_ids(self) -> set[str]:
        """The wrapping keys that the database names: one, unless a rotation was cut short."""
        headers = select(func.substr(key_slots.c.wrapped, 1, 9)).distinct()
        in_slots = self._database.rows(headers.where(key_slots.c.wrapped != _ERASED))
        current = {row.value for row in self._database.rows(_CURRENT_KEY)}
        return current | {wrapping_key_id(header) for (header,) in in_slots}

    def needed_key_ids(self) -> set[str]:
        return self.key_ids() - self.lost_key_ids()

    def replaced_key_ids(self) -> set[str]:
        return self._former_keys(_REPLACED)

    def lost_key_ids(self) -> set[str]:
        """The keys that were abandoned, and have not come back."""
        return {key_id for key_id in self._former_keys(_LOST) if not self._vault.holds(key_id)}

    def abandon_missing_keys(self) -> set[str]:
        """Their slots stay as they are. Whoever next stores a secret makes the new key."""
        missing = {key_id for key_id in self.needed_key_ids() if not self._vault.holds(key_id)}
        with self._database.write() as connection:
            for key_id in missing:
                self._record(connection, _LOST, key_id)
            connection.execute(
                delete(settings).where(_IS_CURRENT_KEY, settings.c.value.in_(missing))
            )
        return missing

    def check_keys(self) -> None:
        for key_id in self.needed_key_ids():
            self._vault.require(key_id)

    def check_current_key(self) -> None:
        for row in self._database.rows(_CURRENT_KEY):
            self._vault.require(row.value)

    def rotate(self, progress: Progress = no_progress) -> str:
        """Wrap every slot under a new key, while logins go on. The old key is left in place."""
        self.check_keys()
        lost = self.lost_key_ids()
        old_ids = self.key_ids() - lost
        with self._database.write() as connection:
            current = connection.scalar(_CURRENT_KEY.with_for_update())
            new_id = self._create_key(beside=current)
            change = self._database.upsert(settings).values(name=_SETTING, value=new_id)
            connection.execute(
                change.on_conflict_do_update(index_elements=["name"], set_={"value": new_id})
            )
            for key_id in old_ids:
                self._record(connection, _REPLACED, key_id)
            last = connection.scalar(select(func.max(key_slots.c.id))) or 0
        for first in range(1, last + 1, _BATCH):
            self._rewrap(first, lost)
            progress("Wrapping secrets", min(first + _BATCH, last), last)
        self._database.scrub()
        return new_id

    def _create_key(self, beside: str | None = None) -> str:
        return self._vault.create_key(for_lasting_data=self._database.is_lasting(), beside=beside)

    def _former_keys(self, fate: str) -> set[str]:
        query = select(settings.c.value).where(settings.c.name.startswith(fate, autoescape=True))
        return {row.value for row in self._database.rows(query)}

    def _record(self, connection: Connection, fate: str, key_id: str) -> None:
        row = {"name": fate + key_id, "value": key_id}
        connection.execute(self._database.upsert(settings).on_conflict_do_nothing(), row)

    def _rewrap(self, first: int, lost: set[str]) -> None:
        in_batch = key_slots.c.id.between(first, first + _BATCH - 1)
        live = select(key_slots).where(in_batch, key_slots.c.wrapped != _ERASED).with_for_update()
        with self._database.write() as connection:
            key_id = self.current_key_id(connection)  # another rotation may have overtaken this one
            changes = [
                {
                    "slot": row.id,
                    "wrapped": self._vault.wrap(key_id, self.open(row.wrapped), _LABEL),
                }
                for row in connection.execute(live)
                if wrapping_key_id(row.wrapped) not in lost
            ]
            if changes:
                connection.execute(_OVERWRITE, changes)
