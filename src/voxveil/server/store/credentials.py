"""Users' rows and their credentials.

A transaction locks the user's row first, and only then touches credentials or tickets.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select

from voxveil._util.framing import pack
from voxveil._util.vault import seal, unseal
from voxveil.server.store.database import AnyRow
from voxveil.server.store.key_slots import KeySlots
from voxveil.server.store.tables import calibrations, credentials, key_slots, sealed_copies, users

_COPY_LABEL = b"sealed copy"

_USER = select(users).where(
    users.c.application_id == bindparam("application"), users.c.name == bindparam("name")
)
_FIND_USER = {False: _USER, True: _USER.with_for_update()}
_OF_USER = select(credentials).where(credentials.c.user_id == bindparam("user"))
_CALIBRATED = (calibrations.c.application_id == bindparam("application")) & (
    calibrations.c.model == credentials.c.model
)
_FOR_LOGIN = (
    select(credentials, key_slots.c.wrapped, calibrations.c.card)
    .select_from(credentials.join(key_slots).outerjoin(calibrations, _CALIBRATED))
    .where(credentials.c.id == bindparam("id"), credentials.c.user_id == bindparam("user"))
)


def find_user(
    connection: Connection, application_id: str, name: str, *, lock: bool = True
) -> AnyRow | None:
    values = {"application": application_id, "name": name}
    return connection.execute(_FIND_USER[lock], values).first()


def credentials_of(connection: Connection, user: AnyRow) -> list[AnyRow]:
    return list(connection.execute(_OF_USER, {"user": user.id}))


def credential_for_login(connection: Connection, user: AnyRow, id_: bytes) -> AnyRow | None:
    """The credential with its key slot and, as `card`, any calibration of its model."""
    values = {"application": user.application_id, "user": user.id, "id": id_}
    return connection.execute(_FOR_LOGIN, values).first()


def add_credential(
    connection: Connection, slots: KeySlots, secret: bytes, copy: bytes | None, **columns: Any
) -> None:
    """A sealed copy goes under the secret's key too, so that erasing the slot erases both."""
    slot_id, key = slots.create(connection)
    sealed = seal(key, secret, _label(columns))
    connection.execute(insert(credentials), columns | {"slot_id": slot_id, "sealed_secret": sealed})
    if copy is not None:
        row = {"credential_id": columns["id"], "sealed_data": seal(key, copy, _COPY_LABEL)}
        connection.execute(insert(sealed_copies), row)


def open_secret(slots: KeySlots, credential: AnyRow) -> bytes:
    key = slots.open(credential.wrapped)
    return unseal(key, credential.sealed_secret, _label(credential._asdict()))


def open_copy(connection: Connection, slots: KeySlots, credential: AnyRow) -> bytes:
    own = select(sealed_copies).where(sealed_copies.c.credential_id == credential.id)
    sealed = connection.execute(own).one().sealed_data
    return unseal(slots.open(credential.wrapped), sealed, _COPY_LABEL)


def erase_credentials(connection: Connection, slots: KeySlots, rows: Sequence[AnyRow]) -> None:
    slots.erase(connection, [row.slot_id for row in rows])
    connection.execute(delete(credentials).where(credentials.c.id.in_([row.id for row in rows])))


def _label(columns: dict[str, Any]) -> bytes:
    """Ties the secret to its row, so that editing the database cannot change its owner or key."""
    described = (str(columns[name]).encode() for name in ("user_id", "scheme", "model"))
    return pack(columns["id"], columns["public_key"], *described)
