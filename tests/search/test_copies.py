"""A copy of the database, or a server that has moved, never costs the real gallery its key."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from support.galleries import Meddler, numbered
from support.servers import ServerProcess
from voxveil import Client
from voxveil.api import galleries as api
from voxveil.device.gallery.key_export import read_export
from voxveil.device.gallery.record import Record
from voxveil.device.gallery.remote import Upload
from voxveil.errors import NotFoundError, TamperingError, UnauthorizedError
from voxveil.schemes.search.builder import VersionBuilder

PASSPHRASE = "a long passphrase"
WORK = {
    "list": lambda gallery: gallery.names(),
    "remove": lambda gallery: gallery.remove("voice 0"),
    "rekey": lambda gallery: gallery.rekey(),
    "delete": lambda gallery: gallery.delete(),
    "make again": lambda gallery: (gallery.delete(), gallery.add_embeddings(["new"], [[1.0]])),
}
each_kind_of_work = pytest.mark.parametrize("work", WORK.values(), ids=WORK)


@pytest.fixture
def copy(sql, tmp_path):
    """Copies the database to a new file, and returns its URL."""

    def make(name="copy"):
        sql.execute("VACUUM INTO ?", (str(tmp_path / f"{name}.db"),))
        return f"sqlite:///{tmp_path / name}.db"

    return make


def with_no_address(gallery):
    """Leave the record in format 1."""
    tracker = gallery._tracker
    tracker._storage.write(tracker._entry, tracker.record().replicas[0].as_record())


def commit_under(key, gallery):
    """What a server can do together with a device that has been shut out."""
    base = gallery._tracker.newest()
    upload = Upload(gallery._remote, "bgv", base)
    builder = VersionBuilder(base, key, base.voices, gallery._remote.part, upload.add)
    builder.apply(set(), [])
    version, sealed = builder.finish(base.manifest.contents)
    upload.add(sealed)
    upload.flush()
    upload.commit(version)


@each_kind_of_work
@pytest.mark.parametrize("addressed", [True, False])
def test_work_on_a_copy_leaves_the_real_gallery_usable(device, gallery, copy, work, addressed):
    if not addressed:
        with_no_address(gallery)
    work(device(database=copy()).gallery())
    real = device().gallery()
    real.remove("voice 1")
    assert len(real.names()) == 19


@each_kind_of_work
def test_work_on_what_a_move_left_behind_leaves_the_gallery_usable(device, gallery, copy, work):
    moved = device(database=copy()).gallery()
    assert len(moved.names()) == 20
    work(gallery)
    moved.remove("voice 1")
    assert len(moved.names()) == 19


@each_kind_of_work
def test_an_old_copy_at_the_same_address_costs_no_key(device, gallery, back_up, sql, work):
    restore = back_up()
    gallery.remove("voice 1")
    with closing(sqlite3.connect(":memory:")) as real:
        sql.backup(real)
        restore()
        if work is not WORK["delete"]:
            gallery.trust()
        work(gallery)
        real.backup(sql)
    gallery.trust()
    assert len(device().gallery().names()) == 19


def test_rekeying_a_staging_server_does_not_lock_production(serve, vectors, tmp_path):
    production = serve()
    real = production.client().gallery()
    real.add_embeddings(numbered(3), vectors[:3])
    with closing(sqlite3.connect(production.database.removeprefix("sqlite:///"))) as source:
        source.execute("VACUUM INTO ?", (str(tmp_path / "staging.db"),))
    staging = ServerProcess(production.folder, database=f"sqlite:///{tmp_path / 'staging.db'}")
    try:
        copied = staging.start().client(api_key=production.api_key).gallery()
        assert copied.rekey() == [real._remote.link.address]
        assert real.names() == copied.names() == numbered(3)
    finally:
        staging.stop()


def test_a_mistyped_database_costs_no_key_whatever_is_done_there(device, gallery, tmp_path):
    wrong = device(database=f"sqlite:///{tmp_path / 'typo.db'}").gallery()
    with pytest.raises(NotFoundError):
        wrong.delete()
    for job in (wrong.rekey, lambda: wrong.forget(elsewhere=True)):
        with pytest.raises(TamperingError, match=r"typo\.db has no gallery"):
            job()
    wrong.trust()
    wrong.add_embeddings(["a"], [[1.0]])
    wrong.delete()
    assert len(gallery.names()) == 20


@pytest.mark.parametrize("end", ["rekey", "delete"])
def test_the_old_key_is_gone_for_good(device, gallery, copy, back_up, end):
    restore, backup, [old] = back_up(), copy(), gallery._tracker.record().keys
    assert getattr(gallery, end)() == []
    assert old not in gallery._tracker.record().keys
    restore()
    for opened in (gallery, device(database=backup).gallery()):
        for job in (opened.names, opened.trust):
            with pytest.raises((TamperingError, UnauthorizedError), match="import-key"):
                job()


@pytest.mark.parametrize("end", ["rekey", "delete"])
def test_after_a_move_the_key_that_is_kept_is_named_and_can_be_destroyed(
    device, gallery, copy, tmp_path, end
):
    moved, [old] = device(database=copy()).gallery(), gallery._tracker.record().keys
    assert getattr(moved, end)() == [str(tmp_path / "shared.db")]
    moved.forget(elsewhere=True)
    keys = moved._tracker.record().keys
    assert old not in keys
    assert len(keys) == (end == "rekey")


@pytest.mark.parametrize("end", ["rekey", "delete"])
def test_a_home_owns_its_database_wherever_it_is_moved(tmp_path, vectors, end):
    with Client(home=tmp_path / "before") as client:
        client.gallery().add_embeddings(["a"], vectors[:1])
        with_no_address(client.gallery())
        [old] = client.gallery()._tracker.record().keys
    with Client(home=shutil.move(tmp_path / "before", tmp_path / "after")) as client:
        assert getattr(client.gallery(), end)() == []
        assert old not in client.gallery()._tracker.record().keys


def test_a_move_does_not_hide_a_rollback(device, gallery, copy):
    old = copy()
    gallery.remove("voice 0")
    with pytest.raises(TamperingError, match="rolled back"):
        device(database=old).gallery().names()


def test_two_addresses_of_one_store_share_a_new_key(device, gallery):
    (client := device())._device.link.address = "another name for it"
    [old] = gallery._tracker.record().keys
    client.gallery().rekey()
    assert len(gallery.names()) == 20
    assert old not in gallery._tracker.record().keys


@pytest.mark.parametrize("looked", [False, True])
@pytest.mark.parametrize("trust", [False, True])
def test_a_new_export_is_never_opened_by_the_revoked_key(device, gallery, join, looked, trust):
    second, revoked = join(device("second")), gallery._tracker.newest().key
    gallery.rekey()
    exported = gallery.export_key(PASSPHRASE)
    commit_under(revoked, gallery)
    if looked:
        second.names()
    with pytest.raises(TamperingError, match="not the current key"):
        second.import_key(exported, PASSPHRASE, trust=trust)


def test_importing_a_new_key_destroys_the_old(device, gallery, join):
    second = join(device("second"))
    gallery.rekey()
    exported = gallery.export_key(PASSPHRASE)
    second.import_key(exported, PASSPHRASE)
    assert second._tracker.record().keys == list(read_export(exported, PASSPHRASE).keys)


def test_a_revoked_key_returns_from_neither_an_export_nor_a_copy(
    device, gallery, copy, cheap_passphrases
):
    device(database=copy()).gallery().names()
    exported, revoked = gallery.export_key(PASSPHRASE), gallery._tracker.newest().key
    gallery.rekey()
    before = gallery._tracker.record()
    commit_under(revoked, gallery)
    for job in (
        gallery.names,
        gallery.trust,
        lambda: gallery.import_key(exported, PASSPHRASE),
        lambda: gallery.import_key(exported, PASSPHRASE, trust=True),
    ):
        with pytest.raises(TamperingError, match=r"does not open|not the current key"):
            job()
    assert gallery._tracker.record() == before


def test_a_deletion_that_fails_keeps_the_key(device, gallery):
    def refuse(request, send):
        raise UnauthorizedError("This needs the API key.")

    Meddler(client := device()).on(api.DELETE_GALLERY, refuse)
    with pytest.raises(UnauthorizedError):
        client.gallery().delete()
    assert len(gallery.names()) == 20


def test_forgetting_destroys_the_keys_for_every_store(device, gallery, copy):
    device(database=copy()).gallery().rekey()
    gallery.forget()
    assert gallery._tracker.record() == Record()
