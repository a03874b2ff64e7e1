import json

import numpy as np
import pytest

from support.environment import run_voxveil
from support.examples import run_examples
from voxveil.research.masked_gmm.reproduce.trials import across_sessions, nine_tenths
from voxveil.research.reproduction.report import Report
from voxveil.research.reproduction.speakers import Clip


@pytest.fixture
def folders(tmp_path, voices):
    """Six speakers to train on and four to test, each with two recordings of two sessions."""
    for name, speakers in (("background", voices[:6]), ("eval", voices[6:10])):
        for files in speakers:
            folder = tmp_path / "speech" / name / files[0].parent.name
            folder.mkdir(parents=True)
            for file in files[:2] + files[-2:]:
                (folder / file.name).symlink_to(file)
    (folder / "0-broken.wav").write_bytes(b"not audio")
    return tmp_path / "speech/background", tmp_path / "speech/eval"


def reproduced(method, folder, *more, **options):
    """By the command on the method's page."""
    page, out = f"docs/methods/{method}.md", folder / "results"
    printed = run_examples(page, "reproduce", folder, "--json", *more, **options)[0].stdout
    results = json.loads((out / "results.json").read_text())
    assert results == json.loads(printed)
    assert all((out / name).read_bytes().startswith(b"\x89PNG") for name in results["figures"])
    assert "broken.wav" in (out / "report.md").read_text()
    return results


def rows(results, title):
    return next(table["rows"] for table in results["tables"] if table["title"].startswith(title))


def test_masked_gmm(folders, tmp_path):
    results = reproduced("masked-gmm", tmp_path)
    assert len(results["figures"]) == 4
    worst = {row[0]: row[2] for row in rows(results, "What masking changes")}
    assert worst["Repaired"] < 1e-5 < worst["As published: real masks in float64"]
    assert rows(results, "Figures 2 to 4")[-1] == ["Client", 32 * 600 * 170, 32 * 600 * 508]
    assert rows(results, "Error rates: across")[0][2:4] == [96.15, 1.77]


def test_agree_without_the_neural_model(folders, tmp_path):
    results = reproduced("agree", tmp_path, "--quick", env={"VOXVEIL_MODELS": tmp_path})
    assert len(results["figures"]) == 4
    assert "Neural embeddings are left out" in (tmp_path / "results/report.md").read_text()
    found = {(row[1], row[2]): row[3:] for row in rows(results, "Accuracy")}
    for scoring in ("PLDA", "cosine"):
        assert found[scoring, "repaired"][:2] == found[scoring, "plain"][:2]
        assert found[scoring, "repaired"][2] < 1e-8 < found[scoring, "published, σ(r)=1"][2]
        assert found[scoring, "published, σ(r)=10"][0] == found[scoring, "plain"][0]


def test_what_cannot_give_a_result_is_refused(folders, tmp_path):
    background, audio = folders
    for method, train, test, message in (
        ("nothing", background, audio, "Choose from"),
        ("agree", audio, audio, "different speakers"),
        ("masked-gmm", audio, background, "needs 6 speakers"),
    ):
        arguments = method, "--background", train, "--audio", test, "--out", tmp_path / "out"
        assert message in run_voxveil("reproduce", *arguments, status=2).stderr


def test_no_trial_tests_what_was_enrolled():
    speakers = {name: [Clip(name, str(n % 3), np.zeros(1)) for n in range(20)] for name in "abc"}
    rounds = nine_tenths(speakers, ["a", "b"])
    assert len({clip for each in rounds for clip in each.tests}) == 60
    for each in rounds:
        assert [len(clips) for clips in each.enrollments] == [18, 18]
        assert not set(each.tests) & {clip for clips in each.enrollments for clip in clips}
    (across,) = across_sessions(speakers, ["a", "b"])
    enrolled = {(clip.speaker, clip.session) for clips in across.enrollments for clip in clips}
    assert len(enrolled) == 2
    assert not enrolled & {(clip.speaker, clip.session) for clip in across.tests}


def test_a_table_is_valid_json_and_markdown(tmp_path):
    report = Report("method", tmp_path)
    report.table("Title", ["a|b", "c", "d"], [[np.int64(17356), np.float32("nan"), 2.5e-7]])
    report.save()
    assert rows(json.loads((tmp_path / "results.json").read_text()), "Title") == [
        [17356, None, 2.5e-7]
    ]
    assert "| a\\|b | c | d |" in (tmp_path / "report.md").read_text()
    assert "| 17,356 | – | 2.5e-07 |" in (tmp_path / "report.md").read_text()
