"""Connections to SQLite and PostgreSQL, set up for durability and privacy."""

from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, StaticPool, create_engine, event, make_url
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError

from voxveil._util.extras import needs_extra
from voxveil._util.files import make_private_folder, storage_errors
from voxveil._util.hosts import is_loopback
from voxveil.errors import InvalidInputError

POOL_SIZE = 16
WAIT_SECONDS = 30

# Transactions are begun by hand, because SQLite's writers need BEGIN IMMEDIATE.
_COMMON: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True}
_POOL: dict[str, Any] = {"pool_size": POOL_SIZE, "pool_use_lifo": True}


def parse_url(location: str | Path | None) -> URL:
    if not isinstance(location, str):
        return URL.create("sqlite", database=str(location) if location else None)
    try:
        url = make_url(location)
    except (ArgumentError, ValueError):
        url = None
    if url is None or not _is_lasting(url):
        raise InvalidInputError(
            "The database must be a URL like sqlite:////path/voxveil.db "
            "or postgresql://user:password@host/name."
        )
    return url


def _is_lasting(url: URL) -> bool:
    """An SQLite URL without a file would lose every enrolment at exit."""
    if url.get_backend_name() == "sqlite":
        return sqlite_file(url) is not None and not (url.host or url.username or url.port)
    return url.get_backend_name() in ("postgres", "postgresql")


def open_engine(url: URL) -> Engine:
    return _sqlite(url) if url.get_backend_name() == "sqlite" else _postgres(url)


def sqlite_file(url: URL) -> Path | None:
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        return None
    return Path(str(url.database))


def address_of(url: URL) -> str:
    """Where a database is, the same for each way of writing it and with no user or password."""
    if url.get_backend_name() == "sqlite":
        file = sqlite_file(url)
        return str(file.resolve()) if file else ":memory:"
    host, port = url.query.get("host", url.host), url.query.get("port", url.port)
    return f"postgresql://{host or ''}:{port or 5432}/{url.database or url.username or ''}"


def is_remote(url: URL) -> bool:
    host = str(url.query.get("host", url.host) or "/")
    return not (host.startswith("/") or is_loopback(host))


def _sqlite(url: URL) -> Engine:
    path = sqlite_file(url)
    if path is not None:
        make_private_folder(path.parent)
        with storage_errors("create", path):
            if not path.exists():
                path.touch(mode=0o600)  # SQLite gives its journals the same mode
    engine = create_engine(
        url.set(drivername="sqlite"),
        paramstyle="named",
        connect_args={"timeout": WAIT_SECONDS, "check_same_thread": False},
        **_COMMON,
        **(_POOL if path else {"poolclass": StaticPool}),
    )
    event.listen(engine, "connect", _set_pragmas)
    event.listen(engine, "handle_error", _keep_interrupted_connection)
    return engine


def _set_pragmas(connection: Any, _record: object) -> None:
    for pragma in "secure_delete=ON", "synchronous=FULL", "foreign_keys=ON", "temp_store=MEMORY":
        connection.execute(f"PRAGMA {pragma}")


def _keep_interrupted_connection(context: ExceptionContext) -> None:
    """Dropped after Ctrl-C and not rolled back, it would hold the write lock until collected."""
    if isinstance(context.original_exception, KeyboardInterrupt):
        context.is_disconnect = False


def _postgres(url: URL) -> Engine:
    patience = {"connect_timeout": "5", "tcp_user_timeout": str(WAIT_SECONDS * 1000)}
    url = url.set(drivername="postgresql+psycopg", query={**patience, **url.query})
    with needs_extra("postgres"):
        # A pooler may give each transaction another session, so nothing is kept in one.
        return create_engine(url, connect_args={"prepare_threshold": None}, **_COMMON, **_POOL)
