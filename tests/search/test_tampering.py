"""A server that alters, rolls back or forks a gallery is caught."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.galleries import Meddler, numbered
from voxveil._util.framing import pack, unpack
from voxveil.api import galleries as api
from voxveil.device.gallery import retry
from voxveil.errors import ConflictError, NotFoundError, TamperingError, UnauthorizedError


def overwrite(sql, part_id, data):
    with sql:
        sql.execute("UPDATE gallery_parts SET data = ? WHERE id = ?", (data, part_id))


def first_part(gallery, kind):
    part_id = getattr(gallery._tracker.newest().manifest, kind)[0]
    return part_id, gallery._remote.part(part_id)


def test_a_rollback_is_caught_until_it_is_trusted(device, gallery, back_up, vectors):
    restore = back_up()
    gallery.remove("voice 3")
    restore()
    for opened in (gallery, device().gallery()):
        with pytest.raises(TamperingError, match="rolled back"):
            opened.search(vectors[3])
    with pytest.raises(TamperingError, match="rolled back"):
        gallery.add_embeddings(["new"], vectors[30:31])
    gallery.trust()
    assert gallery.search(vectors[3])[0].speaker == "voice 3"


def test_a_long_running_process_heeds_what_another_has_seen(device, gallery, back_up, vectors):
    restore = back_up()
    device().gallery().remove("voice 3")
    restore()
    with pytest.raises(TamperingError, match="rolled back"):
        gallery.search(vectors[3])


@pytest.mark.parametrize("writes", [1, 2, 3])
def test_a_fork_is_caught_however_far_it_has_grown(device, gallery, join, back_up, writes):
    second, restore = join(device("second")), back_up()
    gallery.remove("voice 0")
    restore()
    for name in numbered(writes, 5):
        second.remove(name)
    with pytest.raises(TamperingError, match="another history"):
        gallery.names()


def test_a_write_is_not_committed_over_a_fork(device, gallery, back_up, vectors):
    restore, twin = back_up(), device().gallery()

    def fork(request, send):
        twin.remove("voice 0")
        restore()
        return send(request)

    Meddler(client := device()).once(api.STAGE, fork)
    with pytest.raises(TamperingError, match="rolled back"):
        client.gallery().remove("voice 1")


def test_honest_writes_by_others_are_followed(device, gallery, join, vectors):
    second = join(device("second"))
    for name in numbered(4):
        second.remove(name)
    assert len(gallery.search(vectors[0], top=99)) == 16


def test_a_joining_device_is_not_shown_an_older_gallery(device, gallery, back_up, join):
    restore = back_up()
    gallery.remove("voice 3")
    exported = gallery.export_key("a long passphrase")
    restore()
    with pytest.raises(TamperingError, match="rolled back"):
        device("second").gallery().import_key(exported, "a long passphrase")


def test_importing_an_old_export_does_not_undo_the_pin(gallery, back_up, cheap_passphrases):
    restore, exported = back_up(), gallery.export_key("a long passphrase")
    gallery.remove("voice 3")
    restore()
    with pytest.raises(TamperingError, match="rolled back"):
        gallery.import_key(exported, "a long passphrase")


def test_a_vanished_gallery_is_not_silently_made_again(gallery, sql, vectors):
    with sql:
        sql.execute("DELETE FROM galleries")
        sql.execute("DELETE FROM gallery_history")
    with pytest.raises(TamperingError, match="has no gallery"):
        gallery.add_embeddings(["new"], vectors[:1])
    gallery.forget()
    with pytest.raises(NotFoundError):
        gallery.trust()
    gallery.add_embeddings(["new"], vectors[:1])
    assert gallery.names() == ["new"]


def test_an_old_block_is_caught_by_searches_writes_and_rekeying(device, gallery, sql, vectors):
    _, old = first_part(gallery, "block_ids")
    gallery.remove("voice 3")
    overwrite(sql, first_part(gallery, "block_ids")[0], old)
    opened = device().gallery()
    with pytest.raises(TamperingError, match="not the answer"):
        opened.search(vectors[0])
    for write in (lambda: opened.remove("voice 4"), opened.rekey):
        with pytest.raises(TamperingError, match="part of the gallery that was altered"):
            write()


def test_a_damaged_block_is_reported_as_such(device, gallery, sql, vectors):
    overwrite(sql, first_part(gallery, "block_ids")[0], b"rubbish")
    with pytest.raises(TamperingError, match="damaged"):
        gallery.search(vectors[0])


def test_an_old_page_of_names_is_caught(device, gallery, sql):
    _, old = first_part(gallery, "page_ids")
    gallery.remove("voice 3")
    overwrite(sql, first_part(gallery, "page_ids")[0], old)
    with pytest.raises(TamperingError, match="altered"):
        device().gallery().names()


def test_a_page_is_not_taken_for_a_manifest(device, gallery, sql):
    overwrite(sql, gallery._tracker.newest().manifest_id, first_part(gallery, "page_ids")[1])
    with pytest.raises(TamperingError, match="does not open"):
        device().gallery().names()


@pytest.mark.parametrize("operation", [api.HEAD, api.FETCH_PARTS, api.SEARCH], ids=range(3))
def test_any_change_to_any_reply_is_caught(device, gallery, vectors, operation):
    meddler = Meddler(client := device())

    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(st.integers(0, 15) | st.integers(0, 1 << 20), st.integers(0, 255))
    def check(position, change):
        def alter(request, send):
            reply = bytearray(send(request))
            reply[position % len(reply)] ^= change
            return bytes(reply if change else reply[: position % len(reply)])

        meddler.on(operation, alter)
        with pytest.raises(TamperingError):
            client.gallery().search(vectors[0])

    check()


def test_a_history_that_is_cut_short_is_caught(device, gallery):
    meddler = Meddler(client := device())
    meddler.on(api.HEAD, lambda request, send: pack(unpack(send(request))[0], bytes(31)))
    with pytest.raises(TamperingError, match="malformed"):
        client.gallery().names()


def test_a_device_that_never_had_the_key_does_not_blame_the_server(device, gallery):
    with pytest.raises(UnauthorizedError, match="no key"):
        device("second").gallery().names()


@pytest.mark.parametrize("text", [b"nan", b"inf", b"high"])
def test_a_threshold_that_is_no_number_is_caught(device, gallery, vectors, text):
    meddler = Meddler(client := device())
    meddler.on(api.SEARCH, lambda request, send: pack(text, *unpack(send(request))[1:]))
    with pytest.raises(TamperingError, match="malformed"):
        client.gallery().search(vectors[0])


def test_a_server_that_always_refuses_does_not_hang_the_device(device, gallery, monkeypatch):
    def refuse(request, send):
        raise ConflictError("no")

    monkeypatch.setattr(retry, "ATTEMPTS", 3)
    meddler = Meddler(client := device())
    meddler.on(api.COMMIT, refuse)
    meddler.on(api.SEARCH, refuse)
    for job in (client.gallery().rekey, lambda: client.gallery().search([1] * 32)):
        with pytest.raises(ConflictError, match="3 attempts"):
            job()
