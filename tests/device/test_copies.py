"""A device that is pointed at the wrong database or server, or whose server has moved."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from support.environment import run_voxveil
from support.servers import ServerProcess
from support.voices import echo_client, voice, wallet_of
from voxveil.api.logins import ENROLL
from voxveil.errors import DamagedFileError, NotFoundError, UnauthorizedError, UnusableAudioError


def copy_of(database, target):
    target.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(database)) as original:
        original.execute("VACUUM INTO ?", [str(target)])
    return f"sqlite:///{target}"


def as_released(client):
    """Takes the addresses out of alice's credential."""
    wallet = wallet_of(client, "alice")
    stored = json.loads(wallet._storage.read(wallet._entry))
    for credential in stored["credentials"]:
        credential.pop("held_at", None), credential.pop("erased_at", None)
    wallet._storage.write(wallet._entry, json.dumps(stored).encode())


@pytest.fixture(params=["new", "released"])
def real(request):
    with echo_client() as client:
        client.enroll("alice", voice(1))
        if request.param == "released":
            as_released(client)
        yield client


@pytest.fixture
def copy(real, home, tmp_path):
    with echo_client(database=copy_of(home / "voxveil.db", tmp_path / "copy.db")) as client:
        yield client


def test_a_mistyped_database_erases_nothing(real, tmp_path):
    (device,) = real.export("alice").devices
    with echo_client(database=f"sqlite:///{tmp_path}/typo.db") as mistyped:
        for which in (None, device.id):
            with pytest.raises(NotFoundError):
                mistyped.delete("alice", device=which)
        for _ in range(10):
            mistyped.enroll("alice", voice(2), replace=True)
        assert mistyped.delete("alice") == 1
    assert real.verify("alice", voice(1))
    assert real.credentials("alice") == [device.id]


def test_a_copy_deletes_and_replaces_for_itself_alone(real, copy):
    assert copy.verify("alice", voice(1))
    copy.enroll("alice", voice(2), replace=True)
    assert not copy.verify("alice", voice(1))
    assert real.verify("alice", voice(1))
    copy.delete("alice")
    assert copy.verify("alice", voice(2)).outcome == "not_enrolled"
    assert real.verify("alice", voice(1))


def test_deleting_on_the_original_leaves_nothing_for_a_copy(real, copy, home):
    real.delete("alice")
    assert not list(home.glob("credentials/*.secret"))
    assert copy.verify("alice", voice(1)).outcome == "not_enrolled"


def test_a_database_that_has_moved_is_not_harmed_by_the_old_one(real, copy):
    assert copy.verify("alice", voice(1))
    real.delete("alice")
    assert copy.verify("alice", voice(1))
    copy.delete("alice")
    assert copy.credentials("alice") == []


def test_a_home_that_has_moved_is_still_its_own(real, home, tmp_path):
    real.close()
    with echo_client(home=shutil.move(home, tmp_path / "moved")) as moved:
        moved.delete("alice")
        assert moved.credentials("alice") == []


def test_a_kept_credential_stays_deleted_after_a_restore(real, copy, home, tmp_path):
    copy.delete("alice")
    copy.close()
    (tmp_path / "copy.db").unlink()
    with echo_client(database=copy_of(home / "voxveil.db", tmp_path / "copy.db")) as restored:
        assert restored.verify("alice", voice(1)).outcome == "not_enrolled"
        restored.enroll("alice", voice(2))
        assert len(restored.export("alice").devices) == 1


@pytest.mark.parametrize("released", [False, True])
def test_a_staging_server_on_another_port(serve, tmp_path, released):
    production = serve()
    real = echo_client(production.url, api_key=production.api_key)
    real.enroll("alice", voice(1))
    if released:
        as_released(real)
    database = copy_of(production.folder / "data/voxveil.db", tmp_path / "staging.db")
    staging = ServerProcess(tmp_path, database=database)
    staging.env["VOXVEIL_KEYS"] = str(production.keys)
    try:
        env = {"VOXVEIL_SERVER": staging.start().url, "VOXVEIL_API_KEY": production.api_key}
        assert "voxveil forget" in run_voxveil("delete", "alice", env=env).stderr
    finally:
        staging.stop()
    assert real.verify("alice", voice(1))

    env["VOXVEIL_SERVER"] = production.url.replace("127.0.0.1", "localhost")
    assert ("voxveil forget" in run_voxveil("delete", "alice", env=env).stderr) == released
    assert real.verify("alice", voice(1)).outcome == "not_enrolled"
    if released:
        run_voxveil("forget", "alice", env=env)
    assert real.credentials("alice") == []


def test_many_other_databases_push_no_credential_out(tmp_path):
    clients = [echo_client(database=f"sqlite:///{tmp_path}/{number}.db") for number in range(10)]
    for client in clients:
        client.enroll("alice", voice(1))
    assert clients[0].verify("alice", voice(1))


def test_an_enrolment_that_is_delivered_twice_is_kept(real, monkeypatch):
    call = real._link.call

    def repeating(operation, *arguments):
        if operation is ENROLL:
            call(operation, *arguments)
        return call(operation, *arguments)

    monkeypatch.setattr(real._link, "call", repeating)
    with pytest.raises(UnauthorizedError):
        real.enroll("alice", voice(2), replace=True)
    assert real.verify("alice", voice(2))


def test_an_unreadable_file_outlasts_a_failed_replacement_and_a_deletion(real, home):
    (file,) = home.glob("credentials/*.secret")
    file.write_bytes(cut := file.read_bytes()[:-1])
    with pytest.raises(UnusableAudioError):
        real.enroll("alice", [(np.zeros(16000), 16000)], replace=True)
    assert real.delete("alice") == 1
    assert file.read_bytes() == cut
    with pytest.raises(DamagedFileError):
        real.credentials("alice")
    real.forget("alice")
    assert not file.exists()
