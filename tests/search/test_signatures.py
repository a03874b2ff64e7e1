"""A token changes a gallery only together with the gallery's key."""

from dataclasses import replace

import pytest

from support.galleries import Meddler
from voxveil._util.framing import unpack
from voxveil.api import galleries as api
from voxveil.api.bearers import Bearer
from voxveil.device.gallery.remote import Remote, Upload
from voxveil.errors import NotAllowedError, StorageError, UnauthorizedError
from voxveil.schemes.search.parts import part_id

PASSPHRASE = "a long passphrase"


@pytest.fixture
def token(gallery):
    return gallery.create_token().token


@pytest.fixture
def call(device, token):
    link = device("no key")._device.link
    return lambda operation, request: link.call(operation, request, Bearer.parse(token))


@pytest.fixture
def kitchen(device, gallery, token, cheap_passphrases):
    joined = device("kitchen").gallery(token=token)
    joined.import_key(gallery.export_key(PASSPHRASE), PASSPHRASE)
    return joined


def forget_the_writer_key(sql):
    with sql:
        sql.execute("UPDATE galleries SET writer_key = NULL")


@pytest.mark.parametrize("registered", [True, False])
@pytest.mark.parametrize("signed", [True, False])
def test_a_token_alone_can_neither_stage_nor_commit(device, gallery, call, sql, registered, signed):
    (other := device().gallery("other")).add_embeddings(["a"], [[1.0]])
    key, base = other._tracker.newest().key, gallery._tracker.newest()
    if not registered:
        forget_the_writer_key(sql)
    before = list(sql.iterdump())

    def sent(message, statement):
        return message.model_copy(update={"signature": key.sign(statement) if signed else None})

    header = api.StageHeader(gallery="default", scheme="bgv", base=base.manifest_id)
    with pytest.raises(NotAllowedError):
        call(
            api.STAGE, api.with_header(sent(header, header.stage_statement([part_id(b"x")])), b"x")
        )
    # Naming one part that is there already would delete all the others.
    ids = dict.fromkeys(("manifest", "blocks", "pages"), base.manifest.page_ids[0])
    commit = api.CommitRequest(**dict(header), **ids, writer_key=key.writer_key)
    with pytest.raises(NotAllowedError):
        call(api.COMMIT, sent(commit, commit.commit_statement()))
    claim = {"gallery": "default", "manifest": base.manifest_id, "writer_key": key.writer_key}
    with pytest.raises(UnauthorizedError):
        call(api.REGISTER_WRITER, api.RegisterWriterRequest(**claim))
    assert list(sql.iterdump()) == before


@pytest.mark.parametrize("field", ["manifest", "blocks", "pages", "writer_key"])
def test_a_signature_covers_all_of_a_commit(gallery, kitchen, field):
    change = {field: gallery._tracker.newest().manifest.block_ids[1]}
    Meddler(kitchen).on(api.COMMIT, lambda request, send: send(request.model_copy(update=change)))
    with pytest.raises(NotAllowedError, match="not signed"):
        kitchen.remove("voice 0")


def test_a_signature_covers_the_staged_parts(kitchen):
    def swap(request, send):
        header = api.StageHeader.model_validate_json(unpack(request)[0])
        return send(api.with_header(header, b"junk"))

    Meddler(kitchen).on(api.STAGE, swap)
    with pytest.raises(NotAllowedError, match="not signed"):
        kitchen.remove("voice 0")


def test_the_right_to_write_follows_a_new_key(device, gallery, kitchen, token):
    old = kitchen._tracker.newest().key
    kitchen.rekey()
    kitchen.remove("voice 0")
    newest = kitchen._tracker.newest()
    remote = Remote(device()._device.link, "default", Bearer.parse(token))
    upload = Upload(remote, "bgv", replace(newest, key=old))
    upload.add(b"junk")
    with pytest.raises(NotAllowedError, match="not signed"):
        upload.flush()


def test_a_token_can_make_its_gallery_and_go_on_writing(device, vectors):
    token = device().gallery("new").create_token().token
    made = device("kitchen").gallery("new", token=token)
    for name in "ab":
        made.add_embeddings([name], vectors[:1])
    assert made.names() == ["a", "b"]


def test_a_gallery_without_a_writer_key_gets_it_when_its_owner_looks(device, kitchen, sql, vectors):
    forget_the_writer_key(sql)
    assert kitchen.search(vectors[3])[0].speaker == "voice 3"
    with pytest.raises(NotAllowedError, match="`voxveil gallery list` once with the API key"):
        kitchen.remove("voice 0")
    device().gallery().names()
    kitchen.remove("voice 0")
    assert len(kitchen.names()) == 19


def test_a_late_registration_does_not_bring_back_an_old_key(device, gallery, kitchen):
    def overtake(request, send):
        kitchen.rekey()
        return send(request)

    Meddler(client := device()).once(api.REGISTER_WRITER, overtake)
    client.gallery().names()
    kitchen.remove("voice 0")
    assert len(kitchen.names()) == 19


def test_a_registration_that_fails_does_not_stop_a_search(device, gallery, vectors):
    def fail(request, send):
        raise StorageError("The database is read-only.")

    Meddler(client := device()).on(api.REGISTER_WRITER, fail)
    assert client.gallery().search(vectors[3])[0].speaker == "voice 3"
