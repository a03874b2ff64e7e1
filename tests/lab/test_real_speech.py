"""Evaluation from audio, with the default model."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from support.corpora import copy_speakers, evaluated, run_json, study_inputs
from support.environment import run_voxveil
from voxveil.audio.speech import read_speech
from voxveil.cards import CAMPPLUS
from voxveil.lab.acquisition import Acquirer
from voxveil.lab.acquisition.cache import load_probe
from voxveil.lab.evaluation import evaluate
from voxveil.lab.metrics import eer
from voxveil.models.loading import load_model

pytestmark = pytest.mark.usefixtures("model_folder")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, voices):
    return copy_speakers(tmp_path_factory.mktemp("speech"), voices, speakers=4, clips=3)


class Counting:
    def __init__(self, model):
        self.calls, self._model = [], model

    def __getattr__(self, name):
        return getattr(self._model, name)

    def probe(self, speech):
        self.calls.append(None)
        return self._model.probe(speech)


def test_the_command_on_a_folder_with_bad_files(folder, tmp_path):
    messy = shutil.copytree(folder, tmp_path / "messy")
    soundfile.write(messy / "116/silent.wav", np.zeros(48000), 16000)
    (messy / "116/text.wav").write_text("not audio")
    (messy / "116/gone.wav").symlink_to(tmp_path / "nowhere")
    (messy / "loose.wav").write_text("")
    options = "--audio", messy, "--scheme", "zk-cosine", "--sample", "20"
    result = run_json("evaluate", *options, "--scores", tmp_path / "scores")
    assert (result["targets"], result["impostors"]) == (12, 54)
    assert result["threshold"] == CAMPPLUS.threshold
    assert (result["eer"], result["min_dcf"], result["far"]) == (0, 0, 0)
    assert result["frr"] < 0.2
    assert {Path(failure["name"]).stem for failure in result["failures"]} == {
        "silent", "text", "gone", "loose",
    }  # fmt: skip
    protected = result["protected"]
    assert (protected["trials"], protected["decisions_changed"]) == (20, 0)
    assert 0 < protected["max_score_error"] < 0.005
    assert len((tmp_path / "scores").read_text().splitlines()) == 66


def test_the_default_path_needs_no_extra(folder):
    absent = ["scipy", "sklearn", "matplotlib", "jinja2", "kaldiio", "numba"]
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent}));"
        "from voxveil.cli.app import main; main()"
    )
    command = [sys.executable, "-c", program, "evaluate", "--audio", folder]
    done = subprocess.run([*command, "--scheme", "zk-cosine", "--sample", "2"], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"Equal error rate" in done.stdout
    done = subprocess.run([*command, "--report", folder / "r.html"], capture_output=True)
    assert b"voxveil[lab]" in done.stderr


def test_kaldi_segments_score_as_the_files_they_were_joined_from(folder, tmp_path):
    scp, segments, utt2spk, whole = [], [], [], evaluated(folder)
    for speaker in sorted(folder.iterdir()):
        clips = {path.stem: soundfile.read(path)[0] for path in sorted(speaker.iterdir())}
        soundfile.write(
            tmp_path / f"{speaker.name} all.wav", np.concatenate([*clips.values()]), 16000
        )
        scp.append(f"r{speaker.name} {speaker.name} all.wav")
        ends = np.cumsum([len(samples) / 16000 for samples in clips.values()])
        for name, start, end in zip(clips, [0, *ends], [*ends[:-1], -1], strict=False):
            segments.append(f"{name} r{speaker.name} {start} {end}")
            utt2spk.append(f"{name} {speaker.name}")
    segments.append("late r116 900 905")
    utt2spk += ["late 116", "unlisted 116"]
    for name, lines in {"wav.scp": scp, "segments": segments[::-1], "utt2spk": utt2spk}.items():
        (tmp_path / name).write_text("\r\n".join(lines), "utf-8-sig")
    result = evaluated(tmp_path)
    np.testing.assert_allclose(result.scores, whole.scores, atol=0.05)
    assert {failure.name for failure in result.failures} == {"late", "unlisted"}


def test_each_file_is_embedded_once_and_a_cache_resumes(folder, tmp_path):
    catalogue, acquire = study_inputs(folder)
    model, cache = Counting(acquire.model), tmp_path / "cache"
    Acquirer(model, cache)(catalogue.recordings[:5] * 2)
    assert len(model.calls) == 5
    next(cache.iterdir()).write_bytes(b"damaged")
    resumed = evaluate(catalogue, Acquirer(model, cache))
    assert len(model.calls) == 12 + 1
    np.testing.assert_array_equal(resumed.scores, evaluate(catalogue, acquire).scores)
    assert all(path.stat().st_mode & 0o077 == 0 for path in [cache, *cache.iterdir()])

    model.card = CAMPPLUS.model_copy(update={"front_end": "another"})
    Acquirer(model, cache)(catalogue.recordings[:1])
    assert len(model.calls) == 14


def test_a_stored_cache_entry_opens():
    assert load_probe(Path(__file__).parent / "samples/probe-v1.npy").tolist() == [0, 1, 0]


def test_a_model_that_scores_frames(folder, tmp_path):
    names = [path.relative_to(folder) for path in sorted(folder.glob("*/*"))]
    lines = (f"{int(a.parent == b.parent)} {a} {b.stem}\n" for a in names[::3] for b in names[1::3])
    (tmp_path / "trials").write_text("".join(lines))
    options = "--audio", folder, "--trials", tmp_path / "trials", "--model", "gmm"
    result = run_json("evaluate", *options, "--scheme", "plain")
    assert (result["targets"], result["impostors"], result["protected"]["trials"]) == (4, 12, 16)
    assert result["protected"]["decisions_changed"] == 0
    model = load_model("gmm")
    enrolled, tested = ([model.probe(read_speech(folder / n)) for n in names[i::3]] for i in (0, 1))
    scores = np.array([[model.score(model.template([e]), t) for t in tested] for e in enrolled])
    own = np.eye(4, dtype=bool)
    assert scores[own].mean() > scores[~own].mean()
    assert result["eer"] == pytest.approx(eer(scores[own], scores[~own]))
    refused = run_voxveil("evaluate", *options, "--scheme", "zk-cosine", status=2)
    assert "needs a model of the kind 'embedding'" in refused.stderr
