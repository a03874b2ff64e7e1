"""A device that dies, loses a reply, runs out of disk or is used from many threads."""

import errno
import itertools
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.interrupts import interrupt_at
from support.voices import echo_client, voice, wallet_of
from voxveil.api.logins import ENROLL, FINISH_LOGIN, START_LOGIN
from voxveil.errors import (
    ConflictError,
    DamagedFileError,
    InvalidInputError,
    StorageError,
    UnavailableError,
)


def losing(client, monkeypatch, lost_operation, *, delivered):
    """Makes the client lose one operation's request, or else its reply."""
    call = client._link.call

    def lossy(operation, *arguments):
        if operation is not lost_operation:
            return call(operation, *arguments)
        if delivered:
            call(operation, *arguments)
        raise UnavailableError("lost")

    monkeypatch.setattr(client._link, "call", lossy)
    return pytest.raises(UnavailableError)


@pytest.mark.parametrize("delivered", [False, True])
def test_a_cut_off_enrolment_can_be_repeated(monkeypatch, delivered):
    client = echo_client()
    with losing(client, monkeypatch, ENROLL, delivered=delivered):
        client.enroll("alice", voice(1))
    client = echo_client()
    client.enroll("alice", voice(1))
    assert client.verify("alice", voice(1))
    assert len(client.export("alice").devices) == 1
    with pytest.raises(ConflictError):
        client.enroll("alice", voice(1))


@pytest.mark.parametrize("delivered", [False, True])
def test_a_cut_off_replacement_leaves_one_that_works(monkeypatch, delivered):
    client = echo_client()
    client.enroll("alice", voice(1))
    with losing(client, monkeypatch, ENROLL, delivered=delivered):
        client.enroll("alice", voice(2), replace=True)
    client = echo_client()
    assert client.verify("alice", voice(2 if delivered else 1))
    with pytest.raises(ConflictError):
        client.enroll("alice", voice(3))


@pytest.mark.parametrize("operation", [START_LOGIN, FINISH_LOGIN], ids=["start", "finish"])
def test_a_lost_reply_leaves_the_failure_charged(monkeypatch, operation):
    client = echo_client()
    client.enroll("alice", voice(1))
    with losing(client, monkeypatch, operation, delivered=True):
        client.verify("alice", voice(2))
    assert echo_client().export("alice").failures == 1
    assert echo_client().verify("alice", voice(1))


@pytest.mark.parametrize(
    "fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")]
)
def test_a_fault_at_each_write_loses_nothing(tmp_path, monkeypatch, fault):
    def fsync_until(countdown):
        def fsync(descriptor):
            if next(countdown) == 0:
                raise fault

        return fsync

    for write in itertools.count():
        client = echo_client(home=tmp_path / str(write))
        try:
            with monkeypatch.context() as patch:
                patch.setattr(os, "fsync", fsync_until(itertools.count(write, -1)))
                client.enroll("alice", voice(1))
                client.verify("alice", voice(1))
                client.enroll("alice", voice(1), replace=True)
            break
        except (KeyboardInterrupt, StorageError):
            pass
        if not client.verify("alice", voice(1)):
            assert "alice" not in [user.name for user in client.users()]
            client.enroll("alice", voice(1))
        assert client.verify("alice", voice(1))
        assert not list(tmp_path.rglob("*.partial"))
    assert write >= 10


@pytest.mark.parametrize(
    "job",
    [
        lambda client: client.enroll("alice", voice(1), replace=True),
        lambda client: client.verify("alice", voice(1)),
        lambda client: client.enroll("bob", voice(2), replace=True) and client.delete("bob"),
        lambda client: client._link.server.slots.rotate(),
    ],
    ids=["replace", "verify", "delete", "rotate"],
)
def test_ctrl_c_anywhere_leaves_a_client_that_works(job, home):
    client = echo_client()
    client.enroll("alice", voice(1))
    for calls in itertools.count(1, 13):
        with interrupt_at(calls) as run:
            job(client)
        assert client.verify("alice", voice(1)), calls
        if not run.cut:
            break
    assert calls > 100
    assert not list(home.rglob("*.partial"))


