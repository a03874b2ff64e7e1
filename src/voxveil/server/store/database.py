"""Transactions that mean the same on SQLite and PostgreSQL."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from sqlalchemy import Connection, Executable, Table
from sqlalchemy import exc as sql_errors

from voxveil._util.files import storage_errors
from voxveil._util.mounts import is_temporary
from voxveil.errors import NotFoundError, StorageError
from voxveil.server.store import engines, schema
from voxveil.server.store.writers import Writers

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

AnyRow: TypeAlias = Any  # its columns are its attributes

SCRUB_SECONDS = 2
_SHORT_WAIT_SECONDS = 0.05
_MIGRATION_LOCK = int.from_bytes(b"voxveil")
_CHECK_THE_DISK = "Check that its disk has room and is writable."
_SQLITE_REMEDIES = {
    "SQLITE_CORRUPT": "Restore it from a backup.",
    "SQLITE_NOTADB": "Restore it from a backup, or name another file.",
}
_POSTGRES_LOCK_TIMEOUT = "55P03"

_log = logging.getLogger("voxveil.server")


class Database:
    """Opens a database and migrates it if need be. Threads may share it.

    With no location it lives in memory. Without `create`, a missing one is a NotFoundError.
    """

    def __init__(self, location: str | Path | None, *, create: bool = True) -> None:
        url = engines.parse_url(location)
        self.file = engines.sqlite_file(url)
        self.address = engines.address_of(url)
        if self.file and not create:
            with storage_errors("read", self.file):
                if not self.file.exists():
                    raise self._not_found()
        self.engine = engines.open_engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self._turn = Writers(self.file).turn if self.is_sqlite else nullcontext
        self._gave_up = float("-inf")
        self._stop_scrubbing = threading.Event()
        if not create:
            self._require_tables()
        if self.file:
            self._use_wal()
        self._migrate()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction in which every statement sees the same state."""
        with self._explaining(), self._reading() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends, and undone if the block raises.

        On PostgreSQL, lock the rows that a decision rests on with `with_for_update()`.
        """
        deadline = self._deadline()
        with (
            self._explaining(),
            self._turn(deadline),
            self.engine.connect() as connection,
            connection.begin(),
        ):
            if self.is_sqlite:
                _run_on_sqlite(connection, "BEGIN IMMEDIATE", deadline)
            else:
                # Named, because under a stricter default a wait for a lock would end in failure.
                _begin_on_postgres(connection, "READ COMMITTED", deadline)
            yield connection
        self._gave_up = float("-inf")

    def rows(self, query: Executable, values: Mapping[str, Any] | None = None) -> list[AnyRow]:
        """One read on its own. It is tried twice if the database has restarted since the last."""

        def fetch() -> list[AnyRow]:
            # Only PostgreSQL needs a transaction, to limit the wait.
            with self.engine.connect() if self.is_sqlite else self._reading() as connection:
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
        """Empty SQLite's journal, which still holds the old form of what was overwritten.

        It follows a commit, so it never fails: what it cannot do now it goes on trying to do.
        """
        if self.file is None:
            return
        deadline = time.monotonic() + SCRUB_SECONDS
        while not self._empty_journal(deadline):
            if time.monotonic() > deadline:
                _log.warning(
                    "The change is made. SQLite's journal cannot be emptied yet, as when another "
                    "program is reading, and still holds the old data. A running server empties "
                    "it when it can; otherwise run `voxveil purge` later."
                )
                self._stop_scrubbing.set()
                stop = self._stop_scrubbing = threading.Event()
                threading.Thread(target=self._scrub_later, args=[stop], daemon=True).start()
                return
            time.sleep(0.05)

    def is_lasting(self) -> bool:
        """Whether it is known to outlast the container, if any, in which this runs."""
        return not is_temporary(self.file) if self.file else engines.is_remote(self.engine.url)

    def close(self) -> None:
        self._stop_scrubbing.set()
        self.engine.dispose()

    def _deadline(self) -> float:
        """One for the whole wait. Callers that had queued behind one that gave up have waited."""
        now = time.monotonic()
        return now + (_SHORT_WAIT_SECONDS if now - self._gave_up < 1 else engines.WAIT_SECONDS)

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        deadline = self._deadline()
        with self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                _begin_on_postgres(connection, "REPEATABLE READ", deadline)
            yield connection

    def _scrub_later(self, stop: threading.Event) -> None:
        while not (stop.wait(1) or self._empty_journal(time.monotonic() + SCRUB_SECONDS)):
            pass

    def _empty_journal(self, deadline: float) -> bool:
        """One short try, since logins wait while a checkpoint waits for readers."""
        try:
            with self._turn(deadline), self.engine.connect() as connection:
                checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)"
                return not _run_on_sqlite(connection, checkpoint, time.monotonic() + 0.02)
        except (TimeoutError, StorageError, sql_errors.SQLAlchemyError):
            return False

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sql_errors.IntegrityError:
            raise
        except sql_errors.DBAPIError as error:
            code = getattr(error.orig, "sqlite_errorname" if self.is_sqlite else "sqlstate", "")
            if code in ("SQLITE_BUSY", _POSTGRES_LOCK_TIMEOUT):
                raise self._give_up() from error
            cause = str(error.orig).partition("\n")[0]
            place, remedy = "server", "Check that it is running, and that its URL is right."
            if self.file:
                place, remedy = str(self.file), _SQLITE_REMEDIES.get(code, _CHECK_THE_DISK)
            raise StorageError(f"The database {place} failed: {cause}. {remedy}") from error
        except (TimeoutError, sql_errors.TimeoutError) as error:
            raise self._give_up() from error

    def _give_up(self) -> StorageError:
        self._gave_up = time.monotonic()
        return StorageError(
            f"The database {self.address} is locked. Try again when the program that is using "
            "it has finished."
        )

    def _not_found(self) -> NotFoundError:
        return NotFoundError(
            f"There is no Voxveil database at {self.address}. Run this with the server's own "
            "VOXVEIL_HOME, VOXVEIL_DATABASE and VOXVEIL_KEYS."
        )

    def _require_tables(self) -> None:
        with self.read() as connection:
            if schema.exists(connection):
                return
        self.close()
        raise self._not_found()

    def _use_wal(self) -> None:
        """A new file and a restored backup both start with the other kind of journal."""
        with self._explaining(), self.engine.connect() as connection:
            if connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
                # The change does not wait for other processes, as a transaction would.
                with self._turn(self._deadline()):
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL")

    def _migrate(self) -> None:
        with self.read() as connection:
            if schema.is_current(connection):
                return
        with self.write() as connection:
            if not self.is_sqlite:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            schema.upgrade(connection)


def _begin_on_postgres(connection: Connection, isolation: str, deadline: float) -> None:
    """The limit is the transaction's own, because a pooler shares out sessions."""
    limit = f"SET LOCAL lock_timeout = {_milliseconds_until(deadline)}"
    connection.exec_driver_sql(f"BEGIN ISOLATION LEVEL {isolation}; {limit}")


def _run_on_sqlite(connection: Connection, sql: str, deadline: float) -> Any:
    """Run a statement that waits for a lock. Returns its first value, if it has one."""
    connection.exec_driver_sql(f"PRAGMA busy_timeout={_milliseconds_until(deadline)}").close()
    try:
        result = connection.exec_driver_sql(sql)
        return result.scalar() if result.returns_rows else None
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={engines.WAIT_SECONDS * 1000:.0f}").close()


def _milliseconds_until(deadline: float) -> int:
    return max(1, round((deadline - time.monotonic()) * 1000))  # to PostgreSQL, 0 is for ever
