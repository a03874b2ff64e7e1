"""What is on disk, and what is gone from it."""

import json
import shutil
import sqlite3
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import select, update

from support.environment import run_voxveil
from support.servers import wait_until
from support.voices import EchoModel, echo_client, voice, wallet_of
from voxveil.cards import CAMPPLUS
from voxveil.errors import StorageError, WrappingKeyError
from voxveil.schemes.login.quantise import quantise_template
from voxveil.schemes.login.scheme import parameters_for
from voxveil.server.store import tables
from voxveil.server.store.credentials import open_secret


def rows_of(client):
    query = select(tables.credentials, tables.key_slots.c.wrapped).join(tables.key_slots)
    return client._link.server.database.rows(query.order_by(tables.key_slots.c.id))


def everything_in(folder):
    # Read by another process, because closing a file here would drop SQLite's locks on it.
    files = [path for path in folder.rglob("*") if path.is_file()]
    return subprocess.run(["cat", *files], capture_output=True, check=True).stdout


def test_no_seed_key_or_voiceprint_is_on_disk_in_the_clear(home):
    client = echo_client()
    client.enroll("alice", voice(1))
    assert client.verify("alice", voice(1))
    (row,) = rows_of(client)
    seed = open_secret(client._link.server.slots, row)
    held = wallet_of(client, "alice").read()[0]
    embedding = EchoModel().probe(voice(1))
    x = quantise_template(embedding, parameters_for(CAMPPLUS))

    stored = everything_in(home)
    assert row.wrapped in stored
    for secret in (seed, seed.hex().encode(), held.signing_seed, embedding.tobytes()[:16]):
        assert secret not in stored
    assert seed not in held.share
    assert json.dumps(x[:8])[:-1] not in held.model_dump_json()
    assert sum(map(len, (row.wrapped, row.sealed_secret, row.public_key, row.id))) < 300
    for path in (home, *home.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_delete_and_replace_leave_no_copy_in_pages_or_journal(home):
    client = echo_client()
    for number in range(130):  # enough to split the table's pages
        client.enroll(f"user-{number}", voice(number))
    rows = rows_of(client)
    for number in range(0, 130, 2):
        client.delete(f"user-{number}")
    client.enroll("user-1", voice(1), replace=True)
    stored = everything_in(home)
    assert [row.wrapped[9:] in stored for row in rows] == [n % 2 == 1 and n > 1 for n in range(130)]
    assert client.verify("user-129", voice(129))


def test_delete_waits_for_a_reader_while_logins_go_on(home, monkeypatch):
    monkeypatch.setattr("voxveil.server.store.database.SCRUB_SECONDS", 120)
    client = echo_client()
    for name in ("alice", "bob"):
        client.enroll(name, voice(1))
    deleted = rows_of(client)[1].wrapped
    with closing(sqlite3.connect(home / "voxveil.db")) as reader, ThreadPoolExecutor() as threads:
        reader.execute("BEGIN").execute("SELECT * FROM users").fetchall()
        deleting = threads.submit(client.delete, "bob")
        wait_until(lambda: len(rows_of(client)) == 1, "the deletion")
        assert client.verify("alice", voice(1))
        assert not deleting.done()
        reader.rollback()
        assert deleting.result() == 1
    assert deleted not in everything_in(home)


def test_what_committed_behind_a_long_reader_is_done_and_scrubbed_later(home, monkeypatch, caplog):
    monkeypatch.setattr("voxveil.server.store.database.SCRUB_SECONDS", 0.05)
    client = echo_client()
    for name in ("alice", "bob"):
        client.enroll(name, voice(1))
    old = [row.wrapped for row in rows_of(client)]
    with closing(sqlite3.connect(home / "voxveil.db")) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM users").fetchall()
        assert client.delete("bob") == 1
        assert wallet_of(client, "bob").read() == []
        client.enroll("alice", voice(2), replace=True)
        assert client.verify("alice", voice(2))
        client._link.server.slots.rotate()
        assert "voxveil purge" in caplog.text
        assert old[1] in everything_in(home)
    wait_until(lambda: not any(slot in everything_in(home) for slot in old), "the scrub")


def test_a_copy_of_the_home_opens_nothing(home, tmp_path):
    with echo_client() as client:
        client.enroll("alice", voice(1))
    shutil.copytree(home, tmp_path / "copy")
    with echo_client(home=tmp_path / "copy", keys=tmp_path / "no-keys") as thief:
        with pytest.raises(WrappingKeyError, match="VOXVEIL_KEYS"):
            thief.verify("alice", voice(1))
        with pytest.raises(WrappingKeyError):
            open_secret(thief._link.server.slots, rows_of(thief)[0])
        with pytest.raises(WrappingKeyError):
            thief.enroll("alice", voice(2), replace=True)
    with echo_client(home=tmp_path / "copy") as owner:
        assert owner.verify("alice", voice(1))


def test_keys_are_never_made_inside_the_home(home):
    with pytest.raises(WrappingKeyError, match="inside"):
        echo_client(keys=home / "keys").enroll("alice", voice(1))


def test_editing_the_database_cannot_give_a_seed_to_another_key(client):
    client.enroll("bob", voice(2))
    alice, bob = rows_of(client)
    theirs = {"slot_id": bob.slot_id, "sealed_secret": bob.sealed_secret}
    with client._link.server.database.write() as connection:
        connection.execute(
            update(tables.credentials).where(tables.credentials.c.id == alice.id), theirs
        )
    with pytest.raises(StorageError, match="damaged"):
        client.verify("alice", voice(1))


def test_rotation_survives_being_cut_short(client, monkeypatch):
    monkeypatch.setattr("voxveil.server.store.key_slots._BATCH", 1)
    for name in ("bob", "carol"):
        client.enroll(name, voice(2))
    client.delete("carol")
    slots = client._link.server.slots
    (old,) = slots.key_ids()

    def interrupt(*progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        slots.rotate(interrupt)
    assert len(slots.key_ids()) == 2
    assert client.verify("alice", voice(1))
    assert client.verify("bob", voice(2))
    assert {slots.rotate()} == slots.key_ids() != {old}
    assert client.verify("bob", voice(2))


@pytest.mark.parametrize("damage", ["missing", "wrong"])
def test_a_bad_key_stops_the_server_and_destroys_nothing(serve, damage):
    server = serve()
    echo_client(server.url, api_key=server.api_key).enroll("alice", voice(1))
    server.stop()
    (key_file,) = server.keys.iterdir()
    key = key_file.read_text()
    key_file.unlink() if damage == "missing" else key_file.write_text("ab" * 32)
    for command in (["serve", "--port", server.port], ["keys", "rotate-wrapping"]):
        assert key_file.stem in run_voxveil(*command, env=server.env, status=2).stderr
    assert len(list(server.keys.iterdir())) == (damage == "wrong")
    key_file.write_text(key)
    assert echo_client(server.start().url, api_key=server.api_key).verify("alice", voice(1))


def test_backup_rotation_and_restore_as_documented(serve, database_url, postgres, tmp_path):
    server = serve(database=database_url)
    client = echo_client(server.url, api_key=server.api_key)
    client.enroll("alice", voice(1))
    run_voxveil("keys", "rotate-wrapping", env=server.env)
    assert client.verify("alice", voice(1))

    run_voxveil("keys", "backup", tmp_path / "key-backup", env=server.env)
    if database_url.startswith("sqlite"):
        restored = f"sqlite:///{tmp_path / 'backup.db'}"
        with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as live:
            live.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
    else:
        restored, programs, dump = postgres.new_database(), postgres.programs(), tmp_path / "dump"
        subprocess.run([programs / "pg_dump", "-Fc", "-f", dump, database_url], check=True)
        subprocess.run([programs / "pg_restore", "-d", restored, dump], check=True)
    server.stop()
    shutil.rmtree(server.keys)

    server.env |= {"VOXVEIL_DATABASE": restored, "VOXVEIL_KEYS": str(tmp_path / "key-backup")}
    server.start()
    assert client.verify("alice", voice(1))
