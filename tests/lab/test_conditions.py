"""`evaluate --conditions`, and the thresholds that the lab decides by."""

import json
from pathlib import Path

import numpy as np
import pytest

from support.environment import run_voxveil
from voxveil import Client
from voxveil.cards import CAMPPLUS
from voxveil.lab.conditions import choose_people, usual_conditions
from voxveil.lab.inputs.recording import Recording


def test_each_condition_has_both_rates_beside_the_plain_cosines(voices, model_folder, tmp_path):
    for own in voices[:4]:
        (tmp_path / "speech" / own[0].parent.name).mkdir(parents=True)
        for file in [*own[:3], own[-1]]:
            (tmp_path / "speech" / own[0].parent.name / file.name).symlink_to(file)
    report = tmp_path / "report.html"
    options = "--audio", tmp_path / "speech", "--conditions", "--report", report, "--json"
    rows = json.loads(run_voxveil("evaluate", *options).stdout)["conditions"]
    assert len(rows) == 8
    assert rows[0]["errors"] == dict(false_accepts=0, impostors=12, false_rejects=0, targets=4)  # noqa: C408
    rejects = [sum(row[rule]["false_rejects"] for row in rows) for rule in ("errors", "plain")]
    assert rejects[0] < rejects[1]
    assert all(row["condition"] in report.read_text() for row in rows)


def test_a_speaker_enrols_from_the_first_session_that_is_long_enough():
    names = [f"{who}/{day}/{take}" for who in "ab" for day in (1, 3, 4) for take in range(day)]
    recordings = [Recording(name, name[0], Path(name)) for name in names]
    first, _ = choose_people(recordings, cross_session=True)
    assert [each.name for each in first.enrollment] == ["a/3/0", "a/3/1", "a/3/2"]
    assert {each.name[:3] for each in first.tests} == {"a/1", "a/4"}


@pytest.mark.filterwarnings("error")
def test_no_channel_makes_noise_of_silence():
    silence, rng = np.zeros(16_000, np.float32), np.random.default_rng(0)
    for channel in filter(None, (each.login for each in usual_conditions().values())):
        assert np.abs(channel(silence, rng)).max() < 0.01


@pytest.fixture
def twins(tmp_path):
    """Four speakers, of whom the first and the third are all but one."""
    rng = np.random.default_rng(0)
    people = rng.standard_normal((4, 192))
    people[2] = people[0]
    vectors = people.repeat(3, axis=0) + 0.02 * rng.standard_normal((12, 192))
    np.savez(tmp_path / "e.npz", vectors=vectors, speakers=np.array(list("abcd")).repeat(3))
    return "evaluate", "--embeddings", tmp_path / "e.npz", "--json"


def test_conditions_need_audio(twins):
    result = run_voxveil(*twins, "--model", "campplus", "--conditions", status=2)
    assert "need audio" in result.stderr


def test_identification_gives_no_name_where_a_gallery_gives_none(twins):
    found = json.loads(run_voxveil(*twins, "--threshold", "0.5").stdout)["identification"]
    assert (found["identified"]["rate"], found["misidentified"]["rate"]) == (0.5, 0)


def test_a_calibration_is_heeded_and_no_database_is_made_to_look_for_one(twins, home):
    def threshold():
        return json.loads(run_voxveil(*twins, "--model", "campplus").stdout)["threshold"]

    assert threshold() == CAMPPLUS.threshold
    assert not home.exists()
    with Client() as client:
        client.set_threshold(CAMPPLUS, 0.44)
    assert threshold() == 0.44
