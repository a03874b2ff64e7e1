"""Each stated limit, at it and just past it. The largest are lowered to keep this quick."""

import numpy as np
import pytest

from support.caps import capped
from support.corpora import made_up, run_json, save, study_inputs
from voxveil.errors import InvalidInputError, TooLargeError
from voxveil.lab.calibration import MIN_FAR, calibrate
from voxveil.lab.corpus import MAX_DEPTH, recordings_under
from voxveil.lab.inputs import embeddings, recording, trial_list
from voxveil.lab.inputs.embeddings import MAX_DIMENSION, read_embeddings
from voxveil.lab.inputs.groups import MAX_GROUPS, read_groups
from voxveil.lab.inputs.kaldi import read_utt2spk
from voxveil.lab.inputs.lists import MAX_LINE
from voxveil.lab.inputs.trial_list import read_trial_list
from voxveil.lab.leaks.audit import MAX_SPEAKERS, Auditor


def holds_up_to(limit, attempt, error=TooLargeError):
    assert attempt(limit)
    with pytest.raises(error, match=f"{limit:,}"):
        attempt(limit + 1)


def listing(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


@pytest.mark.parametrize("before", [0, 1365])
def test_the_length_of_a_line_wherever_it_lies(tmp_path, before):
    def read(length):
        lines = ["1 a b"] * before + ["0 a ".ljust(length, "c"), "1 a b"]
        return read_trial_list(listing(tmp_path / "t", lines))

    holds_up_to(MAX_LINE, read)


def test_the_number_of_trials(tmp_path, monkeypatch):
    monkeypatch.setattr(trial_list, "MAX_TRIALS", 1000)
    holds_up_to(1000, lambda n: read_trial_list(listing(tmp_path / "t", ["1 a b"] * n)))


def test_the_number_of_recordings_in_every_kind_of_input(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "MAX_RECORDINGS", 9)

    def folder(count):
        for number in range(count):
            (tmp_path / f"{number}.wav").touch()
        return recordings_under(tmp_path)

    def lines(name, form, count):
        return listing(tmp_path / name, map(form.format, range(count)))

    holds_up_to(9, folder)
    holds_up_to(9, lambda n: read_trial_list(lines("t", "1 u0 u{}", n)))
    holds_up_to(9, lambda n: read_utt2spk(lines("u", "u{} a", n)))
    holds_up_to(9, lambda n: read_embeddings(lines("e.ark", "u{} [ 1 ]", n), {}))
    holds_up_to(9, lambda n: read_embeddings(save(tmp_path / "e.npz", made_up(n, 1, 1)), {}))


def test_the_depth_of_folders_and_the_number_of_groups(tmp_path):
    def nested(depth):
        (deepest := tmp_path.joinpath(*"d" * depth)).mkdir(parents=True)
        (deepest / "1.wav").touch()
        return recordings_under(tmp_path)

    holds_up_to(MAX_DEPTH, nested)
    groups = tmp_path / "g"
    holds_up_to(MAX_GROUPS, lambda n: read_groups(listing(groups, (f"{i} {i}" for i in range(n)))))


def test_the_length_of_an_embedding(tmp_path):
    def read(length):
        return read_embeddings(save(tmp_path / "e.npz", {"a": np.ones(length)}), {})

    holds_up_to(MAX_DIMENSION, read, InvalidInputError)


def test_small_files_cannot_unfold_past_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(embeddings, "MAX_BYTES", 1 << 20)
    ark = listing(tmp_path / "one.ark", [f"a [ {'1 ' * 1024}]"])
    np.savez(tmp_path / "e.npz", speakers=range(257), vectors=np.ones((257, 1024), np.int8))
    assert read_embeddings(listing(tmp_path / "e.scp", (f"{i} {ark}:2" for i in range(256))), {})
    listing(tmp_path / "e.scp", (f"{i} {ark}:2" for i in range(257)))
    for name in ("e.npz", "e.scp"):
        with pytest.raises(TooLargeError, match="over 1 MiB"):
            read_embeddings(tmp_path / name, {})


def test_an_archive_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "e.ark").open("wb") as file:
        file.truncate(embeddings.MAX_BYTES + 1)
    poor = capped(megabytes=1000, cpu_seconds=20)
    result = run_json("evaluate", "--embeddings", tmp_path / "e.ark", status=2, preexec_fn=poor)
    assert "4,096 MiB" in result["message"]


def test_an_audits_speakers_and_a_calibrations_rate(tmp_path):
    speech = study_inputs(save(tmp_path / "e.npz", made_up(noise=0.2, dimension=2000)))
    holds_up_to(MAX_SPEAKERS, lambda n: Auditor.prepare(*speech, speakers=n), InvalidInputError)
    assert calibrate(*speech, far=MIN_FAR).far == 0
    with pytest.raises(InvalidInputError, match="below 1e-09"):
        calibrate(*speech, far=1e-320)
