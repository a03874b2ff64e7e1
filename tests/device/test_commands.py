"""Real speakers through the command line and Python, embedded and over HTTP."""

import json
import re

import numpy as np
import pytest
import soundfile

from support.environment import run_voxveil
from support.microphones import playing
from voxveil import Client, UnusableAudioError
from voxveil.prompt.graph import find_encoder


@pytest.fixture
def silence(tmp_path):
    soundfile.write(tmp_path / "silence.wav", np.zeros(80000), 16000)
    return tmp_path / "silence.wav"


@pytest.mark.parametrize("remote", [False, True], ids=["embedded", "remote"])
def test_the_commands(remote, serve, voices, model_folder, silence):
    env = serve().client_env if remote else {}
    owner, stranger = voices[0], voices[1]

    def run(*arguments, status=0):
        return json.loads(run_voxveil(*arguments, "--json", status=status, env=env).stdout)

    assert run("verify", "alice", owner[-1], status=2)["outcome"] == "not_enrolled"
    device = run("enroll", "alice", *owner[:4], "--notice", "v2")["device"]
    assert run("enroll", "alice", *stranger[:4], status=2)["error"] == "conflict"

    accepted = run("verify", "alice", owner[-1])
    assert (accepted.pop("token", None) is not None) == remote
    assert accepted == {"outcome": "accepted", "reason": None}
    rejected = run("verify", "alice", stranger[0], status=1)
    assert rejected["outcome"] == "rejected"
    assert not re.search(r"\d", json.dumps(rejected))
    assert run("verify", "alice", silence, status=2)["outcome"] == "unusable_audio"

    (user,) = run("list")["users"]
    assert (user["name"], user["failures"], user["devices"][0]["id"]) == ("alice", 1, device)
    with Client(env.get("VOXVEIL_SERVER"), api_key=env.get("VOXVEIL_API_KEY")) as client:
        for clip in stranger[1:5]:
            assert not client.verify("alice", clip)
    assert run("verify", "alice", owner[-1], status=1)["outcome"] == "locked"
    run("unlock", "alice")
    ticket = run("ticket", "alice", "--for", "verify")["ticket"]
    assert run("verify", "alice", owner[-2], "--ticket", ticket)["outcome"] == "accepted"
    assert run("export", "alice")["devices"][0]["consent"]["notice"] == "v2"
    assert run("purge") == {"devices": 0}
    run("delete", "alice")
    assert run("verify", "alice", owner[-1], status=2)["outcome"] == "not_enrolled"


def test_real_speakers_are_told_apart(voices, model_folder):
    with Client() as client:
        speakers = voices[::5]
        for number, clips in enumerate(speakers):
            client.enroll(f"speaker {number}", clips[:4])
        names = [f"speaker {number}" for number in range(len(speakers))]
        owners = [
            client.verify(name, clips[-1]) for name, clips in zip(names, speakers, strict=True)
        ]
        others = [client.verify(names[n - 1], clips[-1]) for n, clips in enumerate(speakers)]
    assert sum(map(bool, owners)) >= len(speakers) - 1  # a few in a hundred are rejected
    assert [verdict.outcome for verdict in others] == ["rejected"] * len(speakers)


def test_every_form_of_audio_and_the_microphone(voices, model_folder):
    clips = voices[0]
    samples, rate = soundfile.read(clips[-1])
    long_speech = np.concatenate([soundfile.read(clip)[0] for clip in clips[:5]])
    with Client() as client, clips[-1].open("rb") as file:
        with playing(long_speech):
            client.enroll("alice")
        client.enroll("bob", (long_speech, rate))
        client.enroll("carol", (clip.read_bytes() for clip in clips[:4]))
        for audio in (str(clips[-1]), clips[-1].read_bytes(), file, (samples, rate)):
            assert client.verify("alice", audio)
        with playing(samples):
            assert client.verify("bob")


def test_a_poor_enrolment_stores_nothing_and_says_why(voices, model_folder, silence):
    samples, rate = soundfile.read(voices[0][0])
    cases = {
        "missing": [(samples[: 3 * rate], rate)],
        "different people": [*voices[0][:2], *voices[3][:2]],
        "silence.wav": [(samples[: 3 * rate], rate), silence],
    }
    with Client() as client:
        for cause, recordings in cases.items():
            with pytest.raises(UnusableAudioError, match=cause):
                client.enroll("alice", recordings)
        assert list(client.users()) == []


def run_demo(tmp_path, **env):
    """The demo's result and remarks, after checking that it left no file anywhere."""
    (tmp_path / "machine").mkdir()
    places = ("HOME", "TMPDIR", "XDG_CACHE_HOME", "HF_HOME", "VOXVEIL_HOME", "VOXVEIL_KEYS")
    env |= dict.fromkeys(places, tmp_path / "machine")
    run = run_voxveil("demo", "--json", env=env, cwd=tmp_path / "machine")
    assert list((tmp_path / "machine").iterdir()) == []
    result = json.loads(run.stdout)
    outcomes = [step["outcome"] for step in result["steps"]]
    replay = [] if result["no_replay_reason"] else ["refused"]
    assert outcomes == ["enrolled", "accepted", "rejected", "rejected", *replay]
    return result, run.stderr


def test_the_demo(tmp_path, model_folder, prompt_models):
    (models := tmp_path / "models").mkdir()
    (models / "campplus.onnx").symlink_to(model_folder / "campplus.onnx")
    (models / "moonshine.onnx").symlink_to(find_encoder())
    result, remarks = run_demo(tmp_path, VOXVEIL_MODELS=models)
    assert (result["model"], result["steps"][-1]["name"], remarks) == ("campplus", "replay", "")


def test_only_the_demo_falls_back_to_the_built_in_model(tmp_path, silence):
    result, remarks = run_demo(tmp_path, VOXVEIL_MODELS="")
    assert result["model"] == "ivector"
    assert "falls back" in remarks
    assert "prompt is left out" in remarks
    for command in (["enroll", "alice", silence], ["demo", "--model", "campplus"]):
        assert (
            "VOXVEIL_MODELS" in run_voxveil(*command, env={"VOXVEIL_MODELS": ""}, status=2).stderr
        )


def test_caes_without_a_model_says_how_to_train_one(silence):
    result = run_voxveil("enroll", "alice", silence, "--scheme", "caes", status=2)
    assert "voxveil train fmpm" in result.stderr
