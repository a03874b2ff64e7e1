"""Transactions that mean the same on SQLite and PostgreSQL."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from sqlalchemy import Connection, Executable, Table
from sqlalchemy import exc as sql_errors

from voxveil.errors import StorageError
from voxveil.server.store import schema
from voxveil.server.store.engines import (
    WAIT_SECONDS,
    address_of,
    open_engine,
    parse_url,
    sqlite_file,
)
from voxveil.server.store.prepared import AnyRow, Prepared, run
from voxveil.server.store.writers import Writers

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

__all__ = ["AnyRow", "Database"]

# Named, because under a stricter default a transaction that had waited for a lock would fail.
_BEGIN_ON_POSTGRES = "BEGIN ISOLATION LEVEL READ COMMITTED"
_MIGRATION_LOCK = int.from_bytes(b"voxveil")
_CHECK_THE_DISK = "Check that its disk has room and is writable."
_SQLITE_REMEDIES = {
    "SQLITE_BUSY": "Try again when the program that is using it has finished.",
    "SQLITE_CORRUPT": "Restore it from a backup.",
    "SQLITE_NOTADB": "Restore it from a backup, or name another file.",
}


class Database:
    """Opens a database, creating or migrating it if need be. Threads may share it.

    With no location it lives in memory.
    """

    def __init__(self, location: str | Path | None) -> None:
        url = parse_url(location)
        self.engine = open_engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self._file = sqlite_file(url)
        self.address = address_of(url)
        self._turn = Writers(self._file).turn if self.is_sqlite else nullcontext
        if self._file is not None:
            self._use_wal()
        self._migrate()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction in which every statement sees the same state."""
        with self._connect() as connection:
            begin = "BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ"
            run(connection, begin)
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends, and undone if the block raises.

        On PostgreSQL, lock the rows that a decision rests on with `with_for_update()`.
        """
        with self._turn(), self._connect() as connection, connection.begin():
            run(connection, "BEGIN IMMEDIATE" if self.is_sqlite else _BEGIN_ON_POSTGRES)
            yield connection

    def rows(
        self, query: Executable | Prepared, values: Mapping[str, Any] | None = None
    ) -> list[AnyRow]:
        """One read on its own. It is tried twice if the database has restarted since the last."""

        def fetch() -> list[AnyRow]:
            with self.engine.connect() as connection:
                if isinstance(query, Prepared):
                    return query.rows(connection, values or {})
                return list(connection.execute(query, values))

        with self._explaining():
            try:
                return fetch()
            except sql_errors.DBAPIError as error:
                if not error.connection_invalidated:
                    raise
            return fetch()

    def upsert(self, table: Table) -> "sqlite.Insert | postgresql.Insert":
        """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
        dialect = import_module(f"sqlalchemy.dialects.{self.engine.dialect.name}")
        return cast("sqlite.Insert | postgresql.Insert", dialect.insert(table))

    def scrub(self) -> None:
        """Empty SQLite's journal, which still holds the old form of what was overwritten."""
        if self._file is None:
            return
        deadline = time.monotonic() + WAIT_SECONDS
        while not self._empty_journal():
            if time.monotonic() > deadline:
                raise StorageError(
                    "The change is made, but another process keeps the old data in SQLite's "
                    "journal. Run `voxveil purge` when it has finished."
                )
            time.sleep(0.05)

    def close(self) -> None:
        self.engine.dispose()

    def _empty_journal(self) -> bool:
        """One short try, since logins wait while a checkpoint waits for readers."""
        with self._turn(), self._connect() as connection:
            run(connection, "PRAGMA busy_timeout=20")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                run(connection, f"PRAGMA busy_timeout={WAIT_SECONDS * 1000}")

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        with self._explaining(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sql_errors.IntegrityError:
            raise
        except sql_errors.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            place, remedy = "server", "Check that it is running, and that its URL is right."
            if self._file:
                code = getattr(error.orig, "sqlite_errorname", "")
                place, remedy = str(self._file), _SQLITE_REMEDIES.get(code, _CHECK_THE_DISK)
            raise StorageError(f"The database {place} failed: {cause}. {remedy}") from error
        except sql_errors.TimeoutError as error:
            raise StorageError("The database is too busy. Try again shortly.") from error

    def _use_wal(self) -> None:
        """A new file and a restored backup both start with the other kind of journal."""
        with self._connect() as connection:
            if connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
                # The change does not wait for other processes, as a transaction would.
                with self._turn():
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL")

    def _migrate(self) -> None:
        with self._connect() as connection:
            if schema.is_current(connection):
                return
        with self.write() as connection:
            if not self.is_sqlite:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            schema.upgrade(connection)
