import json
import runpy
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from support.corpora import copy_speakers
from support.docs import run_page
from support.environment import ROOT, run_voxveil
from support.examples import commands_of, linked, run_examples
from support.signals import DEMO, decoded
from voxveil._util.progress import no_progress
from voxveil.audio.speech import read_speech
from voxveil.errors import InvalidInputError, ModelError
from voxveil.lab.corpus import speaker_folder
from voxveil.lab.metrics import eer
from voxveil.lab.training import clips
from voxveil.lab.training.clips import Corpus, Views
from voxveil.lab.training.gmm import train_gmm
from voxveil.lab.training.ivector import train_ivector
from voxveil.lab.training.plda import train_plda
from voxveil.lab.training.settings import Settings
from voxveil.models.loading import from_model_file, load_model
from voxveil.models.plda import load_plda

PAGE, PLAIN = "docs/training.md", Settings()
# Four held-out speakers cannot vouch for a lower rate without shutting the owners out.
ROUGH = Settings(far=0.2)


@pytest.fixture(scope="module")
def folder(speech_folder, tmp_path_factory):
    """Twelve speakers with four recordings each."""
    root = tmp_path_factory.mktemp("speech")
    everyone = speaker_folder(speech_folder / "background").items()
    for name, paths in [(name, paths) for name, paths in everyone if len(paths) > 4][:12]:
        (root / name).mkdir()
        for path in paths[:4]:
            shutil.copy(path, root / name)
    return root


@pytest.fixture(scope="module")
def strangers(voices):
    return [[read_speech(path) for path in voice[:4]] for voice in voices[:8]]


def error_rate(model, strangers):
    probes = [[model.probe(speech) for speech in voice] for voice in strangers]
    templates = [model.template(voice[:3]) for voice in probes]
    scores = np.array([[model.score(each, voice[3]) for voice in probes] for each in templates])
    return eer(scores.diagonal(), scores[~np.eye(len(scores), dtype=bool)])


def survey(speakers):
    return Corpus.survey(speakers, 1, np.random.default_rng(0), no_progress)


def test_the_command_makes_a_working_model_and_nothing_else(folder, strangers, voices, tmp_path):
    recordings = {f"a{take}.wav": voices[0][take] for take in (1, 2, 3)}
    before = {*linked(tmp_path, recordings | {"speakers": folder}).iterdir()}
    out, scratch = tmp_path / "office.npz", {"TMPDIR": tmp_path, "XDG_CACHE_HOME": tmp_path}
    options = "--far", ROUGH.far, "--notes", "Ours.", "--json"
    (run,) = run_examples(PAGE, "train", tmp_path, *options, env=scratch)
    model = load_model(out)
    assert json.loads(run.stdout) == model.card.model_dump() | {"file": out.name, "unusable": []}
    assert (model.card.name, model.card.notes) == ("office", "Ours.")
    assert model.card.measures["channels_far"] <= ROUGH.far
    assert error_rate(model, strangers) < 0.2
    assert "Setting the threshold" in run.stderr
    assert {*tmp_path.iterdir()} == before | {out}
    run_examples(PAGE, "enroll", tmp_path)


