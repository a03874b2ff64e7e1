"""Adding, removing and searching, through the real server and both databases."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.galleries import Meddler, exact_cosines, numbered, random_vectors, save_plda
from voxveil.api import galleries as api
from voxveil.api.galleries import split_header
from voxveil.errors import (
    ConflictError,
    InvalidInputError,
    ModelError,
    NotFoundError,
    UnavailableError,
)
from voxveil.models.plda import Plda
from voxveil.schemes.search.layout import quantise


def assert_holds(gallery, expected):
    """Exactly these names, each with its own vector."""
    probe = random_vectors(1, seed=99)[0]
    found = {hit.speaker: hit.score for hit in gallery.search(probe, top=10_000)}
    assert found == {name: exact_cosines(vector, probe) for name, vector in expected.items()}
    assert gallery.names() == sorted(expected)


def named(vectors, start=0):
    return dict(zip(numbered(len(vectors), start), vectors, strict=True))


def version_of(gallery):
    return gallery._tracker.newest()


def test_a_gallery_grows_shrinks_and_is_rekeyed(device, database_url, vectors):
    gallery = device(database=database_url).gallery("home")
    expected = named(vectors[:64])
    gallery.add_embeddings(list(expected), vectors[:64])
    assert gallery.created
    assert version_of(gallery).manifest.capacity == 16

    gallery.add_embeddings(numbered(136, 64), vectors[64:])
    assert version_of(gallery).manifest.capacity == 32
    assert_holds(gallery, named(vectors))

    gallery.remove(*numbered(190, 10))
    gallery.rekey()
    assert version_of(gallery).manifest.capacity == 16
    assert_holds(device(database=database_url).gallery("home"), named(vectors[:10]))

    gallery.delete()
    with pytest.raises(NotFoundError):
        gallery.search(vectors[0])


def test_the_best_come_first(gallery, vectors):
    hits = gallery.search(vectors[7] * 50)
    order = np.argsort(-exact_cosines(vectors[:20], vectors[7]))[:5]
    assert [hit.speaker for hit in hits] == [f"voice {row}" for row in order]
    assert hits[0].score == pytest.approx(1, abs=0.01)


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.booleans(), st.sets(st.integers(0, 99), max_size=60)), max_size=6))
def test_any_series_of_changes_matches_a_dictionary(device, steps):
    gallery, expected = device().gallery(), {"first": np.ones(32)}
    gallery.add_embeddings(["first"], [expected["first"]])
    for seed, (adding, numbers) in enumerate(steps):
        names = ["é" * (number % 7 * 40) + str(number) for number in numbers]
        if adding:
            fresh = random_vectors(len(names), seed=seed)
            gallery.add_embeddings(names, fresh, replace=True)
            expected |= dict(zip(names, fresh, strict=True))
        else:
            gallery.remove(*(name for name in names if expected.pop(name, None) is not None))
        assert_holds(gallery, expected)
    gallery.delete()


def test_an_emptied_gallery_can_be_searched_rekeyed_and_filled(gallery, vectors):
    gallery.remove(*numbered(20))
    assert gallery.search(vectors[0]) == []
    gallery.rekey()
    assert gallery.search(vectors[0]) == []
    gallery.add_embeddings(["again"], vectors[:1])
    assert_holds(gallery, {"again": vectors[0]})


def test_a_name_is_never_overwritten_unasked(gallery, vectors):
    with pytest.raises(ConflictError, match="'voice 3' is in the gallery already"):
        gallery.add_embeddings(["new", " voice 3 "], vectors[50:52])
    with pytest.raises(NotFoundError, match="'nobody' is not in"):
        gallery.remove("voice 3", "nobody")
    assert_holds(gallery, named(vectors[:20]))
    gallery.add_embeddings(["voice 3"], vectors[50:51], replace=True)
    assert_holds(gallery, named(vectors[:20]) | {"voice 3": vectors[50]})


@pytest.mark.parametrize(
    ("names", "rows", "cause"),
    [
        (["a", "b"], np.ones((1, 32)), "2 names for 1 vectors"),
        (["e\u0301", "é"], np.ones((2, 32)), "given 2 times"),
        ("ab", np.ones((2, 32)), "list of names"),
        ([1], np.ones((1, 32)), "must be text"),
        (["a\nb"], np.ones((1, 32)), "Row 0"),
        (["a"], np.ones(32), "shape"),
        (["a"], np.ones((1, 33)), "32 values, not 33"),
        (["a", "b"], [[1.0] * 32, [1.0]], "different lengths"),
        (["a", "b"], [[1.0] * 32, [0.0] * 32], "row 1 is zero"),
        (["a"], np.full((1, 32), np.nan), "not finite"),
        (["a"], np.full((1, 32), "1"), "numbers"),
    ],
)
def test_bad_embeddings_are_refused_whole(gallery, names, rows, cause):
    with pytest.raises(InvalidInputError, match=cause):
        gallery.add_embeddings(names, rows)
    assert gallery.describe().version == 1


def test_bad_searches_and_options_are_refused(device, gallery, vectors):
    for arguments in [(np.ones(31),), (np.zeros(32),), (vectors[:2],), (vectors[0], 0)]:
        with pytest.raises(InvalidInputError):
            gallery.search(*arguments)
    with pytest.raises(InvalidInputError, match="1 to 256 values"):
        device().gallery("wide").add_embeddings(["a"], np.ones((1, 257)))
    with pytest.raises(InvalidInputError, match="scheme bgv, not agree"):
        device().gallery(scheme="agree").search(vectors[0])
    with pytest.raises(InvalidInputError, match="scoring cosine, not plda"):
        device().gallery(scoring="plda").search(vectors[0])
    with pytest.raises(TypeError, match="shceme"):
        device().gallery(shceme="agree")


def test_embeddings_need_no_model(device, tmp_path):
    gallery = device(models=tmp_path / "none").gallery(model="resnet34")
    vectors = random_vectors(3, 256)
    gallery.add_embeddings(numbered(3), vectors)
    assert gallery.search(vectors[1], top=1)[0].speaker == "voice 1"
    assert gallery.describe().model == "resnet34"


def plda_file(path, seed):
    speakers = np.repeat(np.arange(50), 8)
    vectors = random_vectors(50, 192, seed)[speakers] + random_vectors(400, 192, seed + 1)
    plda = Plda.fit(vectors, speakers, 40)
    save_plda(plda, path)
    return plda, vectors[::8], vectors[1]


def test_plda_scores_are_close_to_the_plain_ones(device, tmp_path):
    plda, vectors, probe = plda_file(tmp_path / "plda.npz", seed=1)
    device().gallery(plda=tmp_path / "plda.npz").add_embeddings(numbered(50), vectors)
    gallery = device().gallery()
    gallery.rekey()
    found = {hit.speaker: hit.score for hit in gallery.search(probe, top=50)}
    plain = plda.scores(plda.project(vectors), plda.project(probe[None]))[:, 0]
    assert [found[name] for name in numbered(50)] == pytest.approx(plain, abs=0.05 * plain.std())

    plda_file(tmp_path / "plda.npz", seed=5)
    with pytest.raises(ModelError, match="another PLDA"):
        device().gallery().search(probe)


def test_a_removed_voice_leaves_no_trace_in_the_live_data(gallery, database, vectors):
    before = version_of(gallery)
    old_block = gallery._remote.part(before.manifest.block_ids[0])
    assert (before.key.cipher.decrypt(old_block)[3] == quantise(vectors[3:4])[0]).all()
    gallery.remove("voice 3")

    after = version_of(gallery)
    new_block = gallery._remote.part(after.manifest.block_ids[0])
    assert not after.key.cipher.decrypt(new_block)[3].any()
    assert after.manifest.block_ids[1] == before.manifest.block_ids[1]
    files = Path(database.removeprefix("sqlite:///")).parent.glob("shared.db*")
    stored = b"".join(file.read_bytes() for file in files)
    assert new_block[-64:] in stored
    assert old_block[-64:] not in stored


def test_the_server_sees_no_name_nor_the_length_of_one(device, vectors):
    client = device()
    meddler, sizes = Meddler(client), []
    for gallery, names in [("a", ["Zebedee"]), ("b", ["Zebedee" + "ü" * 200, "B", "C"])]:
        meddler.calls.clear()
        client.gallery(gallery).add_embeddings(names, vectors[: len(names)])
        [staged] = [body for operation, body in meddler.calls if operation is api.STAGE]
        assert b"Zebedee" not in staged
        sizes.append(list(map(len, split_header(api.StageHeader, staged, 3)[1])))
    assert sizes[0] == sizes[1]


def test_a_search_makes_the_same_calls_whoever_wins(device, gallery, vectors):
    seen = []
    for winner in (0, 19):
        meddler = Meddler(client := device())
        client.gallery().search(vectors[winner], top=1)
        seen.append([(op, len(body) if op is api.SEARCH else body) for op, body in meddler.calls])
    assert seen[0] == seen[1]


def test_devices_and_threads_that_write_at_once_lose_nothing(
    device, database_url, vectors, cheap_passphrases
):
    first, twin, second = (device(name, database=database_url).gallery() for name in "aab")
    first.add_embeddings(numbered(50), vectors[:50])
    second.import_key(first.export_key("a long passphrase"), "a long passphrase")

    def add_and_find(row):
        gallery = (first, twin, second)[row % 3]
        gallery.add_embeddings([f"voice {row}"], vectors[row : row + 1])
        return gallery.search(vectors[row], top=1)[0].speaker

    with ThreadPoolExecutor(6) as pool:  # the layout changes on the way
        assert list(pool.map(add_and_find, range(50, 74))) == numbered(24, 50)
    assert_holds(second, named(vectors[:74]))


@pytest.mark.parametrize("operation", [api.FETCH_PARTS, api.STAGE, api.COMMIT], ids=range(3))
def test_a_write_that_is_overtaken_is_redone(device, gallery, join, vectors, operation):
    meddler = Meddler(client := device("second"))
    second = join(client)

    def overtake(request, send):
        gallery.add_embeddings(["voice 20"], vectors[20:21])
        return send(request)

    meddler.once(operation, overtake)
    second.add_embeddings(["voice 21"], vectors[21:22])
    assert_holds(gallery, named(vectors[:22]))


def test_a_write_that_dies_changes_nothing_and_is_cleared_away(device, gallery, database, vectors):
    def unreachable(request, send):
        raise UnavailableError("gone")

    Meddler(client := device()).once(api.COMMIT, unreachable)
    with pytest.raises(UnavailableError):
        client.gallery().add_embeddings(numbered(180, 20), vectors[20:])
    assert_holds(gallery, named(vectors[:20]))
    gallery.remove("voice 0")
    with closing(sqlite3.connect(database.removeprefix("sqlite:///"))) as connection:
        assert connection.execute("SELECT count(*) FROM gallery_parts").fetchone() == (5,)
