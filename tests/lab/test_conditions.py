"""`evaluate --conditions`, and the thresholds that the lab decides by."""

import json

import numpy as np
import pytest

from support.environment import run_voxveil
from voxveil import Client
from voxveil.cards import CAMPPLUS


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
