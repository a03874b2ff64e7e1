"""Imports from `.npz` files and from recordings."""

import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.galleries import Meddler, numbered
from voxveil._util.npz import read_npz
from voxveil.api import galleries as api
from voxveil.device.gallery import embeddings, importing
from voxveil.errors import InvalidInputError, StorageError, TooLargeError, UnavailableError

EYE = np.eye(2)


@pytest.mark.parametrize(
    "arrays",
    [
        {"names": ["1", "2"], "vectors": EYE},
        {"speakers": ["1", "2"], "embeddings": EYE.astype(np.float16)},
        {"names": [b"1", b"2"], "vectors": np.asfortranarray(EYE), "seconds": [3, 4]},
        {"names": [1, 2], "vectors": EYE.astype(">i4")},
        {"names": ["1", "2"], "files": ["a", "b"], "vectors": EYE, "other": EYE * 0},
        {"1": EYE[0], "2": EYE[1]},
    ],
)
def test_the_usual_forms_of_a_file(device, tmp_path, arrays):
    np.savez(tmp_path / "voices.npz", **arrays)
    gallery = device().gallery()
    assert gallery.import_embeddings(tmp_path / "voices.npz").added == 2
    assert [hit.speaker for hit in gallery.search([0, 1])] == ["2", "1"]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({}, "must hold"),
        ({"vectors": EYE}, "must hold"),
        ({"a": ["1", "2"], "b": ["3", "4"], "vectors": EYE}, "must hold"),
        ({"names": np.array(["1", "2"], object), "vectors": EYE}, "never loaded"),
        ({"names": [0.5, 1.5], "vectors": EYE}, "text or whole numbers"),
        ({"names": [b"\xff", b"a"], "vectors": EYE}, "UTF-8"),
        ({"names": ["1", "1"], "vectors": EYE}, "Average"),
        ({"1": [1, 2], "2": [1]}, "different lengths"),
    ],
)
def test_a_file_that_will_not_do_says_why(device, tmp_path, arrays, cause):
    np.savez(tmp_path / "voices.npz", **arrays)
    with pytest.raises(InvalidInputError, match=cause):
        device().gallery().import_embeddings(tmp_path / "voices.npz")


def test_a_missing_or_huge_file_is_refused(device, tmp_path, monkeypatch):
    with pytest.raises(StorageError, match="No such file"):
        device().gallery().import_embeddings(tmp_path / "voices.npz")
    np.savez_compressed(tmp_path / "voices.npz", vectors=np.zeros((1000, 256)))
    monkeypatch.setattr(embeddings, "MAX_FILE_BYTES", 1 << 20)
    with pytest.raises(TooLargeError):
        device().gallery().import_embeddings(tmp_path / "voices.npz")


@given(st.integers(0, 10_000), st.binary(min_size=1, max_size=4))
def test_a_damaged_file_reads_the_same_or_gives_a_clear_error(position, noise):
    np.savez(file := io.BytesIO(), vectors=EYE)
    file.seek(position % file.tell())
    file.write(noise)
    with suppress(InvalidInputError):
        assert all((array == EYE).all() for array in read_npz(file, 1 << 20, "It").values())


def test_an_import_that_is_cut_off_resumes(device, tmp_path, vectors, monkeypatch):
    monkeypatch.setattr(importing, "VECTORS_A_COMMIT", 30)
    np.savez(file := tmp_path / "voices.npz", names=numbered(200), vectors=vectors)
    reports, commits = [], []

    def fail_the_third(request, send):
        commits.append(request)
        if len(commits) == 3:
            raise UnavailableError("gone")
        return send(request)

    client = device(progress=lambda *report: reports.append(report))
    Meddler(client).on(api.COMMIT, fail_the_third)
    gallery = client.gallery()
    with pytest.raises(UnavailableError):
        gallery.import_embeddings(file)
    assert gallery._tracker.newest().manifest.capacity == 32  # laid out for all of them at once

    assert gallery.import_embeddings(file) == importing.Imported(added=140, skipped=60)
    assert reports[-1] == ("Importing", 200, 200)
    assert gallery.names() == sorted(numbered(200))
    assert gallery.search(vectors[170])[0].speaker == "voice 170"

    np.savez(file, names=["voice 1"], vectors=-vectors[:1])
    assert gallery.import_embeddings(file, replace=True).added == 1
    assert gallery.search(-vectors[0])[0].speaker == "voice 1"


def test_speakers_who_cannot_be_added_do_not_stop_the_rest(device, voices, model_folder):
    gallery = device().gallery()
    speakers = {"a": [b"not audio", *voices[0][:3]], "b": [b"not audio"], "c": voices[1][:3]}
    result = gallery.import_speakers(speakers)
    assert (result.added, list(result.failed), len(result.ignored_recordings)) == (2, ["b"], 2)

    again = gallery.import_speakers({"a": ["never read"], "b": voices[2][:3]})
    assert again == importing.Imported(added=1, skipped=1)
    assert [gallery.identify(voice[0]).speaker for voice in voices[:3]] == ["a", "c", "b"]
