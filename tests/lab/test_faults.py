"""Full disks, closed folders and Ctrl-C: nothing is lost, and no long work is wasted."""

import itertools
import os
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile

from support.caps import capped, unprivileged
from support.corpora import copy_speakers, evaluated, made_up, run_json, save, study_inputs
from support.environment import VOXVEIL, run_voxveil
from support.voices import echo_client
from voxveil.cards import CAMPPLUS
from voxveil.errors import InvalidInputError, StorageError
from voxveil.lab.acquisition import Acquirer
from voxveil.lab.acquisition.cache import load_probe, save_probe
from voxveil.lab.calibration import calibrate
from voxveil.lab.evaluation import Settings, evaluate
from voxveil.lab.inputs.catalogue import Catalogue
from voxveil.lab.inputs.recording import Recording
from voxveil.lab.report.outputs import check_outputs, write_scores
from voxveil.lab.report.page import write_report
from voxveil.lab.study import StudyInputs, run_study


@pytest.fixture
def embeddings(tmp_path):
    return save(tmp_path / "e.npz", made_up())


def never_embed(recordings):
    pytest.fail("The long work began.")


never_embed.model = type("Model", (), {"card": CAMPPLUS})


@pytest.mark.parametrize("option", ["--scores", "--report"])
def test_a_disk_that_fills_keeps_the_old_file_and_shows_the_figures(embeddings, tmp_path, option):
    (old := tmp_path / "old").write_text("kept")
    command = "evaluate", "--embeddings", embeddings, option, old
    result = run_voxveil(*command, status=2, preexec_fn=capped(file_bytes=1000))
    assert f"Cannot write {old}" in result.stderr
    assert "Equal error rate" in result.stderr
    assert (old.read_text(), sorted(tmp_path.iterdir())) == ("kept", [embeddings, old])


def test_ctrl_c_while_writing_keeps_the_old_file(embeddings, tmp_path, monkeypatch):
    study = run_study(StudyInputs(Catalogue(embeddings)), Settings(intervals=False))
    (old := tmp_path / "old").write_text("kept")
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGINT))
    for write in (
        lambda: write_scores(study.evaluations[0], old),
        lambda: write_report(study, old),
        lambda: save_probe(old, np.ones(3)),
    ):
        with pytest.raises(KeyboardInterrupt):
            write()
        assert (old.read_text(), sorted(tmp_path.iterdir())) == ("kept", [embeddings, old])


@pytest.mark.parametrize("poverty", [unprivileged, capped(file_bytes=0)], ids=["closed", "full"])
def test_an_unwritable_output_is_noticed_before_any_work(tmp_path, poverty):
    (damaged := tmp_path / "e.npz").write_text("never reached")
    (folder := tmp_path / "out").mkdir(0o500 if poverty is unprivileged else 0o700)
    command = "evaluate", "--embeddings", damaged, "--scores", folder / "new/scores"
    assert "Cannot write" in run_json(*command, status=2, preexec_fn=poverty)["message"]
    assert not list(folder.iterdir())


def test_odd_paths_are_refused_or_followed(embeddings, tmp_path):
    (loop := tmp_path / "loop").symlink_to("loop")
    for path in (tmp_path / ("x" * 300), embeddings / "scores", loop):
        with pytest.raises(StorageError, match="Cannot write"):
            check_outputs([path], inputs=[])
    with pytest.raises(InvalidInputError, match="too long"):
        Catalogue(tmp_path / ("x" * 300))
    (tmp_path / "utt2spk").write_text("a b\n")
    with pytest.raises(InvalidInputError, match="named twice"):
        check_outputs([tmp_path / "utt2spk"], inputs=Catalogue(embeddings).sources)

    (tmp_path / "utt2spk").unlink()
    (link := tmp_path / "link").symlink_to("scores")
    check_outputs([link], inputs=[])
    write_scores(evaluated(embeddings, intervals=False), link)
    assert (tmp_path / "scores").read_text().startswith("s00/")


