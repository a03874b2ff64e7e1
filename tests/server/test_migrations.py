"""Stored databases. The released one, at revision 0002, is migrated on both kinds."""

import json
import shutil
import time
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, create_engine, insert, select

import voxveil.server.galleries.tables  # noqa: F401 (adds its tables to the metadata)
from support.voices import draw, echo_client, voice
from voxveil import Client
from voxveil.api.bearers import Access, Bearer, Kind
from voxveil.api.logins import FETCH_SEALED_COPY, DeviceRequest
from voxveil.errors import InvalidTokenError, TooManyMisreadingsError, UnauthorizedError
from voxveil.server.core import Server
from voxveil.server.store import schema, tables
from voxveil.server.store.engines import open_engine, parse_url

RELEASED = Path(__file__).parents[1] / "project/samples/0.1.0.zip"


def contents(connection, layout):
    return {
        table: [
            row._asdict() for row in connection.execute(select(table).order_by(*table.primary_key))
        ]
        for table in layout.sorted_tables
        if table.name != schema.VERSION_TABLE
    }


@pytest.fixture
def released(database_url, tmp_path):
    """The sample's rows with a gallery token added, left at 0002. Yields what was stored."""
    shutil.unpack_archive(RELEASED, tmp_path)
    layout, sample = MetaData(), create_engine(f"sqlite:///{tmp_path}/home/voxveil.db")
    with sample.begin() as connection:
        layout.reflect(connection)
        keys = layout.tables["access_keys"]
        key = Bearer.parse((tmp_path / "api-key.txt").read_text())
        token = Bearer.new(Kind.GALLERY_TOKEN, key.application_id)
        like = connection.execute(select(keys).where(keys.c.digest == key.digest)).one()
        connection.execute(insert(keys), like._asdict() | {"digest": token.digest, "gallery": "g"})
        stored = contents(connection, layout)
    sample.dispose()

    engine = open_engine(parse_url(database_url))
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(schema.MIGRATIONS))
        command.upgrade(config, "0002")
        connection.execute(layout.tables["applications"].delete())
        for table, rows in stored.items():
            if rows:
                connection.execute(insert(table), rows)
        stored = contents(connection, layout)
    engine.dispose()
    places = {"home": tmp_path / "home", "keys": tmp_path / "keys", "database": database_url}
    with closing(Server.open(**places)) as server:
        yield server, layout, stored, key, token


def test_every_row_survives(released):
    server, layout, stored, *_ = released
    assert stored[layout.tables["credentials"]]
    with server.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        migrated = contents(connection, layout)
    calibrations = layout.tables["calibrations"]
    (carried,) = [row for row in migrated[calibrations] if row not in stored[calibrations]]
    assert json.loads(carried["card"])["threshold"] == 0.385  # as much stricter as 0.55 was
    migrated[calibrations].remove(carried)
    assert migrated == stored


def test_a_released_credential_draws_a_prompt_and_need_not(released, database_url, tmp_path):
    places = {"home": tmp_path / "home", "keys": tmp_path / "keys", "database": database_url}
    with Client(**places) as client:
        assert not client.application().require_prompt
        user = next(client.users())
        assert not user.devices[0].sealed_copy
        assert draw(client, user.name) == draw(client, user.name)


def test_a_stored_prompt_copy_and_spent_token_still_hold(tmp_path, skip_time):
    """The sample is at revision 0005, and one misreading short of the limit."""
    shutil.unpack_archive(Path(__file__).with_name("samples") / "database-0005.zip", tmp_path)
    facts = json.loads((tmp_path / "facts.json").read_text())
    skip_time(facts["time"] - time.time())
    with echo_client(home=tmp_path / "home", keys=tmp_path / "keys") as client:
        assert client.verify("alice", voice(1)).reason == "prompt_required"
        assert draw(client, "alice") == facts["digits"]
        with pytest.raises(TooManyMisreadingsError):
            draw(client, "alice", misread=True)
        with pytest.raises(InvalidTokenError, match="already"):
            client.redeem(facts["token"], "alice")
        request = DeviceRequest(device=client.devices("alice")[0].id)
        ticket = Bearer.parse(client.ticket("alice", "verify"))
        copy = client._link.call(FETCH_SEALED_COPY, request, ticket)
        assert (copy.passkey_id, copy.data) == (b"a passkey", b"sealed by a browser")


def test_a_token_of_unknown_issuer_goes_with_any_key_that_could_have_issued_it(released):
    server, _, _, key, token = released
    application = server.authenticate(key, Access.KEY).application_name
    server.applications.revoke(server.applications.create_key(application)[1].text)
    assert server.authenticate(token, Access.GALLERY).gallery == "g"
    server.applications.revoke(key.text)
    with pytest.raises(UnauthorizedError):
        server.authenticate(token, Access.GALLERY)
