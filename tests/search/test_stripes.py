"""What makes a large search quick on a network: queries without padding, sent in stripes."""

import struct
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.galleries import Meddler, exact_cosines, numbered, random_vectors
from voxveil._util.framing import pack, unpack
from voxveil.api import galleries as api
from voxveil.errors import MissingExtraError, ProtocolError, TamperingError, UnavailableError
from voxveil.schemes.search import ring, scan, seal_key, stripes
from voxveil.schemes.search.bgv import BGV
from voxveil.schemes.search.cosine import cosine_terms
from voxveil.schemes.search.layout import Layout
from voxveil.schemes.search.local import LocalSearch
from voxveil.schemes.search.ring import DEGREE, MODULUS, POLYNOMIAL_BYTES

VECTORS = random_vectors(600, 192)
EXPECTED = dict(zip(numbered(600), exact_cosines(VECTORS, VECTORS[7]), strict=True))


@pytest.fixture
def wide_blocks(monkeypatch):
    """The layout of 50,000 voices, for few."""
    monkeypatch.setattr(Layout, "for_voices", lambda voices: Layout(64))


@pytest.fixture
def remote(serve, wide_blocks):
    gallery = (client := serve().client()).gallery()
    gallery.add_embeddings(numbered(600), VECTORS)
    return gallery, Meddler(client)


@pytest.fixture(scope="module")
def small():
    gallery = LocalSearch(BGV, cosine_terms(VECTORS[:40]))
    return gallery, gallery.start(cosine_terms(VECTORS[0])).query


def scores(gallery):
    return {hit.speaker: hit.score for hit in gallery.search(VECTORS[7], top=600)}


def queries(meddler):
    return [request for operation, request in meddler.calls if operation is api.SEARCH]


@pytest.mark.parametrize(
    ("slices", "dimension", "sent"),
    [(2, 128, 1), (2, 129, 2), (4, 192, 3), (8, 1, 2), (8, 65, 4), (128, 192, 96), (16, 193, 16)],
)
def test_a_query_leaves_out_padding_and_scores_stay_exact(slices, dimension, sent, monkeypatch):
    monkeypatch.setattr(Layout, "for_voices", lambda voices: Layout(slices))
    vectors = random_vectors(20, dimension)
    gallery = LocalSearch(BGV, cosine_terms(vectors))
    search = gallery.start(cosine_terms(vectors[0]))
    assert len(search.query) == sent * 2 * POLYNOMIAL_BYTES
    found = gallery.finish(search, gallery.reply(search.query))
    assert found.tolist() == exact_cosines(vectors, vectors[0]).tolist()


@pytest.mark.parametrize("threads", [1, 2])
def test_the_stripes_replies_join_into_the_whole_one(threads):
    query, *blocks = np.random.default_rng(0).integers(0, MODULUS, (18, 64, 2, DEGREE))
    whole = b"".join(ring.to_wire(ring.multiply(block[:48], query[:48])) for block in blocks)
    scanner, pieces = scan.Scanner(), stripes.split(ring.to_wire(query[:48]))
    assert len(pieces) == 8
    replies = [b"".join(scanner.scan(blocks, piece, threads)) for piece in pieces]
    assert stripes.join(replies, len(blocks)) == whole


def test_the_compiled_scan_takes_stripes_and_never_reads_past_a_block():
    kernel = pytest.importorskip("voxveil.schemes.search.kernel", exc_type=MissingExtraError)
    block, query = np.random.default_rng(0).integers(0, MODULUS, (2, 32, 2, DEGREE))
    stripe = query[:24, :, -192:].copy()
    expected = ring.multiply(block[:24], query[:24])[:, -192:]
    assert (kernel.multiply(block, stripe, DEGREE - 192) == expected).all()
    for bad in [(block, stripe, DEGREE - 191), (block, stripe, -1), (block[:20], stripe, 0)]:
        with pytest.raises(ValueError, match="does not fit"):
            kernel.multiply(*bad)


@given(st.integers(0, 40), st.integers(0, 40), st.sampled_from([0, 0, 1]), st.integers(0, 3))
def test_a_stripe_is_answered_rightly_or_refused(small, first, last, offset, count):
    (gallery, query), start, stop = small, 64 * first + offset, 64 * last
    ciphertexts = np.resize(ring.from_wire(query, 2), (count, 2, DEGREE))
    stripe = struct.pack("<HH", start, stop) + ring.to_wire(ciphertexts[..., start:stop])
    if start < stop <= DEGREE and not offset and count in (1, 2):
        whole = ring.from_wire(gallery.reply(ring.to_wire(ciphertexts)), 3)
        assert gallery.reply(stripe) == ring.to_wire(whole[..., start:stop])
    else:
        with pytest.raises(ProtocolError):
            gallery.reply(stripe)


def test_an_embedded_search_is_one_call(device, wide_blocks):
    gallery = (client := device()).gallery()
    gallery.add_embeddings(numbered(600), VECTORS)
    meddler = Meddler(client)
    assert scores(gallery) == EXPECTED
    assert len(queries(meddler)) == 1


def test_two_stripes_cross_a_network_at_a_time(remote):
    (gallery, meddler), both = remote, threading.Barrier(2, timeout=60)

    def together(request, send):
        both.wait()
        return send(request)

    meddler.on(api.SEARCH, together)
    assert scores(gallery) == EXPECTED
    assert len(queries(meddler)) == 8


def test_a_write_between_stripes_starts_the_search_again(remote):
    gallery, meddler = remote
    turns = iter(range(100))

    def overtake(request, send):
        if next(turns) == 4:
            gallery.remove("voice 7")
        return send(request)

    meddler.on(api.SEARCH, overtake)
    assert scores(gallery) == {name: EXPECTED[name] for name in EXPECTED if name != "voice 7"}


def test_no_stripe_is_decrypted_unless_all_are_honest(remote, monkeypatch):
    gallery, meddler = remote

    def lose(reply):
        raise UnavailableError("The reply was lost.")

    def resized(change):
        return lambda reply: pack(*(change(field) if field else b"" for field in unpack(reply)))

    monkeypatch.delattr(seal_key.SealKey, "decrypt")
    for forge, error in [
        (lambda reply: reply[:-7] + bytes([reply[-7] ^ 1]) + reply[-6:], TamperingError),
        (resized(lambda field: field[:-1]), TamperingError),
        (resized(lambda field: field[:-21]), TamperingError),
        (resized(lambda field: field * 2), TamperingError),
        (resized(lambda field: b""), TamperingError),
        (lose, UnavailableError),
    ]:
        turns = iter(range(100))

        def alter(request, send, forge=forge, turns=turns):
            return forge(send(request)) if next(turns) == 5 else send(request)

        meddler.on(api.SEARCH, alter)
        with pytest.raises(error):
            gallery.search(VECTORS[7])