def test_the_script_trains_a_built_in_model(folder, strangers, voices, tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    linked(tmp_path, {"speech/background": folder})
    for corpus, voice in {"learners": voices[-1], "office": voices[-2]}.items():
        linked(tmp_path, {f"speech/{corpus}/train/1/{path.name}": path for path in voice[:2]})
    only_gmm = {"models.sh speech": "models.sh speech gmm"}
    run_page(PAGE, tmp_path, only_gmm, skip=["voxveil", "python"])
    model = load_model(tmp_path / "src/voxveil/data/gmm.npz")
    assert model.card.measures["channels_far"] <= 0.03
    assert error_rate(model, strangers) < 0.2


def test_the_built_in_models_are_evaluated_as_the_page_says(voices, tmp_path):
    verbs = {words[1] for words in commands_of(PAGE) if words[0] == "voxveil"}
    assert verbs == {"train", "enroll", "evaluate"}
    copy_speakers(tmp_path / "speech/eval", voices, 4, 10)
    for run in run_examples(PAGE, "evaluate", tmp_path, "--json"):
        assert json.loads(run.stdout)["eer"] < 0.25


def test_full_covariances_with_enrolment_by_em(folder, strangers):
    trained = train_gmm(speaker_folder(folder), ROUGH, components=8, full=True, enrolment="em")
    model = from_model_file(trained.file)
    own = model.speaker_gmm(model.template([model.probe(speech) for speech in strangers[0]]))
    assert own.covariances.shape == (8, 12, 12)
    assert not np.allclose(own.covariances, model.ubm.covariances)
    assert error_rate(model, strangers) < 0.2


def test_the_seed_fixes_the_model(folder):
    first, again, other = (
        train_ivector(speaker_folder(folder), replace(ROUGH, seed=seed), augment=False).file.card
        for seed in (1, 1, 2)
    )
    assert first == again
    assert first.weights != other.weights


def test_a_plda_for_another_model(folder, strangers, tmp_path):
    out, model = tmp_path / "plda.npz", load_model("ivector")
    run_voxveil("train", "plda", folder, "--model", "ivector", "--no-augment", "--out", out)
    plda = load_plda(model, out)
    etas = plda.project(
        np.array([[model.probe(speech) for speech in voice] for voice in strangers])
    )
    scores = plda.scores(etas[:, 0], etas[:, 1])
    assert eer(scores.diagonal(), scores[~np.eye(8, dtype=bool)]) < 0.2
    with pytest.raises(ModelError, match="PLDA needs embeddings"):
        train_plda({}, PLAIN, model=load_model("gmm"))


def test_no_speaker_is_both_trained_on_and_held_out(folder):
    corpus = survey(speaker_folder(folder))
    training, held_out = (
        {voice.recordings[0].parent for voice in side}
        for side in (corpus.training, corpus.held_out)
    )
    assert (len(training), len(held_out), len(training | held_out)) == (8, 4, 12)


def test_a_large_corpus_is_sampled_within_fixed_bounds(folder, monkeypatch):
    monkeypatch.setattr(clips, "MAX_SPEAKERS", 11)
    monkeypatch.setattr(clips, "MAX_CLIPS", 33)
    corpus = survey({name: paths * 1000 for name, paths in speaker_folder(folder).items()})
    assert [voice.clips for voice in (*corpus.training, *corpus.held_out)] == [3] * 11
    views = Views(corpus, 25, augment=True).read(np.random.default_rng(0), no_progress, "")
    assert sum(len(batch) for _, batch in views) == 25


def test_long_recordings_are_cut_and_short_ones_joined(tmp_path):
    samples = np.concatenate([decoded(path) for path in sorted(DEMO.glob("owner*.ogg"))])
    soundfile.write(whole := tmp_path / "whole.wav", samples, 16000)
    words = [tmp_path / f"{at}.wav" for at in range(12)]
    for path, word in zip(words, np.array_split(samples, 12), strict=True):
        soundfile.write(path, word, 16000)
    corpus = survey({str(at): words if at % 2 else [whole] for at in range(10)})
    assert all(voice.seconds > 10 for voice in (*corpus.training, *corpus.held_out))


def test_unusable_files_are_named_and_left_out(folder, tmp_path):
    (damaged := tmp_path / "damaged.wav").write_text("not audio")
    soundfile.write(silent := tmp_path / "silent.wav", np.zeros(32_000), 16000)
    corpus = survey(speaker_folder(folder) | {"nobody": [damaged, silent]})
    assert set(corpus.unusable) == {damaged, silent}
    assert len(corpus.training) + len(corpus.held_out) == 12


def test_too_little_speech_says_how_much_is_needed(tmp_path):
    shutil.copytree(DEMO, tmp_path / "speech/alice")
    out = tmp_path / "model.npz"
    run = run_voxveil("train", "ivector", tmp_path / "speech", "--out", out, status=2)
    assert all(words in run.stderr for words in ("10 speakers", "2 minutes", "Found 1 "))
    assert [path.name for path in tmp_path.iterdir()] == ["speech"]


def test_a_model_that_shuts_its_owners_out_is_not_written(folder, tmp_path):
    out = tmp_path / "model.npz"
    options = "--out", out, "--far", 1e-9, "--no-augment"
    run = run_voxveil("train", "ivector", folder, *options, status=2)
    assert all(words in run.stderr for words in ("rejected 100%", "more speakers", "--far"))
    assert not out.exists()


def test_a_file_that_is_not_a_model_is_not_overwritten(tmp_path):
    shutil.copytree(DEMO, tmp_path / "alice")
    (out := tmp_path / "notes.txt").write_text("mine")
    assert "not a model" in run_voxveil("train", "gmm", tmp_path, "--out", out, status=2).stderr
    assert out.read_text() == "mine"


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Settings(far=5), "between 0 and 1"),
        (lambda: train_gmm({}, PLAIN, components=0), "from 1 to 512"),
        (lambda: train_gmm({}, PLAIN, enrolment="guess"), "map or em"),
        (lambda: train_ivector({}, PLAIN, rank=1000), "from 1 to 400"),
    ],
)
def test_bad_settings_are_refused_before_any_work(attempt, message):
    with pytest.raises(InvalidInputError, match=message):
        attempt()


def test_the_manuals_model_holds_on_other_microphones(
    folder, speech_folder, tmp_path, monkeypatch, capsys
):
    example = (ROOT / PAGE).read_text().split("```python")[1].split("```")[0]
    monkeypatch.chdir(linked(tmp_path, {"speakers": folder, "speech": speech_folder}))
    exec(example, {})
    model = load_model("office.npz")
    assert len(model.ubm.weights) == 32
    assert model.card.measures["channels_far"] <= 0.01

    ((_, script, *arguments),) = [words for words in commands_of(PAGE) if words[0] == "python"]
    runpy.run_path(ROOT / script)["main"](*arguments)
    accepted, impostors = capsys.readouterr().out.split("office.npz none ")[1].split()[0].split("/")
    assert int(accepted) <= 0.01 * int(impostors) > 5
