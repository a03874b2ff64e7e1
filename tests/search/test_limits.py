"""The limits in docs/identification.md, at their real values."""

import zipfile

import numpy as np
import pytest

from support.caps import capped
from support.environment import run_voxveil
from support.galleries import numbered, random_vectors
from voxveil._util.names import MAX_NAME_LENGTH
from voxveil.api import galleries as api
from voxveil.device.gallery import importing
from voxveil.device.gallery.embeddings import MAX_FILE_BYTES
from voxveil.errors import InvalidInputError
from voxveil.schemes.search.layout import MAX_DIMENSION
from voxveil.schemes.search.parts import part_id

SMALL_MACHINE = capped(megabytes=250, cpu_seconds=30)


@pytest.fixture(autouse=True)
def _one_thread(monkeypatch):
    """Otherwise the memory would depend on this machine's cores."""
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")


def test_the_longest_names_and_vectors_import_and_longer_ones_are_refused(tmp_path):
    file, vectors = tmp_path / "voices.npz", random_vectors(70, MAX_DIMENSION + 1)
    names = [f"{number:😀>{MAX_NAME_LENGTH}}" for number in range(70)]
    for cause, arrays in {
        "1 to 256 values": {"names": names, "vectors": vectors},
        "1 to 256 characters": {"names": [f"{n}." for n in names], "vectors": vectors[:, 1:]},
    }.items():
        np.savez(file, **arrays)
        assert cause in run_voxveil("gallery", "import", file, status=2).stderr
    np.savez(file, names=names, vectors=vectors[:, 1:])
    run_voxveil("gallery", "import", file, preexec_fn=SMALL_MACHINE)
    assert run_voxveil("gallery", "list").stdout.split() == sorted(names)


def test_a_file_that_would_unpack_past_the_limit_is_refused_unread(tmp_path):
    with zipfile.ZipFile(file := tmp_path / "voices.npz", "w") as archive:
        archive.writestr("vectors.npy", b"")
        archive.infolist()[0].file_size = MAX_FILE_BYTES + 1
    refusal = run_voxveil("gallery", "import", file, status=2, preexec_fn=SMALL_MACHINE)
    assert "8,192 MiB" in refusal.stderr


def test_a_larger_import_makes_no_more_commits(device, vectors, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "VECTORS_A_COMMIT", 1)
    np.savez(file := tmp_path / "voices.npz", names=numbered(129), vectors=vectors[:129])
    gallery = device().gallery()
    assert gallery.import_embeddings(file).added == gallery.describe().voices == 129
    assert 1 < gallery.describe().version <= importing.MOST_COMMITS


def test_a_passphrase_names_the_memory_that_it_lacks(gallery, database, tmp_path):
    env = {"VOXVEIL_HOME": tmp_path / "first", "VOXVEIL_DATABASE": database}
    arguments = "gallery", "export-key", tmp_path / "key", "--passphrase", "12 letters.."
    assert "256 MiB" in run_voxveil(*arguments, env=env, status=2, preexec_fn=SMALL_MACHINE).stderr
    run_voxveil(*arguments, env=env, preexec_fn=capped(megabytes=500, cpu_seconds=30))


def test_a_server_commits_the_most_blocks_and_no_more(serve):
    """One small part stands for every block and page, since the server cannot tell."""
    call, id_ = serve().client()._device.link.call, part_id(b"part")
    header = api.StageHeader(gallery="default", scheme="bgv", base=None)
    call(api.STAGE, api.with_header(header, b"part"))
    ids = id_ * api.MAX_BLOCKS
    fields = dict(header, manifest=id_, blocks=ids, pages=ids)
    with pytest.raises(InvalidInputError, match="blocks"):
        call(api.COMMIT, api.CommitRequest.model_construct(**fields | {"blocks": ids + id_}))
    call(api.COMMIT, api.CommitRequest(**fields))
    assert b"part" in call(api.HEAD, api.HeadRequest(gallery="default"))
