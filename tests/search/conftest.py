import sqlite3
from contextlib import closing

import pytest

from support.galleries import numbered, random_vectors
from voxveil import Client
from voxveil.device.gallery import key_export


@pytest.fixture
def cheap_passphrases(monkeypatch):
    monkeypatch.setattr(key_export, "_MEMORY_BYTES", 1 << 16)


@pytest.fixture
def database(tmp_path):
    return f"sqlite:///{tmp_path / 'shared.db'}"


@pytest.fixture
def sql(database):
    with closing(sqlite3.connect(database.removeprefix("sqlite:///"))) as connection:
        yield connection


@pytest.fixture
def back_up(sql):
    """Copies the database, and returns the function that puts the copy back."""
    with closing(sqlite3.connect(":memory:")) as copy:

        def take():
            sql.backup(copy)
            return lambda: copy.backup(sql)

        yield take


@pytest.fixture
def device(tmp_path, database):
    """Opens a client on the named device. All of them share one database."""
    clients = []

    def open_client(name="first", **options):
        clients.append(Client(home=tmp_path / name, **{"database": database, **options}))
        return clients[-1]

    yield open_client
    for client in clients:
        client.close()


@pytest.fixture
def vectors():
    return random_vectors(200)


@pytest.fixture
def gallery(device, vectors):
    """Twenty voices in two blocks, on the device `first`."""
    made = device().gallery()
    made.add_embeddings(numbered(20), vectors[:20])
    return made


@pytest.fixture
def join(gallery, cheap_passphrases):
    """Gives another client the key of `gallery`."""

    def joined(client):
        other = client.gallery()
        other.import_key(gallery.export_key("a long passphrase"), "a long passphrase")
        return other

    return joined
