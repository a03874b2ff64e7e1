import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support.examples import linked, run_examples
from voxveil.errors import InvalidInputError
from voxveil.lab.corpus import session_of, speaker_folder
from voxveil.lab.training.settings import Settings
from voxveil.research.fmpm_caes import training as fmpm
from voxveil.research.fmpm_caes.optimisers import Budget
from voxveil.research.fmpm_caes.reproduce.tables import verdict
from voxveil.research.fmpm_caes.reproduce.trials import Scored
from voxveil.research.fmpm_caes.training import Recipe, fitting, train_fmpm
from voxveil.research.fmpm_caes.training.checkpoint import Checkpoint
from voxveil.research.fmpm_caes.training.design import DIMENSION, Design, DnnSettings, GmmSettings
from voxveil.research.fmpm_caes.training.recordings import Recordings
from voxveil.research.fmpm_caes.training.watermark import read_watermark


def test_the_corners_of_the_cube_are_the_ends_of_every_range():
    low, high = np.zeros(DIMENSION), np.ones(DIMENSION)
    assert Design.at(low, "gmm", "squared") == Design(3, (0,), GmmSettings(16, 4))
    assert Design.at(high, "gmm", "squared") == Design(41, tuple(range(96)), GmmSettings(128, 32))
    assert Design.at(low, "dnn", "squared").settings == DnnSettings(1, 32, 1e-4, "squared")
    assert Design.at(high, "dnn", "squared").settings == DnnSettings(4, 256, 1e-2, "squared")


def test_means_are_kept_only_by_a_search_that_has_a_coordinate_for_it():
    assert Design.at(np.zeros(DIMENSION), "dnn", "squared").centred
    assert not Design.at(np.zeros(DIMENSION + 1), "dnn", "squared").centred
    assert Design.at(np.ones(DIMENSION + 1), "dnn", "squared").centred


def test_a_stopped_search_resumes_to_the_same_model(small_background, tmp_path, monkeypatch):
    speakers, recipe = (
        speaker_folder(small_background),
        Recipe(classifier="gmm", budget=Budget(2, 6)),
    )
    settings = Settings(far=0.2)
    monkeypatch.setattr(fmpm, "_CHANNELS", 1)
    measured, real_eer = [], fitting.eer
    monkeypatch.setattr(fitting, "eer", lambda *scores: measured.append(1) or real_eer(*scores))
    whole = train_fmpm(speakers, settings, recipe)
    evaluations = len(measured)

    def stop(task, done, total):
        if task.startswith("Searching") and done == 2:
            raise KeyboardInterrupt

    measured.clear()
    with pytest.raises(KeyboardInterrupt):
        train_fmpm(speakers, settings, recipe, checkpoint=tmp_path / "search", progress=stop)
    assert 0 < len(measured) < evaluations
    stored = json.loads((tmp_path / "search").read_text())
    assert [len(result) for result in stored["results"].values()] == [1] * len(measured)
    resumed = train_fmpm(speakers, settings, recipe, checkpoint=tmp_path / "search")
    assert len(measured) == evaluations
    assert resumed.file.card == whole.file.card


def test_a_stored_checkpoint_still_opens_and_another_file_is_left_alone(tmp_path):
    path = tmp_path / "search"
    path.write_bytes((Path(__file__).parent / "samples/checkpoint-1.json").read_bytes())
    assert Checkpoint(path).remember(("sample", 1), list) == [0.25]
    assert Checkpoint(path).remember(("sample", 2), list) == []
    path.write_text("my notes")
    with pytest.raises(InvalidInputError, match="not a checkpoint"):
        Checkpoint(path)
    assert path.read_text() == "my notes"


