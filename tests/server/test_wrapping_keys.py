"""Where wrapping keys are kept, how they are retired, and what follows when they are lost."""

import json
import os
import re
import shutil
import sqlite3
import stat
import threading
import warnings
from contextlib import closing

import jwt
import keyring
import pytest
from keyring.backend import KeyringBackend
from typer.testing import CliRunner

from support.environment import run_voxveil
from support.servers import ServerProcess
from support.voices import echo_client, voice
from voxveil._util import mounts, system_keyring
from voxveil.cli.app import app
from voxveil.errors import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
    VoxveilError,
    WrappingKeyError,
)
from voxveil.server.core import Server


def keys(*arguments):
    """Run `voxveil keys` in this process, where the test's keyring is."""
    command = ["keys", *map(str, arguments), "--json"]
    return json.loads(CliRunner().invoke(app, command, catch_exceptions=False).stdout)


def follow(error):
    """Run the one command that the message names."""
    (command,) = re.findall(r"`voxveil keys ([^`]+)`", str(error))
    return keys(*command.split())


class DictionaryKeyring(KeyringBackend):
    priority = 0

    def __init__(self):
        self.entries, self.unlocked = {}, threading.Event()
        self.unlocked.set()

    def get_password(self, service, username):
        self.unlocked.wait()
        return self.entries.get((service, username))

    def set_password(self, service, username, password):
        self.unlocked.wait()
        self.entries[service, username] = password

    def delete_password(self, service, username):
        del self.entries[service, username]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The default key folder, with none named."""
    monkeypatch.delenv("VOXVEIL_KEYS")
    monkeypatch.setattr("voxveil._util.vault.default_key_folder", lambda: tmp_path / "keys")
    return tmp_path / "keys"


@pytest.fixture
def ring(folder, monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", ring := DictionaryKeyring())
    yield ring
    ring.unlocked.set()


def enrol(name="alice", **settings):
    with echo_client(**settings) as client:
        client.enroll(name, voice(1))


def outcome(name="alice", **settings):
    with echo_client(**settings) as client:
        return client.verify(name, voice(1)).outcome


@pytest.mark.parametrize("backend", ["working", "fail", "null", "silent"])
def test_keys_go_to_the_keyring_or_else_to_a_private_file(backend, ring, folder, monkeypatch):
    if backend == "silent":
        monkeypatch.setattr(system_keyring, "WAIT_SECONDS", 0.05)
        ring.unlocked.clear()
    elif backend != "working":
        keyring.set_keyring(keyring.core.load_keyring(f"keyring.backends.{backend}.Keyring"))
    enrol()
    assert outcome() == "accepted"
    modes = [stat.S_IMODE(path.stat().st_mode) for path in folder.glob("*")]
    assert modes == ([] if backend == "working" else [0o600, 0o600])


def test_a_locked_keyring_neither_hangs_nor_counts_as_lost(ring, monkeypatch):
    enrol()
    with monkeypatch.context() as patch:
        patch.setattr(system_keyring, "WAIT_SECONDS", 0.05)
        ring.unlocked.clear()
        with pytest.raises(WrappingKeyError, match="Unlock it"):
            CliRunner().invoke(app, ["serve"], catch_exceptions=False)
        with pytest.raises(WrappingKeyError, match="Unlock it"):
            keys("abandon")
    ring.unlocked.set()
    assert outcome() == "accepted"


@pytest.mark.parametrize("kept", [0, 1, None], ids=["the device's", "the database's", "neither"])
def test_the_messages_lead_out_of_a_lost_keyring(ring, database_url, monkeypatch, kept):
    monkeypatch.setenv("VOXVEIL_DATABASE", database_url)
    enrol("alice")
    enrol("bob")
    entries = list(ring.entries.items())
    ring.entries = {} if kept is None else dict([entries[kept]])

    with echo_client() as client, pytest.raises(WrappingKeyError) as refusal:
        client.enroll("alice", voice(1), replace=True)
    assert len(follow(refusal.value)["abandoned"]) == (2 if kept is None else 1)
    assert outcome("bob") == "not_enrolled"
    with echo_client() as client:
        client.enroll("alice", voice(1), replace=kept == 0)
    assert outcome("alice") == "accepted"
    assert keys("abandon") == {"abandoned": []}
    keys("rotate-wrapping")

    ring.entries |= dict(entries)  # found after all
    assert outcome("alice") == outcome("bob") == "accepted"


def test_a_credential_copied_without_its_key_is_no_dead_end(home, tmp_path):
    enrol()
    enrol(home=tmp_path / "other", keys=tmp_path / "other-keys")
    shutil.copytree(tmp_path / "other/credentials", home / "credentials", dirs_exist_ok=True)
    with pytest.raises(WrappingKeyError) as refusal:
        enrol()
    follow(refusal.value)
    enrol()
    assert outcome() == "accepted"


def test_the_messages_lead_a_server_and_its_devices_out_of_a_lost_key(serve):
    server = serve()
    client = echo_client(server.url, api_key=server.api_key)
    client.enroll("alice", voice(1))
    server.stop()
    shutil.rmtree(server.keys)

    refusal = run_voxveil("serve", "--port", server.port, env=server.env, status=2).stderr
    run_voxveil(*re.search(r"`voxveil ([^`]+)`", refusal)[1].split(), env=server.env)
    server.start()
    verdict = client.verify("alice", voice(1))
    assert verdict.outcome == "not_enrolled"
    assert "Enrol again, with --replace" in verdict.message
    client.enroll("alice", voice(1), replace=True)
    assert client.verify("alice", voice(1)).token


COMMANDS = ["rotate-signing --revoke", "rotate-wrapping", "backup copy", "retire old", "abandon"]


@pytest.mark.parametrize("command", [*COMMANDS, "list", "revoke 00", "origins shop"])
def test_without_the_servers_settings_nothing_is_made(command, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(NotFoundError, match="VOXVEIL_DATABASE"):
        keys(*command.split())
    assert not home.exists()
    assert not list(tmp_path.iterdir())


def test_an_empty_postgresql_database_is_left_empty(postgres):
    url = postgres.new_database()
    for _ in range(2):
        with pytest.raises(NotFoundError, match="no Voxveil database"):
            keys("list", "--database", url)


@pytest.mark.parametrize("command", COMMANDS[:3])
def test_a_stray_database_is_not_taken_for_the_servers(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Server.open().close()
    with pytest.raises(NotFoundError, match="server's own"):
        keys(*command.split())


def test_a_remote_devices_key_is_backed_up_without_a_database(serve, home, tmp_path):
    server = serve()
    enrol(server=server.url, api_key=server.api_key)
    assert keys("backup", tmp_path / "copy")["database"] is None
    assert not (home / "voxveil.db").exists()
    assert outcome(server=server.url, api_key=server.api_key, keys=tmp_path / "copy") == "accepted"


def test_a_new_key_and_lock_file_are_the_services_whoever_rotates(tmp_path):
    server = ServerProcess(tmp_path)
    with server.operator() as operator:
        operator.signer.current()
    (old,), database = server.keys.iterdir(), tmp_path / "data/voxveil.db"
    (lock := tmp_path / "data/voxveil.db.lock").unlink()  # as after a restore
    owner = (54321, 54322) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for path in (old, database):
        os.chown(path, *owner)
        path.chmod(0o640)
    with server.operator() as operator:
        new = server.keys / f"{operator.slots.rotate()}.key"
    for made in (new.stat(), lock.stat()):
        assert (made.st_uid, made.st_gid, stat.S_IMODE(made.st_mode)) == (*owner, 0o640)


def test_a_key_in_a_file_is_not_rotated_into_the_operators_keyring(ring, folder):
    enrol(keys=folder)
    keys("rotate-wrapping")
    assert outcome(keys=folder) == "accepted"


@pytest.mark.parametrize("place", ["ring", "folder"])
def test_retiring_moves_the_replaced_key_and_no_other(place, request, home, tmp_path):
    request.getfixturevalue(place)
    enrol()
    enrol(home=tmp_path / "neighbour")
    with closing(sqlite3.connect(home / "voxveil.db")) as live:
        live.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
    assert keys("retire", tmp_path / "old") == {"files": []}
    keys("rotate-wrapping")
    assert len(keys("retire", tmp_path / "old")["files"]) == 1
    assert keys("retire", tmp_path / "old") == {"files": []}
    assert outcome() == outcome(home=tmp_path / "neighbour") == "accepted"

    backup = {"database": f"sqlite:///{tmp_path / 'backup.db'}"}
    with closing(Server.open(**backup)) as restored, pytest.raises(WrappingKeyError):
        restored.slots.check_keys()
    with closing(Server.open(**backup, keys=tmp_path / "old")) as restored:
        restored.slots.check_keys()


def test_no_key_in_use_is_retired_and_none_onto_itself(folder, home, tmp_path):
    enrol()
    for path in list(folder.iterdir()):
        with pytest.raises(ConflictError, match="still protects"):
            keys("retire", tmp_path / "old", "--key", path.stem)
    keys("rotate-wrapping")
    (tmp_path / "link").symlink_to(folder)
    for target in (folder, tmp_path / "link", home / "old"):
        with pytest.raises(InvalidInputError, match="elsewhere"):
            keys("retire", target)
    assert len(list(folder.iterdir())) == 3


@pytest.fixture
def mount(tmp_path, monkeypatch):
    """Describes the machine: its root's file system, and what else is mounted where."""

    def describe(root, others, marked=False):
        rows = [(str(at).replace(" ", r"\040"), kind) for at, kind in {"/": root, **others}.items()]
        (table := tmp_path / "mounts").write_text("".join(f"x {a} {k} rw 0 0\n" for a, k in rows))
        monkeypatch.setattr(mounts, "MOUNT_TABLE", table)
        monkeypatch.setattr(mounts, "CONTAINER_MARKS", [table] if marked else [])

    return describe