@pytest.mark.parametrize(
    ("names", "settings", "problem"),
    [
        (["wav/a/1.wav", "wav/b/1.wav"], {}, "one speaker, wav"),
        (["a/1.wav", "b/1.wav"], {"cross_session": True}, "Cannot tell the session"),
        (["a/1.wav", "b/1.wav"], {"cross_session": True, "trials": Path(".t")}, "the session"),
    ],
)
def test_hopeless_speech_is_refused_before_it_is_embedded(
    tmp_path, monkeypatch, names, settings, problem
):
    monkeypatch.chdir(tmp_path)
    for path in map(Path, names):
        path.parent.mkdir(parents=True)
        path.touch()
    Path(".t").write_text("0 a/1.wav b/1.wav")
    with pytest.raises(InvalidInputError, match=problem):
        evaluate(Catalogue(tmp_path), never_embed, Settings(**settings))


def test_calibrating_into_a_closed_home_is_refused_before_any_work(tmp_path, home):
    with echo_client() as client:
        client.set_threshold(CAMPPLUS, 0.5)
    for path in [*home.rglob("*"), home]:
        path.chmod(0o500)
    (damaged := tmp_path / "e.npz").write_text("never reached")
    command = "calibrate", damaged, "--model", "campplus"
    assert run_json(*command, status=2, preexec_fn=unprivileged)["error"] == "storage"


def test_a_threshold_that_cannot_be_saved_is_still_told(embeddings, monkeypatch):
    def full(card, threshold):
        raise StorageError("The disk is full.")

    with echo_client() as client:
        monkeypatch.setattr(client, "set_threshold", full)
        with pytest.raises(
            StorageError, match=f"is full. The threshold found was {CAMPPLUS.threshold}."
        ):
            calibrate(*study_inputs(embeddings, "campplus"), client=client)


@pytest.mark.usefixtures("model_folder")
def test_a_full_disk_leaves_no_cut_entry_in_the_cache(tmp_path, voices):
    audio, cache = copy_speakers(tmp_path / "speech", voices, 2, 2), tmp_path / "cache"
    command = "evaluate", "--audio", audio, "--cache", cache
    result = run_json(*command, status=2, preexec_fn=capped(file_bytes=500))
    assert f"Cannot write {cache}" in result["message"]
    assert not list(cache.iterdir())


def test_an_entry_that_is_cut_or_garbled_is_made_again(tmp_path):
    save_probe(entry := tmp_path / "entry", np.ones(3, np.float32))
    whole = entry.read_bytes()
    for damaged in [*(whole[:cut] for cut in range(len(whole))), whole.replace(b"}", b"(")]:
        entry.write_bytes(damaged)
        assert load_probe(entry) is None


@pytest.mark.usefixtures("model_folder")
def test_ctrl_c_ends_the_command_and_its_cache_is_whole(speech_folder, tmp_path):
    command = [*VOXVEIL, "evaluate", "--audio", speech_folder / "eval", "--cache", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Embedding") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    entries = list(tmp_path.iterdir())
    assert 0 < len(entries) < 400
    assert all(load_probe(entry) is not None for entry in entries)


@pytest.mark.usefixtures("model_folder")
def test_ctrl_c_does_not_wait_for_the_rest_of_a_long_file(tmp_path, voices):
    samples = np.tile(soundfile.read(voices[0][0], frames=48000)[0], 200)
    soundfile.write(long := tmp_path / "long.wav", samples, 16000)
    model, calls = study_inputs(voices[0][0].parents[1])[1].model, itertools.count()

    class Interrupted:
        card = model.card

        def probe(self, speech):
            if next(calls) == 1:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            return model.probe(speech)

    with pytest.raises(KeyboardInterrupt):
        Acquirer(Interrupted())(
            Recording(str(i), "a", long, (3 * i, 3 * i + 3)) for i in range(200)
        )
    assert next(calls) < 100


def test_a_report_ignores_the_users_plotting_settings(embeddings, tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nfigure.facecolor: 123456\n")
    command = "evaluate", "--embeddings", embeddings, "--report"
    run_voxveil(*command, "theirs.html", cwd=tmp_path)
    write_report(run_study(StudyInputs(Catalogue(embeddings)), Settings()), tmp_path / "plain.html")
    assert (tmp_path / "theirs.html").read_text() == (tmp_path / "plain.html").read_text()
