"""Looking after an application's users: list, export, unlock, delete and purge."""

import time
from collections import defaultdict

from sqlalchemy import Connection, delete, select

from voxveil.api import users as api
from voxveil.api.logins import Consent
from voxveil.api.operation import Empty
from voxveil.errors import NotFoundError
from voxveil.server import trail
from voxveil.server.callers import Caller, handles
from voxveil.server.credential_service import CredentialService
from voxveil.server.lockout import Failures, store_failures
from voxveil.server.prompts import forgive_prompts
from voxveil.server.store.credentials import credentials_of, erase_credentials, find_user
from voxveil.server.store.database import AnyRow
from voxveil.server.store.tables import credentials, events, tickets, users
from voxveil.server.tickets import spend, unspent_ticket

_PURGE_BATCH = 200


class Users(CredentialService):
    @handles(api.LIST_USERS)
    def list_users(self, caller: Caller, request: api.UsersRequest) -> api.Users:
        own = users.c.application_id == caller.application_id
        later = select(users).where(own, users.c.name > (request.after or ""))
        held = defaultdict(list)
        with self._database.read() as connection:
            page = connection.execute(later.order_by(users.c.name).limit(api.PAGE_SIZE)).all()
            of_page = credentials.c.user_id.in_([user.id for user in page])
            for row in connection.execute(select(credentials).where(of_page)):
                held[row.user_id].append(row)
        return api.Users(users=[self._describe(user, held[user.id]) for user in page])

    @handles(api.LIST_DEVICES)
    def list_devices(self, caller: Caller, request: api.UserRequest) -> api.Devices:
        with self._database.read() as connection:
            user = find_user(connection, caller.application_id, request.user, lock=False)
            held = credentials_of(connection, user) if user else []
        return api.Devices(devices=self._devices(held))

    @handles(api.EXPORT_USER)
    def export(self, caller: Caller, request: api.UserRequest) -> api.UserExport:
        with self._database.write() as connection:
            user = _existing(connection, caller, request.user)
            trail.record(connection, caller, "exported", user.id)
            history = connection.execute(trail.events_of(caller).where(events.c.user_id == user.id))
            past = [trail.as_event(row) for row in history]
            described = self._describe(user, credentials_of(connection, user))
        return api.UserExport(**dict(described), events=past)

    @handles(api.LIST_EVENTS)
    def list_events(self, caller: Caller, request: api.EventsRequest) -> api.Events:
        page = trail.events_of(caller).where(events.c.id > request.after).limit(api.PAGE_SIZE)
        return api.Events(events=[trail.as_event(row) for row in self._database.rows(page)])

    @handles(api.UNLOCK_USER)
    def unlock(self, caller: Caller, request: api.UserRequest) -> Empty:
        with self._database.write() as connection:
            user = _existing(connection, caller, request.user)
            store_failures(connection, user, Failures())
            forgive_prompts(connection, user)
            trail.record(connection, caller, "unlocked", user.id)
        return Empty()

    @handles(api.DELETE_USER)
    def delete_user(self, caller: Caller, request: api.DeleteRequest) -> api.Deleted:
        ticket = caller.ticket and unspent_ticket(caller, "delete", request.user)
        with self._database.write() as connection:
            user = _existing(connection, caller, request.user)
            if ticket:
                spend(connection, ticket)
            held = credentials_of(connection, user)
            chosen = [row for row in held if request.device in (None, row.id.hex())]
            if not chosen:
                raise NotFoundError(f"{request.user} has no device {request.device}.")
            self._remove(connection, caller, user, chosen, "revoked", is_last=chosen == held)
        self._database.scrub()
        return api.Deleted(devices=len(chosen), ids=[row.id.hex() for row in chosen])

    @handles(api.PURGE)
    def purge(self, caller: Caller, request: Empty) -> api.Removed:
        cutoff, removed, after = time.time() - self._policy.idle_seconds, 0, 0
        own = users.c.application_id == caller.application_id
        has_idle = select(credentials).where(
            credentials.c.user_id == users.c.id, credentials.c.last_used < cutoff
        )
        batch = select(users).where(own, has_idle.exists()).order_by(users.c.id).limit(_PURGE_BATCH)
        # Found without a lock and removed in short transactions, so that logins go on meanwhile.
        while found := self._database.rows(batch.where(users.c.id > after)):
            after = found[-1].id
            with self._database.write() as connection:
                removed += sum(self._expire(connection, caller, row.name, cutoff) for row in found)
        with self._database.write() as connection:
            old = events.c.application_id == caller.application_id, events.c.time < cutoff
            connection.execute(delete(events).where(*old))
        self._database.scrub()
        return api.Removed(devices=removed)

    def _expire(self, connection: Connection, caller: Caller, name: str, cutoff: float) -> int:
        user = find_user(connection, caller.application_id, name)
        held = credentials_of(connection, user) if user else []
        idle = [row for row in held if row.last_used < cutoff]
        if user and idle:
            self._remove(connection, caller, user, idle, "expired", is_last=idle == held)
        return len(idle)

    def _remove(
        self,
        connection: Connection,
        caller: Caller,
        user: AnyRow,
        chosen: list[AnyRow],
        why: trail.EventName,
        *,
        is_last: bool,
    ) -> None:
        """A user goes with the last device. The trail then keeps the events without the name."""
        erase_credentials(connection, self._slots, chosen)
        for row in chosen:
            trail.record(connection, caller, why, user.id, row.id)
        if is_last:
            trail.record(connection, caller, "deleted", user.id)
            connection.execute(delete(users).where(users.c.id == user.id))
            own = tickets.c.application_id == caller.application_id
            connection.execute(delete(tickets).where(own, tickets.c.user_name == user.name))

    def _devices(self, held: list[AnyRow]) -> list[api.Device]:
        return [
            api.Device(
                id=row.id.hex(),
                label=row.label,
                scheme=row.scheme,
                model=row.model,
                reenroll=self._catalogue.is_outdated(row.model),
                enrolled=trail.as_datetime(row.enrolled),
                last_used=trail.as_datetime(row.last_used),
                expires=trail.as_datetime(row.last_used + self._policy.idle_seconds),
                consent=Consent(purpose=row.consent_purpose, notice=row.consent_notice),
                sealed_copy=row.passkey_id is not None,
            )
            for row in sorted(held, key=lambda row: row.enrolled)
        ]

    def _describe(self, user: AnyRow, held: list[AnyRow]) -> api.User:
        now = time.time()
        failures = Failures.of(user).as_of(now)
        return api.User(
            name=user.name,
            devices=self._devices(held),
            failures=failures.in_a_row,
            recent_failures=len(failures.recent(now, self._policy)),
            retry_after=failures.retry_after(now, self._policy),
        )


def _existing(connection: Connection, caller: Caller, name: str) -> AnyRow:
    user = find_user(connection, caller.application_id, name)
    if user is None:
        raise NotFoundError(f"{name} is not enrolled.")
    return user
