"""Training and reproducing on a disk that is full or read-only, and under Ctrl-C."""

import errno
import itertools
import os
import shutil
import sys
from pathlib import Path

import pytest

from support.caps import capped, unprivileged
from support.environment import run_voxveil
from support.mixtures import made_up_gmm
from support.signals import DEMO
from voxveil.cli.app import main
from voxveil.errors import InvalidInputError, ModelError, StorageError
from voxveil.lab.training import gmm
from voxveil.lab.training.settings import Trained
from voxveil.modelfile import ModelFile
from voxveil.models.loading import load_model
from voxveil.research.fmpm_caes.training.checkpoint import Checkpoint, resuming
from voxveil.research.reproduction.report import Report

OLD_MODEL = Path(__file__).parents[2] / "models/samples/gmm.npz"
FAULTS = [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")]


@pytest.fixture
def speech(tmp_path):
    """Too little for any job, so an error about the disk shows that it was checked first."""
    return shutil.copytree(DEMO, tmp_path / "speech/alice").parent


def fail_at_write(monkeypatch, number, fault):
    countdown = itertools.count(number, -1)

    def fsync(descriptor):
        if next(countdown) == 0:
            raise fault

    monkeypatch.setattr(os, "fsync", fsync)


@pytest.mark.parametrize("job", ["train", "reproduce"])
@pytest.mark.parametrize(
    ("mode", "poverty", "cause"),
    [(0o500, unprivileged, "permissions"), (0o700, capped(file_bytes=100_000), "too large")],
    ids=["read-only", "full"],
)
def test_a_bad_place_is_noticed_before_any_work(job, mode, poverty, cause, speech, tmp_path):
    (out := tmp_path / "out").mkdir(mode)
    arguments = {
        "train": ("gmm", speech, "--out", out / "model.npz"),
        "reproduce": ("agree", "--background", speech, "--audio", DEMO, "--out", out),
    }
    message = run_voxveil(job, *arguments[job], status=2, preexec_fn=poverty).stderr
    assert f"Cannot write to {out}" in message
    assert cause in message
    assert not list(out.iterdir())


def test_a_failed_search_leaves_no_checkpoint(speech, tmp_path):
    run = run_voxveil("train", "fmpm", speech, "--out", tmp_path / "fmpm.npz", status=2)
    assert "needs 12 speakers" in run.stderr
    assert list(tmp_path.iterdir()) == [speech]


@pytest.mark.parametrize("fault", FAULTS, ids=["ctrl-c", "full"])
def test_a_fault_at_each_write_leaves_a_whole_model(fault, speech, tmp_path, monkeypatch, capsys):
    file, rates = made_up_gmm().file, {"held_out_speakers": 4}
    new = ModelFile(file.card.model_copy(update={"measures": rates}), file.arrays)
    monkeypatch.setattr(gmm, "train_gmm", lambda *_, **__: Trained(new, {}))
    out = Path(shutil.copy(OLD_MODEL, tmp_path))
    monkeypatch.setattr(sys, "argv", ["voxveil", "train", "gmm", str(speech), "--out", str(out)])
    outcomes = []
    for write in range(4):
        fail_at_write(monkeypatch, write, fault)
        with pytest.raises(SystemExit) as stop:
            main()
        outcomes.append((bool(stop.value.code), load_model(out).card == new.card))
        assert set(tmp_path.iterdir()) == {speech, out}
    assert outcomes == [(True, False), (True, False), (True, True), (False, True)]
    assert "Traceback" not in capsys.readouterr().err


@pytest.mark.parametrize("fault", FAULTS, ids=["ctrl-c", "full"])
def test_a_fault_while_saving_keeps_the_earlier_checkpoint(fault, tmp_path, monkeypatch):
    with resuming(path := tmp_path / "search") as checkpoint:
        checkpoint.remember("first", lambda: [0.5])
    fail_at_write(monkeypatch, 0, fault)
    with pytest.raises((KeyboardInterrupt, StorageError)), resuming(path) as checkpoint:
        checkpoint.remember("second", lambda: [0.25])
    assert Checkpoint(path).remember("first", list) == [0.5]
    assert list(tmp_path.iterdir()) == [path]


def test_a_stopped_reproduction_leaves_the_earlier_report_alone(tmp_path):
    (tmp_path / "plot.png").write_text("earlier")
    with Report("method", tmp_path).figure("plot", "Title"):
        pass
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("length", [0, 2, 60, -1])
def test_a_truncated_model_or_checkpoint_says_so(length, tmp_path):
    (path := tmp_path / "cut.npz").write_bytes(OLD_MODEL.read_bytes()[:length])
    with pytest.raises(ModelError, match=r"cut\.npz"):
        load_model(path)
    with resuming(path := tmp_path / "search") as checkpoint:
        checkpoint.remember("first", lambda: [0.5])
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InvalidInputError, match="Move it away"):
        Checkpoint(path)
