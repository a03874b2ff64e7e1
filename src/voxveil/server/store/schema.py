"""Brings a database to the newest revision. Alembic is imported only when there is work."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from voxveil.errors import StorageError

MIGRATIONS = Path(__file__).parent / "migrations"
VERSION_TABLE = "alembic_version"


def revisions() -> list[str]:
    """Each migration's file name starts with its revision, and they apply in that order."""
    return sorted(path.name.split("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))


def exists(connection: Connection) -> bool:
    return inspect(connection).has_table(VERSION_TABLE)


def is_current(connection: Connection) -> bool:
    if not exists(connection):
        return False
    revision = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))  # noqa: S608
    known = revisions()
    if revision not in known:
        raise StorageError(
            "This database was made by a newer Voxveil or by another program. "
            "Upgrade Voxveil, or give it a database of its own."
        )
    return bool(revision == known[-1])


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    if connection.dialect.name == "sqlite":
        # Until a query makes it look, an older SQLite misses tables that another process has made.
        connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").all()
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
