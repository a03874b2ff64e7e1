"""The server's side: who may do what, its limits, and its memory."""

import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.galleries import numbered
from voxveil._util.framing import pack
from voxveil.api import galleries as api
from voxveil.api.bearers import Bearer
from voxveil.errors import (
    ConflictError,
    InvalidInputError,
    NotAllowedError,
    NotFoundError,
    TooLargeError,
    UnauthorizedError,
)
from voxveil.server.galleries import shard, store


def test_remote_devices_with_keys_and_tokens(
    serve, database_url, tmp_path, vectors, cheap_passphrases
):
    server = serve(database=database_url)
    owner = server.client().gallery("a/b 'c'")
    owner.add_embeddings(numbered(100), vectors[:100])
    token, exported = owner.create_token(), owner.export_key("a long passphrase")
    assert [listed.id for listed in owner.tokens()] == [token.id]

    client = server.client(api_key=None, home=tmp_path / "kitchen")
    kitchen = client.gallery(owner.name, token=token.token)
    kitchen.import_key(exported, "a long passphrase")
    kitchen.add_embeddings(["guest"], vectors[150:151])
    assert owner.search(vectors[150])[0].speaker == "guest"

    server.stop()
    server.start()
    assert kitchen.search(vectors[7])[0].speaker == "voice 7"

    elsewhere = client.gallery("another", token=token.token)
    for job in (kitchen.delete, kitchen.create_token, elsewhere.names):
        with pytest.raises(UnauthorizedError):
            job()
    stranger = server.client(api_key=server.new_key("other")).gallery(owner.name)
    assert stranger.tokens() == []
    for job in (stranger.names, stranger.delete, lambda: stranger.revoke_token(token.id)):
        with pytest.raises(NotFoundError):
            job()

    with pytest.raises(NotAllowedError):
        owner._remote.call(api.COMMIT, commit_of(owner, gallery=owner.name, scheme="agree"))

    owner.revoke_token(token.id)
    with pytest.raises(UnauthorizedError, match="revoked"):
        kitchen.search(vectors[0])
    owner.create_token()
    owner.delete()
    assert owner.tokens() == []
    assert "guest" not in server.log_text()


@pytest.fixture
def call(device):
    return device()._device.link.call


def commit_of(gallery, /, **changes):
    version = gallery._tracker.newest()
    fields = {"gallery": "default", "scheme": "bgv", "base": version.manifest_id}
    ids = {"manifest": version.manifest_id, "blocks": version.manifest.block_ids[0]}
    return api.CommitRequest(**fields | ids | {"pages": version.manifest.page_ids[0]} | changes)


def test_a_token_opens_no_other_gallery_by_any_operation(device, gallery, call):
    token = Bearer.parse(device().gallery("other").create_token().token)
    commit = commit_of(gallery)
    search = api.SearchHeader(gallery="default", manifest=commit.manifest)
    requests = {
        api.HEAD: api.HeadRequest(gallery="default"),
        api.FETCH_PARTS: api.FetchPartsRequest(gallery="default", parts=[commit.manifest]),
        api.STAGE: api.with_header(commit, b"part"),
        api.COMMIT: commit,
        api.SEARCH: api.with_header(search, b"query"),
    }
    for operation, request in requests.items():
        with pytest.raises(UnauthorizedError, match="another gallery"):
            call(operation, request, token)


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"base": None}, ConflictError),
        ({"base": bytes(32)}, ConflictError),
        ({"gallery": "other"}, ConflictError),
        ({"manifest": bytes(32)}, InvalidInputError),
        ({"blocks": bytes(33)}, InvalidInputError),
        ({"scheme": "unheard-of"}, NotAllowedError),
        ({"scheme": "zk-cosine"}, InvalidInputError),
    ],
)
def test_a_bad_commit_changes_nothing(gallery, call, changes, error):
    with pytest.raises(error):
        call(api.COMMIT, commit_of(gallery, **changes))
    assert gallery.describe().version == 1


def test_a_gallery_cannot_change_its_scheme(device, gallery):
    link = device()._device.link
    with pytest.raises(InvalidInputError, match="cannot be changed"):
        link.call(api.COMMIT, commit_of(gallery, scheme="agree"))


def test_limits(gallery, call, monkeypatch):
    commit = commit_of(gallery)
    with pytest.raises(InvalidInputError, match="1 to 128"):
        call(api.STAGE, api.with_header(commit, *[b""] * 129))
    with pytest.raises(TooLargeError):
        call(api.STAGE, api.with_header(commit, bytes(api.MAX_PART_BYTES + 1)))
    monkeypatch.setattr(api, "MAX_TRANSFER_BYTES", 100_000)
    with pytest.raises(TooLargeError):
        call(api.FETCH_PARTS, api.FetchPartsRequest(gallery="default", parts=[commit.blocks] * 2))
    monkeypatch.setattr(store, "_MAX_PARTS", 5)
    with pytest.raises(TooLargeError):
        call(api.STAGE, api.with_header(commit, b"a sixth part"))


def test_any_bytes_get_a_clear_error(gallery, call):
    header = api.SearchHeader(gallery="default", manifest=commit_of(gallery).manifest)
    bodies = st.binary() | st.lists(st.binary()).map(lambda fields: pack(*fields))

    @settings(suppress_health_check=list(HealthCheck))
    @given(bodies | st.binary().map(lambda query: api.with_header(header, query)))
    def check(body):
        for operation in (api.SEARCH, api.STAGE):
            with pytest.raises(InvalidInputError):
                call(operation, body)

    check()


def test_only_new_blocks_are_loaded_and_idle_galleries_are_let_go(device, vectors, monkeypatch):
    loaded, parts = [], store.GalleryStore.parts
    client = device()
    first, second = client.gallery("first"), client.gallery("second")
    for gallery in (first, second):
        gallery.add_embeddings(numbered(40), vectors[:40])

    def loads_of(gallery):
        loaded.clear()
        with monkeypatch.context() as patch:
            patch.setattr(store.GalleryStore, "parts", lambda *a: loaded.append(1) or parts(*a))
            gallery.search(vectors[0])
        return len(loaded)

    assert [loads_of(gallery) for gallery in (first, second, first)] == [3, 3, 0]
    monkeypatch.setattr(shard, "IDLE_BYTES", 0)
    first.remove("voice 0")
    assert [loads_of(gallery) for gallery in (first, first, second)] == [1, 0, 3]


def test_a_small_gallery_imports_nothing_heavy_and_a_server_needs_no_seal():
    script = """
import sys
from voxveil.server.galleries import service
from voxveil.schemes.search.bgv import BGV
assert "seal" not in sys.modules and "voxveil.audio" not in sys.modules
from voxveil import Client
gallery = Client().gallery()
gallery.add_embeddings(["a"], [[1.0]])
for _ in range(3):
    gallery.search([1.0])
assert not {"numba", "ray", "scipy", "onnxruntime", "voxveil.research"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
