"""The audit trail: what happened to whom and when, and never a score."""

import time
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import Connection, Select, insert, select

from voxveil.api.users import Event
from voxveil.server.callers import Caller
from voxveil.server.store.database import AnyRow
from voxveil.server.store.tables import events, users

EventName = Literal[
    "enrolled", "attempted", "accepted", "rejected", "locked", "unlocked", "exported",
    "replaced", "revoked", "expired", "deleted",
]  # fmt: skip

_INSERT = insert(events).inline()


def record(
    connection: Connection,
    caller: Caller,
    event: EventName,
    user_id: int,
    credential_id: bytes | None = None,
) -> None:
    row = {"application_id": caller.application_id, "user_id": user_id, "event": event}
    connection.execute(_INSERT, row | {"credential_id": credential_id, "time": time.time()})


def events_of(caller: Caller) -> Select[*tuple[Any, ...]]:
    own = events.c.application_id == caller.application_id
    named = events.outerjoin(users, users.c.id == events.c.user_id)
    return select(events, users.c.name).select_from(named).where(own).order_by(events.c.id)


def as_event(row: AnyRow) -> Event:
    return Event(
        id=row.id,
        time=as_datetime(row.time),
        event=row.event,
        user=row.name,
        device=row.credential_id and row.credential_id.hex(),
    )


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)