def test_tests_are_never_enrolled_and_come_from_the_right_sessions(voices, tmp_path):
    (tmp_path / "a-1-0.wav").write_text("not audio")
    speakers = {files[0].parent.name: files for files in voices[:3]}
    names = list(speakers)
    speakers[names[2]] = [tmp_path / "a-1-0.wav", *voices[2][:1]]
    recordings = Recordings(speakers)
    same, cross = (
        recordings.same_session(names[:2], 3, 2),
        recordings.cross_session(names[:2], names[2:], 2, 2),
    )
    path_of = {fused: path for path, fused in recordings._analysed.items()}
    assert (same.owners, cross.owners) == ([0, 0, 1, 1], [0, 0, 1, 1, -1])
    for trials in (same, cross):
        for test, owner in zip(trials.tests[:4], trials.owners, strict=False):
            enrolled = [path_of[each].name for each in trials.enrollments[owner]]
            assert path_of[test].parent.name == names[owner]
            assert path_of[test].name not in enrolled
            assert (session_of(path_of[test].name) in map(session_of, enrolled)) is (trials is same)
    assert list(recordings.unusable) == [tmp_path / "a-1-0.wav"]


def test_too_few_speakers_are_refused():
    with pytest.raises(InvalidInputError, match=r"needs 12 speakers .* found 1.* 30 speakers"):
        train_fmpm({"a": [Path("1"), Path("2")], "b": [Path("3")]}, Settings(), Recipe())


@pytest.mark.parametrize("change", [{"optimiser": "bees"}, {"classifier": "svm"}, {"loss": ""}])
def test_a_bad_recipe_is_refused(change):
    with pytest.raises(InvalidInputError):
        Recipe(**change)


@pytest.mark.parametrize(
    ("name", "mode", "dark", "light"),
    [
        ("a.png", "1", 0, 1),
        ("a.jpg", "RGB", "navy", "yellow"),
        ("a.jpg", "CMYK", (0, 0, 0, 255), (0, 0, 0, 0)),
        ("a.png", "RGBA", (0, 0, 0, 255), (0, 0, 0, 0)),
        ("a.png", "I;16", 1000, 60000),
        ("a.gif", "L", 20, 200),
    ],
)
def test_a_picture_gives_the_same_mark_however_it_was_saved(tmp_path, name, mode, dark, light):
    picture = Image.new(mode, (128, 64), light)
    picture.paste(Image.new(mode, (32, 64), dark))
    picture.save(tmp_path / name)
    assert read_watermark(tmp_path / name).tolist() == [[1] * 8 + [0] * 24] * 32


def test_a_missing_broken_or_blank_picture_is_refused(tmp_path):
    Image.new("L", (9, 9)).save(tmp_path / "blank.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "blank.png").read_bytes()[:45])
    for name, cause in {
        "blank.png": "one shade",
        "cut.png": "damaged",
        "no.png": "No such",
    }.items():
        with pytest.raises(InvalidInputError, match=cause):
            read_watermark(tmp_path / name)


def test_the_papers_measures_on_a_case_worked_by_hand():
    scored = Scored(np.array([1.0, 6, 7, 8]), np.array([0.0, 2, 3, 4, -1, 9]), np.array([4.0, 9]))
    assert scored.best_threshold() == 5
    assert scored.measures(5) == pytest.approx([3 / 4, 3 / 4, 3 / 4, 8 / 10, 1 / 4, 1 / 2])
    assert scored.measures(3.5)[:4] == pytest.approx([3 / 5, 3 / 4, 2 / 3, 7 / 10])


@pytest.mark.parametrize(
    ("errors", "answer"),
    [([1, 1], "Yes"), ([0, 3], "Not reliably"), ([1, 3], "No"), ([2, 2], "No")],
)
def test_a_verdict_needs_every_seed(errors, answer):
    assert verdict(errors, [2, 2])[0] == answer


def test_a_quick_reproduction_says_that_it_is_a_trial(small_background, small_eval, tmp_path):
    linked(tmp_path, {"speech/background": small_background, "speech/eval": small_eval})
    (result,) = run_examples(
        "docs/methods/fmpm-caes.md", "reproduce", tmp_path, "--quick", "--json"
    )
    tables = {table["title"]: table["rows"] for table in json.loads(result.stdout)["tables"]}
    assert "TRIAL RUN" in next(iter(tables))
    systems = tables["On a split like the paper's"]
    assert len(systems) == 6
    assert all(row[5] < 30 for row in systems)
    assert {row[2] for row in tables["Verdicts"]} == {"Too few seeds to say"}
    written = {path.name for path in (tmp_path / "results").iterdir()}
    assert written == {
        "checkpoint.json",
        "convergence.png",
        "measures.png",
        "report.md",
        "results.json",
    }
