"""Real commands on a full disk, a read-only home, damaged files, little memory and odd systems."""

import fcntl
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.caps import capped, unprivileged
from support.environment import ROOT, VOXVEIL, run_voxveil
from voxveil import Client
from voxveil._util import files
from voxveil.device.recordings import MAX_RECORDINGS
from voxveil.errors import ModelError, TooLargeError
from voxveil.modelfile import BUILT_IN_FOLDER, MAX_MODEL_BYTES, ModelFile

CLIPS = sorted(BUILT_IN_FOLDER.glob("demo/owner-?.ogg"))
ENROL = ("enroll", "owner", *CLIPS, "--model", "ivector", "--replace")
VERIFY = ("verify", "owner", CLIPS[0])


@pytest.fixture
def client():
    with Client() as client:
        client.enroll("owner", CLIPS, model="ivector")
        client.close()  # as a command would, so that the journal is folded in
        yield client


@pytest.mark.parametrize("room", [0, 40_000])
@pytest.mark.parametrize("command", [ENROL, VERIFY], ids=["enroll", "verify"])
def test_a_full_disk(client, command, room):
    result = run_voxveil(*command, status=2, preexec_fn=capped(file_bytes=room))
    assert "has room" in result.stderr
    assert client.verify("owner", CLIPS[0])


def test_a_full_disk_under_the_output(client):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        result = subprocess.run([*VOXVEIL, "list", "--json"], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 2
    assert result.stderr == b"Error: Cannot print the result: No space left on device.\n"


@pytest.mark.parametrize(
    ("part", "remedy"), [(".", "is writable"), ("credentials", "Change its permissions")]
)
def test_a_read_only_home(client, home, part, remedy):
    subprocess.run(["chmod", "-R", "a-w", home / part], check=True)
    for command in (VERIFY, ENROL):
        assert remedy in run_voxveil(*command, status=2, preexec_fn=unprivileged).stderr
    subprocess.run(["chmod", "-R", "u+w", home], check=True)
    assert client.verify("owner", CLIPS[0])


def run_homeless(*arguments, unset=(), status=0):
    """As a user whom the system does not know, such as a container's."""
    program = "import pwd; pwd.getpwuid = {}.__getitem__; from voxveil.cli.app import main; main()"
    dropped = ("HOME", "XDG_", *unset)
    env = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    command = [sys.executable, "-c", program, *map(str, arguments)]
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def test_no_home_directory_is_needed_when_the_folders_are_named(home, voices, model_folder):
    run_homeless("enroll", "owner", *voices[0][:3], "--home", home, unset=["VOXVEIL_HOME"])
    run_homeless("verify", "owner", voices[0][0])
    assert list(home.glob("cache/models/*.onnx"))


@pytest.mark.parametrize("variable", ["VOXVEIL_HOME", "VOXVEIL_KEYS"])
def test_with_no_home_directory_the_folder_to_name_is_named(variable):
    assert f"Set {variable}" in run_homeless(*ENROL, unset=[variable], status=2).stderr


def test_a_folder_in_the_home_of_nobody_known():
    assert "full path" in run_homeless("list", "--home", "~/voxveil", status=2).stderr


@pytest.mark.parametrize("method", ["replace", "read_bytes", "unlink"])
def test_a_file_that_windows_finds_in_use_is_tried_again(client, monkeypatch, method):
    real, refusals = getattr(Path, method), [PermissionError(13, "Access is denied")] * 2

    def in_use(path, *arguments, **options):
        if refusals and path.parent.name == "credentials":
            raise refusals.pop()
        return real(path, *arguments, **options)

    monkeypatch.setattr(files, "_IN_USE_SECONDS", 60)
    monkeypatch.setattr(Path, method, in_use)
    assert client.verify("owner", CLIPS[0])
    assert client.delete("owner") == 1
    assert not refusals


def test_on_macos_the_drive_is_flushed_before_and_after_the_rename(tmp_path, monkeypatch):
    path, flushes = tmp_path / "new.key", []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        patch.setattr(fcntl, "fcntl", lambda _, command: flushes.append((command, path.exists())))
        files.write_private(path, b"key")
    assert flushes == [(51, False), (51, True)]


def test_a_truncated_database(client, home):
    os.truncate(home / "voxveil.db", 20_000)
    assert "Restore it from a backup" in run_voxveil(*VERIFY, status=2).stderr


def test_a_truncated_model_is_fetched_again(serve, home, tmp_path):
    built_in = ModelFile.read(BUILT_IN_FOLDER / "ivector.npz")
    own = ModelFile(built_in.card.model_copy(update={"name": "own"}), built_in.arrays)
    (tmp_path / "own.npz").write_bytes(own.to_bytes())
    server = serve("--allow-model", tmp_path / "own.npz")
    server.client().enroll("owner", CLIPS, model="own")
    os.truncate(next(home.glob("models/*.npz")), 1000)
    with pytest.raises(ModelError, match="--model"):
        server.client().verify("owner", CLIPS[0])
    assert server.client().verify("owner", CLIPS[0], model="own")


def test_a_model_over_the_limit(tmp_path):
    with (tmp_path / "big.npz").open("wb") as file:
        file.truncate(MAX_MODEL_BYTES + 1)
    with pytest.raises(ModelError, match="256 MiB"):
        ModelFile.read(tmp_path / "big.npz")


def test_too_many_recordings(client):
    with pytest.raises(TooLargeError, match="1000"):
        client.enroll("other", CLIPS[:1] * (MAX_RECORDINGS + 1), model="ivector")


def test_commands_at_once_on_a_new_home():
    def enrol_and_verify(name):
        run_voxveil("enroll", name, *ENROL[2:])
        run_voxveil("verify", name, CLIPS[0])

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(enrol_and_verify, ["owner", "owner", "other"]))
    with Client() as client:
        assert [len(user.devices) for user in client.users()] == [1, 1]


def test_a_login_at_the_largest_dimension():
    program = """
import numpy as np
from support.voices import EchoModel
from voxveil.cards import CAMPPLUS
from voxveil.schemes.login.parameters import MAX_DIMENSION
from voxveil.schemes.login.scheme import ZK_COSINE

model = EchoModel(CAMPPLUS.model_copy(update={"dimension": MAX_DIMENSION}))
probe = np.random.default_rng(1).normal(size=MAX_DIMENSION)
shares = ZK_COSINE.enroll(model, [probe])
prover = ZK_COSINE.prover(model, shares.device)
verifier = ZK_COSINE.verifier(model.file, shares.server, 0.9)
challenge = verifier.challenge(commitment := prover.commit(probe))
assert verifier.accepts(commitment, challenge, prover.respond(challenge))
"""
    cap = capped(megabytes=400, cpu_seconds=60)
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    subprocess.run(
        [sys.executable, "-c", program],
        cwd=ROOT / "tests",
        env=one_thread,
        preexec_fn=cap,
        check=True,
    )
