import numpy as np
import pytest

from support.corpora import made_up, run_json, save, study_inputs
from support.voices import echo_client, voice
from voxveil.audio.speech import Speech
from voxveil.cards import CAMPPLUS
from voxveil.errors import InvalidInputError
from voxveil.lab.calibration import calibrate, calibrate_probes
from voxveil.lab.scoring import ReadyEmbeddings, unknown_card
from voxveil.models.lda import unit


def population(speakers, seed, shared=0.0):
    """Two kinds of voice, so that impostor scores have a long upper tail as real ones do."""
    rng, axes = np.random.default_rng(seed), np.eye(64)
    centres = rng.standard_normal((speakers, 1, 64)) + shared * axes[0]
    centres += 2 * rng.choice([-1, 1], (speakers, 1, 1)) * axes[1]
    return unit(centres + 0.4 * rng.standard_normal((speakers, 5, 64)))


def calibrated(probes, far):
    named = {f"s{number}": list(own) for number, own in enumerate(probes)}
    return calibrate_probes(ReadyEmbeddings(unknown_card(64)), named, far)


@pytest.mark.parametrize("speakers", [3, 5, 10, 40])
def test_the_rate_holds_for_new_speakers(speakers):
    fresh = population(400, 1000)
    impostors = unit(fresh[:200, :3].mean(axis=1)) @ fresh[200:, 0].T
    results = [calibrated(population(speakers, seed), 0.01) for seed in range(20)]
    assert sum(np.mean(impostors >= result.threshold) > 0.01 for result in results) <= 1
    assert np.median([result.frr for result in results]) < 0.1
    assert any("too few" in note for note in results[0].notes) == (speakers < 24)


def test_the_threshold_keeps_the_mean_voice_out():
    probes = population(100, 0, shared=6)
    result = calibrated(probes, 0.1)
    templates = unit(probes[:, :3].mean(axis=1))
    mean_voice = unit(population(500, 1, shared=6).mean(axis=(0, 1)))
    assert np.mean(templates @ mean_voice >= result.threshold) < 0.03
    assert result.far < 0.01
    assert any("average" in note for note in result.notes)


def test_the_threshold_keeps_clustered_probes_out():
    rng, kinds = np.random.default_rng(0), np.repeat(np.eye(64)[:20], 10, axis=0)
    centres = kinds[:, None] + 0.12 * rng.standard_normal((200, 1, 64))
    probes = unit(centres + 0.03 * rng.standard_normal((200, 4, 64)))
    result = calibrated(probes, 0.1)
    assert np.mean(np.vecdot(unit(probes[:, :3].mean(axis=1)), kinds) >= result.threshold) < 0.1
    assert result.frr == 0


def test_one_person_in_two_folders_is_named():
    probes = population(5, 0)
    probes[3] = probes[1]
    with pytest.raises(InvalidInputError, match=r"most alike are s[13] and s[13]"):
        calibrated(probes, 0.001)


def test_refuses_two_speakers_a_percentage_and_a_nameless_model(tmp_path):
    path = save(tmp_path / "e.npz", made_up(2))
    with pytest.raises(InvalidInputError, match="three speakers"):
        calibrate(*study_inputs(path))
    with pytest.raises(InvalidInputError, match="fraction"):
        calibrate(*study_inputs(path), far=1)
    with echo_client() as client, pytest.raises(InvalidInputError, match="--model"):
        calibrate(*study_inputs(path), client=client)


@pytest.mark.parametrize("remote", [False, True])
def test_the_server_then_uses_it(tmp_path, serve, remote):
    server = serve() if remote else None
    alike = {name: unit(v + 0.09) for name, v in made_up(10, noise=0.2).items()}
    command = "calibrate", save(tmp_path / "e.npz", alike), "--model", "campplus"
    env = server.client_env if remote else {}
    own, other = unit(voice(1).samples), unit(voice(2).samples)
    hoarse = Speech(0.6 * own + 0.8 * other, 10.0)
    with echo_client(
        *([server.url] if remote else []), api_key=server and server.api_key
    ) as client:
        client.enroll("alice", [voice(1)])
        shown = run_json(*command, "--dry-run", env=env)
        assert client.verify("alice", hoarse).outcome == "accepted"
        assert run_json(*command, env=env) == shown | {"saved": True}
        assert (shown["identity"], shown["threshold"] > 0.7) == (CAMPPLUS.identity, True)
        assert client.verify("alice", hoarse).outcome == "rejected"
        assert client.verify("alice", voice(1)).outcome == "accepted"


def test_too_few_speakers_never_loosen_a_measured_threshold(tmp_path):
    speech = study_inputs(save(tmp_path / "e.npz", made_up(12)), "campplus")
    assert calibrate(*speech, far=0.001).threshold == CAMPPLUS.threshold
    assert calibrate(*speech, far=0.1).threshold < CAMPPLUS.threshold


def test_nor_do_too_few_trials(tmp_path, monkeypatch):
    speech = study_inputs(save(tmp_path / "e.npz", made_up(40)), "campplus")
    assert calibrate(*speech, far=0.01).threshold < CAMPPLUS.threshold
    monkeypatch.setattr("voxveil.lab.calibration.trial_budget", lambda model: 200)
    assert calibrate(*speech, far=0.01).threshold == CAMPPLUS.threshold
