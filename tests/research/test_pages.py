"""The examples on the pages of both methods. test_reproduce.py runs their reproductions."""

import json

import pytest

from support.corpora import copy_speakers
from support.examples import commands_of, examples, linked, run_examples

MASKED, AGREE = "docs/methods/masked-gmm.md", "docs/methods/agree.md"


@pytest.fixture
def folder(tmp_path, voices):
    owner, speakers = voices[0], copy_speakers(tmp_path / "copies", voices, 3, 4)
    clips = {"a1": 0, "a2": 1, "a3": 2, "attempt": 0, "clip": 5}
    files = {f"{name}.wav": owner[take] for name, take in clips.items()}
    return linked(tmp_path, files | {"speech/eval": speakers})


def test_the_pages_show_only_commands_that_are_run():
    shared = {"serve", "reproduce", "evaluate", "audit"}
    assert {words[1] for words in commands_of(MASKED)} == shared | {"enroll", "verify"}
    assert {words[1] for words in commands_of(AGREE)} == shared | {"gallery", "identify"}


def test_a_masked_login(folder):
    assert "without the voice" in run_examples(MASKED, "enroll", folder)[0].stderr
    assert json.loads(run_examples(MASKED, "verify", folder, "--json")[0].stdout)["outcome"] == (
        "accepted"
    )


def test_a_search_under_agree(folder, model_folder):
    assert "sees every score" in run_examples(AGREE, "gallery", folder)[0].stderr
    (found,) = run_examples(AGREE, "identify", folder, "--json")
    assert json.loads(found.stdout)["speaker"] == "alice"


def test_a_server_offers_both(serve, voices, model_folder):
    options = [word for page in (MASKED, AGREE) for word in examples(page, "serve")[0][1:]]
    with serve(*options).client() as client:
        assert client.enroll("alice", voices[0][:3], scheme="masked-gmm").scheme == "masked-gmm"
        gallery = client.gallery("home", scheme="agree", scoring="plda", security=20)
        gallery.add("alice", voices[0][:2])
        assert gallery.identify(voices[0][5]).speaker == "alice"


@pytest.mark.parametrize(("page", "baseline"), [(MASKED, "paillier-gmm"), (AGREE, "hesr")])
def test_the_baselines_and_the_audit(page, baseline, folder, model_folder):
    assert baseline in run_examples(page, "evaluate", folder, "--sample", 2)[0].stdout
    (audit,) = run_examples(page, "audit", folder, "--json")
    assert any(check["leaks"] for check in json.loads(audit.stdout)["checks"])