@pytest.mark.parametrize(
    ("root", "marked", "on_home", "on_keys", "is_refused"),
    [
        ("overlay", False, "ext4", None, True),
        ("btrfs", True, "btrfs", None, True),
        ("overlay", True, "ext4", "tmpfs", True),
        ("overlay", True, "ext4", "ext4", False),
        ("overlay", True, None, None, False),
        ("overlay", True, "tmpfs", None, False),
        ("ext4", True, "nfs", None, False),
        ("btrfs", False, "ext4", None, False),
    ],
)
def test_a_key_is_not_made_where_its_data_would_outlast_it(
    mount, folder, tmp_path, root, marked, on_home, on_keys, is_refused
):
    home = tmp_path / "my volume"
    mount(root, {at: kind for at, kind in [(home, on_home), (folder, on_keys)] if kind}, marked)
    named = {}
    if is_refused:
        with pytest.raises(WrappingKeyError, match=r"container.*VOXVEIL_KEYS"):
            enrol(home=home)
        with pytest.raises(WrappingKeyError, match="container"):
            CliRunner().invoke(app, ["serve", "--home", str(home)], catch_exceptions=False)
        assert not [*home.rglob("*.secret"), *folder.glob("*")]
        named = {"keys": folder}
    enrol(home=home, **named)
    assert outcome(home=home) == "accepted"


def test_a_database_on_a_volume_counts_as_the_home_does(mount, folder, tmp_path):
    mount("overlay", {tmp_path / "volume": "ext4"})
    with pytest.raises(VoxveilError, match="container"):
        enrol(database=f"sqlite:///{tmp_path / 'volume/voxveil.db'}")


def test_tokens_are_signed_in_a_way_that_pyjwt_will_keep():
    with closing(Server.open()) as server, warnings.catch_warnings(action="error"):
        token = server.signer.current()({"iss": "test"})
        (public,) = server.signer.jwks()["keys"]
        assert jwt.decode(token, jwt.PyJWK(public), ["ES256"])["iss"] == "test"