@pytest.mark.parametrize("length", [0, 5, 100, -1])
def test_a_truncated_credential_says_what_to_do(home, length):
    client = echo_client()
    client.enroll("alice", voice(1))
    (file,) = home.glob("credentials/*.secret")
    file.write_bytes(file.read_bytes()[:length])
    for action in (client.verify, client.enroll):
        with pytest.raises(DamagedFileError, match="--replace"):
            action("alice", voice(1))
    client.enroll("alice", voice(1), replace=True)
    assert client.verify("alice", voice(1))


def test_a_device_restored_from_a_backup_or_with_a_slow_clock_logs_in(home, tmp_path, monkeypatch):
    client = echo_client()
    client.enroll("alice", voice(1))
    shutil.copytree(home / "credentials", tmp_path / "backup")
    assert client.verify("alice", voice(1))
    shutil.copytree(tmp_path / "backup", home / "credentials", dirs_exist_ok=True)
    assert client.verify("alice", voice(1))
    monkeypatch.setattr(time, "time_ns", lambda: 0)
    assert client.verify("alice", voice(1))


@pytest.mark.parametrize("remote", [False, True], ids=["embedded", "remote"])
def test_a_copied_home_with_a_slow_clock_catches_up(home, tmp_path, monkeypatch, serve, remote):
    server = remote and serve()
    client = echo_client(server.url, api_key=server.api_key) if server else echo_client()
    client.enroll("alice", voice(1))
    shutil.copytree(home / "credentials", tmp_path / "backup")
    assert client.verify("alice", voice(1))
    shutil.copytree(tmp_path / "backup", home / "credentials", dirs_exist_ok=True)
    monkeypatch.setattr(time, "time_ns", lambda: 0)
    assert client.verify("alice", voice(1))
    assert client.export("alice").recent_failures == 0


def test_enrolling_with_another_database_keeps_the_first_credential(tmp_path):
    first, second = echo_client(), echo_client(database=f"sqlite:///{tmp_path}/other.db")
    first.enroll("alice", voice(1))
    second.enroll("alice", voice(2))
    assert first.verify("alice", voice(1))
    assert second.verify("alice", voice(2))
    second.delete("alice")
    assert first.verify("alice", voice(1))


def test_threads_share_a_client():
    client = echo_client()

    def enrol(number):
        try:
            return client.enroll(f"user-{number % 2}", voice(number % 2))
        except ConflictError:
            return None

    with ThreadPoolExecutor(48) as threads:
        assert sum(map(bool, threads.map(enrol, range(8)))) == 2
        assert all(threads.map(lambda n: client.verify(f"user-{n % 2}", voice(n % 2)), range(48)))


def test_a_home_that_cannot_be_used_is_named(tmp_path):
    (tmp_path / "file").write_text("not a folder")
    with pytest.raises(StorageError, match="file"):
        echo_client(home=tmp_path / "file/home")
    (tmp_path / "voxveil.db").write_text("not a database, " * 100)
    with pytest.raises(StorageError, match=r"voxveil\.db.*not a database"):
        echo_client(home=tmp_path)
    for url in ("mysql://user:secret@host/name", "sqlite:///", "sqlite://voxveil.db", "voxveil.db"):
        with pytest.raises(InvalidInputError, match="postgresql://"):
            echo_client(database=url)


def test_many_failed_replacements_keep_the_credential_that_works(monkeypatch):
    client = echo_client()
    client.enroll("alice", voice(1))
    failing = echo_client()
    for _ in range(10):
        with losing(failing, monkeypatch, ENROLL, delivered=False):
            failing.enroll("alice", voice(2), replace=True)
    assert len(wallet_of(client, "alice").read()) < 11
    assert client.verify("alice", voice(1))
