"""The product with the folder `research` deleted."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import voxveil
from support.corpora import copy_speakers, run_json
from support.environment import run_voxveil


@pytest.fixture(scope="module", autouse=True)
def _core_alone(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    left_out = shutil.ignore_patterns("research")
    shutil.copytree(Path(voxveil.__file__).parent, site / "voxveil", ignore=left_out)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(site))
        tried = subprocess.run(
            [sys.executable, "-c", "import voxveil.research"], capture_output=True
        )
        assert b"No module named 'voxveil.research'" in tried.stderr
        yield


def test_the_help_lists_only_what_is_there():
    commands, trainers = run_voxveil("--help").stdout, run_voxveil("train", "--help").stdout
    assert "evaluate" in commands
    assert "reproduce" not in commands
    assert "ivector" in trainers
    assert "fmpm" not in trainers


def test_the_demo_falls_back_on_the_built_in_model(tmp_path):
    demo = run_voxveil("demo", env={"VOXVEIL_MODELS": tmp_path})
    assert "ivector" in demo.stdout + demo.stderr


@pytest.mark.usefixtures("model_folder")
def test_logins_and_galleries_through_a_server(serve, voices):
    env, (owner, stranger) = serve().client_env, voices[:2]
    run_voxveil("enroll", "ada", *owner[:3], env=env)
    run_voxveil("verify", "ada", owner[3], env=env)
    run_voxveil("verify", "ada", stranger[0], env=env, status=1)
    run_voxveil("gallery", "add", "ada", *owner[:3], env=env)
    assert run_json("identify", owner[3], env=env)["speaker"] == "ada"


@pytest.mark.usefixtures("model_folder")
def test_evaluation_through_the_default_scheme(tmp_path, voices):
    copy_speakers(tmp_path, voices, speakers=3, clips=2)
    result = run_json("evaluate", "--audio", tmp_path, "--scheme", "zk-cosine", "--sample", 2)
    assert result["protected"]["trials"] == 2


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("enroll ada --scheme caes", "caes"),
        ("gallery add ada clip.wav --scheme agree", "agree"),
        ("train fmpm speech --out fmpm.npz", "fmpm"),
        ("reproduce agree", "reproduce"),
    ],
)
def test_a_missing_method_is_named(command, name):
    error = run_voxveil(*command.split(), status=2).stderr
    assert f"Cannot load {name!r}: No module named 'voxveil.research'" in error
