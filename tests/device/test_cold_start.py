"""What makes a new process quick, checked without a clock."""

import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from typer.testing import CliRunner

from support.environment import VOXVEIL, run_voxveil
from support.microphones import playing
from support.servers import wait_until
from support.signals import DEMO, decoded
from voxveil import Client
from voxveil._util.progress import no_progress
from voxveil.cli.app import app
from voxveil.models import hub, onnx_model
from voxveil.models.loading import preload_default
from voxveil.server.core import Server

OWNER, LOGIN = sorted(DEMO.glob("owner-?.ogg")), DEMO / "owner-login.ogg"

pytestmark = pytest.mark.usefixtures("model_folder")


@pytest.fixture
def enrolled():
    with Client() as client:
        client.enroll("alice", OWNER)
        client.gallery().add("alice", OWNER)


def before_each_load(monkeypatch, step):
    def digest(path):
        step()
        return hub.file_digest(path)

    monkeypatch.setattr(onnx_model, "file_digest", digest)


def command(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)["outcome"], result.stderr


@pytest.mark.parametrize(
    ("arguments", "outcome"),
    [
        (["enroll", "bob"], "enrolled"),
        (["verify", "alice", "--no-prompt"], "accepted"),
        (["identify"], "identified"),
    ],
)
def test_the_microphone_records_while_the_model_loads(enrolled, monkeypatch, arguments, outcome):
    speech = np.concatenate([decoded(file) for file in (LOGIN, *OWNER)])
    with playing(speech) as card:
        # The model arrives only after the last word, so whatever was not recorded is lost.
        before_each_load(
            monkeypatch, lambda: wait_until(lambda: card.delivered > len(speech), "the last word")
        )
        result, remarks = command(*arguments)
    assert (result, card.is_open) == (outcome, False)
    assert remarks.count("Speak now") == 1


@pytest.mark.parametrize("arguments", [["enroll", "alice"], ["identify", "--gallery", "other"]])
def test_a_refusal_comes_before_the_microphone_opens(enrolled, arguments):
    with playing([]) as card:
        result = CliRunner().invoke(app, arguments)
    assert result.exception.code in ("conflict", "not_found")
    assert card.last_delivery is None


@pytest.mark.parametrize("arguments", [["verify", "alice"], ["identify"]])
def test_the_model_loads_once_while_the_database_opens(enrolled, monkeypatch, arguments):
    loads, both, open_server = [], threading.Barrier(2, timeout=60), Server.__init__

    def opening(*given, **options):
        both.wait()
        open_server(*given, **options)

    monkeypatch.setattr(Server, "__init__", opening)
    before_each_load(monkeypatch, lambda: loads.append(both.wait()))
    assert command(*arguments, LOGIN)[0] in ("accepted", "identified")
    assert len(loads) == 1


def test_nothing_is_downloaded_or_refused_for_a_model_that_is_not_used(tmp_path):
    env = {"VOXVEIL_MODELS": tmp_path, "XDG_CACHE_HOME": tmp_path / "cache"}
    run_voxveil("enroll", "alice", *OWNER, "--model", "ivector", env=env)
    assert preload_default(tmp_path, no_progress) is None
    (tmp_path / "campplus.onnx").write_bytes(b"damaged")
    assert run_voxveil("verify", "alice", LOGIN, env=env).stdout == "accepted\n"
    assert "is damaged" in run_voxveil("enroll", "bob", *OWNER, env=env, status=2).stderr


def test_a_login_imports_only_what_it_needs(serve):
    def imported(**env):
        run_voxveil("enroll", "alice", *OWNER, env=env)
        lines = run_voxveil("verify", "alice", LOGIN, env=env | {"PYTHONVERBOSE": 1}).stderr
        return {line.split("'")[1] for line in lines.splitlines() if line.startswith("import '")}

    never = {"alembic", "fastapi", "onnx", "rich", "scipy", "seal", "voxveil.cli.commands.gallery"}
    embedded, remote = imported(), imported(**serve().client_env)
    assert embedded & {*never, "httpx", "sqlalchemy"} == {"sqlalchemy"}
    assert remote & {*never, "httpx", "sqlalchemy"} == {"httpx"}


def test_a_quick_ending_loses_no_output_and_no_exit_handler(enrolled, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    program = (
        "import atexit, sys, voxveil.cli.app as app, voxveil.__main__ as program\n"
        "app.main = lambda: (atexit.register(print, 'last', end=''), sys.exit(1))\n"
        "program.main()"
    )
    ended = subprocess.run([sys.executable, "-c", program, "verify"], capture_output=True)
    assert (ended.returncode, ended.stdout) == (1, b"last")
    # As a service may be started, with no standard output.
    closed = subprocess.run([*VOXVEIL, "verify", "alice", LOGIN], preexec_fn=lambda: os.close(1))
    assert closed.returncode == 0
