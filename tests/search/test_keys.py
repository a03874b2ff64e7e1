"""A gallery's key: where it is kept, how it travels, and that no failure loses it."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.galleries import Meddler, exact_cosines
from voxveil._util.framing import unpack
from voxveil.api import galleries as api
from voxveil.device.gallery.key_export import read_export
from voxveil.device.gallery.record import Record, Sources
from voxveil.errors import (
    DamagedFileError,
    InvalidInputError,
    TamperingError,
    UnauthorizedError,
    UnavailableError,
    WrappingKeyError,
)
from voxveil.schemes.search import keys
from voxveil.schemes.search.parts import part_id

SAMPLES = Path(__file__).parent / "samples"


def lose_request(request, send):
    raise UnavailableError("The request was lost.")


def lose_reply(request, send):
    send(request)
    raise UnavailableError("The reply was lost.")


def test_the_key_is_wrapped_on_disk(device, gallery, tmp_path):
    [key] = gallery._tracker.record().keys
    [file] = (tmp_path / "first/galleries").glob("*.secret")
    assert key[-32:] not in file.read_bytes()
    with pytest.raises(WrappingKeyError):
        device(keys=tmp_path / "other keys").gallery().names()


def test_a_device_without_the_key_can_neither_read_nor_overwrite(device, gallery, vectors):
    other = device("second").gallery()
    for job in (other.names, lambda: other.add_embeddings(["new"], vectors[:1])):
        with pytest.raises(UnauthorizedError, match="import-key"):
            job()
    assert len(gallery.names()) == 20


def test_the_loser_of_a_race_to_create_is_told_to_import_the_key(device, vectors):
    def overtake(request, send):
        device().gallery().add_embeddings(["winner"], vectors[:1])
        return send(request)

    Meddler(loser := device("second")).once(api.COMMIT, overtake)
    with pytest.raises(UnauthorizedError, match="import-key"):
        loser.gallery().add_embeddings(["loser"], vectors[:1])
    assert device().gallery().names() == ["winner"]


def test_rekeying_destroys_the_old_key_and_shuts_out_its_holders(device, gallery, join):
    second, [old] = join(device("second")), gallery._tracker.record().keys
    gallery.rekey()
    assert old not in gallery._tracker.record().keys
    with pytest.raises(TamperingError, match="new key"):
        second.names()
    assert len(join(device("second")).names()) == 20


@pytest.mark.parametrize("failure", [lose_request, lose_reply])
def test_a_rekey_that_is_cut_off_loses_nothing(device, gallery, vectors, failure):
    Meddler(client := device()).once(api.COMMIT, failure)
    with pytest.raises(UnavailableError):
        client.gallery().rekey()
    assert device().gallery().search(vectors[5])[0].speaker == "voice 5"
    gallery.remove("voice 0")
    assert len(gallery._tracker.record().keys) == 1


def test_a_rekey_that_arrives_late_loses_nothing(device, gallery):
    delayed = []

    def delay(request, send):
        delayed.append(lambda: send(request))
        raise UnavailableError("Timed out.")

    Meddler(client := device()).once(api.COMMIT, delay)
    with pytest.raises(UnavailableError):
        client.gallery().rekey()
    assert gallery.describe().version == 1
    delayed[0]()
    assert gallery.describe().version == 2


@pytest.mark.parametrize("failure", [lose_request, lose_reply])
def test_a_creation_that_is_cut_off_can_be_repeated(device, vectors, failure):
    Meddler(client := device()).once(api.COMMIT, failure)
    with pytest.raises(UnavailableError):
        client.gallery().add_embeddings(["a"], vectors[:1])
    client.gallery().add_embeddings(["a"], vectors[:1], replace=True)
    assert device().gallery().names() == ["a"]


def test_an_export_needs_its_passphrase_in_either_unicode_form(device, gallery, cheap_passphrases):
    with pytest.raises(InvalidInputError, match="at least 12"):
        gallery.export_key("short")
    exported, second = gallery.export_key("un café très long"), device("second").gallery()
    with pytest.raises(InvalidInputError, match="passphrase is wrong"):
        second.import_key(exported, "another passphrase")
    second.import_key(exported, "un cafe\u0301 tre\u0300s long")
    assert len(second.names()) == 20


def test_another_gallerys_key_does_not_replace_this_ones(device, gallery, cheap_passphrases):
    other = device().gallery("other")
    other.add_embeddings(["a"], [[1.0]])
    with pytest.raises(TamperingError):
        gallery.import_key(other.export_key("a long passphrase"), "a long passphrase")
    assert len(device().gallery().names()) == 20


@given(st.binary(max_size=60), st.integers(0, 38))
def test_other_bytes_are_not_an_export(data, kept):
    start = (SAMPLES / "gallery-1.key").read_bytes()[:kept]
    with pytest.raises(InvalidInputError):
        read_export(start + data[: 38 - kept], "a long passphrase")


def test_a_newer_format_asks_for_an_upgrade(device, gallery, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(keys, "FORMAT", b"\x02")
        gallery.remove("voice 0")
    with pytest.raises(DamagedFileError, match="Upgrade"):
        device().gallery().names()


@pytest.mark.parametrize("sample", ["gallery-1.key", "record-1.bin", "record-2.bin"])
def test_the_stored_sample_opens(device, sample):
    """The parts of a gallery of three vectors, with its exported key or a device's record."""
    client = device()
    manifest, block, page = unpack((SAMPLES / "gallery-1.parts").read_bytes(), 3)
    header = api.StageHeader(gallery="default", scheme="bgv", base=None)
    ids = {"manifest": part_id(manifest), "blocks": part_id(block), "pages": part_id(page)}
    client._device.link.call(api.STAGE, api.with_header(header, manifest, block, page))
    client._device.link.call(api.COMMIT, api.CommitRequest(**dict(header), **ids))

    gallery, vectors = client.gallery(), [[1, 2, 3], [3, -2, 1], [0, 0, -1]]
    if sample.endswith(".key"):
        gallery.import_key((SAMPLES / sample).read_bytes(), "a sample passphrase")
    else:
        client._device.storage.write(gallery._tracker._entry, (SAMPLES / sample).read_bytes())
    found = {hit.speaker: hit.score for hit in gallery.search([1, 1, 1])}
    assert [found[name] for name in ("Ada", "Zoë", "李")] == list(exact_cosines(vectors, [1, 1, 1]))


def test_the_stored_records_keep_every_field():
    first, second = (Record.from_bytes((SAMPLES / f"record-{n}.bin").read_bytes()) for n in (1, 2))
    assert first.sources == second.sources == Sources("/models/own.onnx", "/models/plda.npz")
    assert first.keys == second.keys
    assert [(r.address, r.pin.version, len(r.keys), r.displaced) for r in second.replicas] == [
        ("", 1, 1, False),
        ("https://voice.example.com", 0, 0, False),
        ("https://voice.example.com", 1, 1, True),
    ]
