"""Applications, their web origins, and the keys and gallery tokens that speak for them."""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from urllib.parse import urlsplit

from sqlalchemy import Connection, bindparam, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from voxveil._util.hosts import ascii_host, is_loopback
from voxveil._util.names import clean_name
from voxveil.api import applications as api
from voxveil.api.bearers import Bearer, Kind
from voxveil.errors import InvalidInputError, NotFoundError, UnauthorizedError
from voxveil.server.callers import Caller, handles
from voxveil.server.store.database import AnyRow, Database
from voxveil.server.store.tables import access_keys, applications, tickets

_ID_BYTES = 6
_KEYS = select(access_keys, applications.c.name).join(applications)
_KEY = _KEYS.where(access_keys.c.digest == bindparam("digest"))
_UNKNOWN = "The API key or token is unknown, or has been revoked."


@dataclass(frozen=True)
class KeyRecord:
    id: str
    application: str
    application_id: str
    gallery: str | None
    created: float


def key_id(digest: bytes) -> str:
    """A key's public handle, for listing and revoking it."""
    return digest[:_ID_BYTES].hex()


@contextmanager
def unless_revoked() -> Iterator[None]:
    """Around issuing a ticket or token, as its key may be revoked since it was checked."""
    try:
        yield
    except IntegrityError:
        raise UnauthorizedError(_UNKNOWN) from None


class Applications:
    def __init__(self, database: Database) -> None:
        self._database = database

    def authenticate(self, bearer: Bearer) -> Caller:
        for row in self._database.rows(_KEY, {"digest": bearer.digest}):
            return Caller(
                bearer.kind, row.application_id, row.name, row.gallery, key_digest=row.digest
            )
        raise UnauthorizedError(_UNKNOWN)

    def create_key(
        self,
        application: str | None = None,
        origins: Sequence[str] = (),
        *,
        require_prompt: bool = False,
    ) -> tuple[str, Bearer]:
        """A key for the named application, or for a new one. Returns the name too."""
        with self._database.write() as connection:
            if not self._database.is_sqlite:  # two new applications must not take one name
                connection.exec_driver_sql(f"LOCK {applications.name} IN SHARE ROW EXCLUSIVE MODE")
            name = clean_name(application or _unused_name(connection))
            new = {"id": secrets.token_hex(8), "name": name, "origins": []}
            connection.execute(self._database.upsert(applications).on_conflict_do_nothing(), new)
            row = _change_origins(connection, name, origins, remove=False)
            if require_prompt:
                _require_prompt(connection, row.id, required=True)
            return name, _add_key(connection, Bearer.new(Kind.KEY, row.id))

    @handles(api.CONFIGURE)
    def configure(self, caller: Caller, request: api.ConfigureRequest) -> api.Application:
        if request.require_prompt is not None:
            with self._database.write() as connection:
                _require_prompt(connection, caller.application_id, required=request.require_prompt)
        own = select(applications).where(applications.c.id == caller.application_id)
        (row,) = self._database.rows(own)
        return api.Application(name=row.name, require_prompt=row.require_prompt)

    def issue_gallery_token(self, caller: Caller, gallery: str) -> Bearer:
        token = Bearer.new(Kind.GALLERY_TOKEN, caller.application_id)
        issuer = caller.key_digest or token.digest  # in embedded use it depends on no key
        with unless_revoked(), self._database.write() as connection:
            return _add_key(connection, token, gallery=gallery, issued_by=issuer)

    def keys(self) -> list[KeyRecord]:
        return [
            KeyRecord(key_id(row.digest), row.name, row.application_id, row.gallery, row.created)
            for row in self._database.rows(_KEYS.order_by(access_keys.c.created))
        ]

    def revoke(self, key_or_id: str, *, caller: Caller | None = None) -> str:
        """Revoke a key and all it issued, or a token. An application can revoke only its tokens."""
        id_ = key_id(Bearer.parse(key_or_id).digest) if "_" in key_or_id else key_or_id
        query = select(access_keys)
        if caller is not None:
            own = access_keys.c.application_id == caller.application_id
            query = query.where(own, access_keys.c.gallery.is_not(None))
        with self._database.write() as connection:
            found = [row for row in connection.execute(query) if key_id(row.digest) == id_]
            if not found:
                raise NotFoundError("No key or token has that id.")
            for row in found:
                connection.execute(delete(access_keys).where(access_keys.c.digest == row.digest))
                if row.gallery is None:
                    _revoke_unattributed(connection, row)
        return id_

    def change_origins(
        self, application: str, origins: Sequence[str], *, remove: bool = False
    ) -> list[str]:
        """Add or remove web pages that may use the application's tickets, and return them all."""
        with self._database.write() as connection:
            row = _change_origins(connection, clean_name(application), origins, remove=remove)
        return list(row.origins)

    def origins(self) -> dict[str, list[str]]:
        """Each application's origins, by its id."""
        return {row.id: row.origins for row in self._database.rows(select(applications))}


def _add_key(connection: Connection, bearer: Bearer, **columns: str | bytes) -> Bearer:
    row = {"digest": bearer.digest, "application_id": bearer.application_id, "created": time.time()}
    connection.execute(insert(access_keys), row | columns)
    return bearer


def _require_prompt(connection: Connection, application_id: str, *, required: bool) -> None:
    own = update(applications).where(applications.c.id == application_id)
    connection.execute(own.values(require_prompt=required))


def _revoke_unattributed(connection: Connection, key: AnyRow) -> None:
    """What was stored without its issuer goes with any key that could have issued it."""
    later_tokens = access_keys.c.gallery.is_not(None), access_keys.c.created >= key.created
    for table, which in ((access_keys, later_tokens), (tickets, ())):
        own = table.c.application_id == key.application_id
        connection.execute(delete(table).where(own, table.c.issued_by.is_(None), *which))


def _change_origins(
    connection: Connection, application: str, origins: Sequence[str], *, remove: bool
) -> AnyRow:
    named, given = applications.c.name == application, set(map(_clean_origin, origins))
    row = connection.execute(select(applications).where(named).with_for_update()).first()
    if row is None:
        raise NotFoundError(f"There is no application {application!r}.")
    changed = sorted(set(row.origins) - given if remove else set(row.origins) | given)
    connection.execute(update(applications).where(named).values(origins=changed))
    return connection.execute(select(applications).where(named)).one()


def _unused_name(connection: Connection) -> str:
    taken = set(connection.scalars(select(applications.c.name)))
    names = ("app" if number == 1 else f"app-{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def _clean_origin(origin: str) -> str:
    """The origin as a browser writes it."""
    refusal = InvalidInputError(
        f"{origin!r} is not an origin like https://app.example.com. "
        "Plain http is allowed only on loopback, and there are no wildcards."
    )
    try:
        url = urlsplit(origin.strip().lower())
        port, host = url.port, ascii_host(url.hostname or "")
    except (ValueError, InvalidInputError):
        raise refusal from None
    secure = url.scheme == "https" or (url.scheme == "http" and is_loopback(host))
    if not secure or url.path.strip("/"):
        raise refusal
    host = f"[{host}]" if ":" in host else host
    is_usual = port in (None, 443 if url.scheme == "https" else 80)
    return f"{url.scheme}://{host}" + ("" if is_usual else f":{port}")
