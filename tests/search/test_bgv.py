"""The scheme alone: exact scores, the keyless scan against SEAL's, and the check of replies."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.galleries import exact_cosines, random_vectors
from voxveil.errors import InvalidInputError, MissingExtraError, ProtocolError, TamperingError
from voxveil.schemes.search import ring, scan, seal_bindings, seal_key
from voxveil.schemes.search.bgv import BGV
from voxveil.schemes.search.check import ReplyCheck
from voxveil.schemes.search.cosine import cosine_terms
from voxveil.schemes.search.layout import SCALE, SLICE_COUNTS, Layout, quantise
from voxveil.schemes.search.local import LocalSearch
from voxveil.schemes.search.ring import DEGREE, MODULUS, POLYNOMIAL_BYTES

ANSWER_BYTES = 3 * POLYNOMIAL_BYTES


@pytest.fixture(scope="module")
def kernel():
    return pytest.importorskip("voxveil.schemes.search.kernel", exc_type=MissingExtraError)


@pytest.fixture(scope="module")
def three_blocks():
    vectors = random_vectors(40, 192)
    gallery = LocalSearch(BGV, cosine_terms(vectors))
    search = gallery.start(cosine_terms(vectors[0]))
    return gallery, search, gallery.reply(search.query)


@pytest.mark.parametrize(("count", "dimension"), [(1, 1), (16, 256), (64, 7), (65, 192)])
def test_scores_equal_the_quantised_plain_ones(count, dimension):
    vectors, [probe] = random_vectors(count, dimension), random_vectors(1, dimension, seed=9)
    scores = LocalSearch(BGV, cosine_terms(vectors)).scores(cosine_terms(probe))
    assert scores.tolist() == exact_cosines(vectors, probe).tolist()


@pytest.mark.parametrize("slices", SLICE_COUNTS)
def test_the_largest_scores_do_not_wrap_in_any_layout(slices):
    # Nearly every value rounds away from zero, which makes the longest quantised vector.
    longest = np.r_[np.full(255, 15.501 / SCALE), 0.0]
    longest[:20] = 14.501 / SCALE
    longest[-1] = np.sqrt(1 - longest @ longest)
    [row], _ = quantise(longest[None])
    length_squared = int(row.astype(int) @ row)
    assert length_squared > 254**2

    layout, key = Layout(slices), seal_key.SealKey(seal_key.new_secret())
    signs = np.resize([1, -1], layout.capacity)
    block = key.encrypt(layout.block(signs[:, None] * row))
    answer = ring.multiply(block, key.encrypt(layout.query(row)))
    assert (layout.scores(key.decrypt(answer[None])) == signs * length_squared).all()


@pytest.mark.parametrize("slices", SLICE_COUNTS)
def test_both_scans_equal_seal_byte_for_byte(slices, kernel):
    binding, key = seal_bindings.installed(), seal_key.SealKey(seal_key.new_secret())
    plain = np.random.default_rng(slices).integers(-247, 248, (2, slices, DEGREE))
    block, query = key.encrypt(plain[0]), key.encrypt(plain[1])
    evaluator = binding.seal.Evaluator(binding.context)
    total, *products = map(binding.ciphertext, block)
    for product, factor in zip([total, *products], query, strict=True):
        evaluator.multiply_inplace(product, binding.ciphertext(factor))
    for product in products:
        evaluator.add_inplace(total, product)
    expected = binding.words(total, 3 * DEGREE).tobytes()

    assert ring.multiply(block, query).tobytes() == expected
    if slices >= kernel.UNROLLED:
        assert kernel.multiply(block, query).tobytes() == expected


@pytest.mark.parametrize("spread", [1, 1 << 20, 1 << 50, MODULUS])
def test_both_scans_are_exact_on_the_largest_residues(spread, kernel):
    shape = (2, 256, 2, DEGREE)
    block, query = MODULUS - 1 - np.random.default_rng(0).integers(0, spread, shape)
    (a, b), (c, d) = (x[..., :64].astype(object).swapaxes(0, 1) for x in (block, query))
    expected = np.stack([a * c, a * d + b * c, b * d]).sum(axis=1) % MODULUS
    assert (ring.multiply(block, query)[:, :64] == expected).all()
    assert (kernel.multiply(block, query) == ring.multiply(block, query)).all()


def test_a_large_scan_compiles_only_when_repeated_and_gives_the_same_bytes(kernel, monkeypatch):
    rng = np.random.default_rng(0)
    query, *blocks = rng.integers(0, MODULUS, (10, 128, 2, DEGREE))
    compiled, calls = kernel.multiply, []
    monkeypatch.setattr(kernel, "multiply", lambda *x: calls.append(1) or compiled(*x))
    scanner, wire = scan.Scanner(), ring.to_wire(query)

    for _ in range(2):
        list(scanner.scan(blocks[:8], wire, threads=2))
    first = list(scanner.scan(blocks, wire, threads=1))
    assert not calls
    assert list(scanner.scan(blocks, wire, threads=2)) == first
    assert len(calls) == len(blocks)


def test_a_numba_that_will_not_load_leaves_the_slower_scan(tmp_path, monkeypatch):
    (tmp_path / "numba.py").write_text("raise ImportError('Numba needs an older NumPy')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delattr("voxveil.schemes.search.kernel", raising=False)
    for module in ("numba", "voxveil.schemes.search.kernel"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    query, *blocks = np.random.default_rng(0).integers(0, MODULUS, (6, 256, 2, DEGREE))
    scanner, wire = scan.Scanner(), ring.to_wire(query)
    assert list(scanner.scan(blocks, wire, 1)) == list(scanner.scan(blocks, wire, 2))


def test_the_wire_form_is_seven_little_endian_bytes():
    residues = np.random.default_rng(0).integers(0, MODULUS, (1, 2, DEGREE))
    wire = ring.to_wire(residues)
    assert wire == b"".join(int(x).to_bytes(7, "little") for x in residues.flat)
    assert (ring.from_wire(wire, 2) == residues).all()


def test_encrypting_twice_gives_unrelated_bytes(three_blocks):
    gallery, *_ = three_blocks
    terms = cosine_terms(np.ones(192))
    first, second = (ring.from_wire(gallery.start(terms).query, 2) for _ in range(2))
    assert (first != second).all()


def shifted(reply, changes):
    answers = ring.from_wire(reply, 3)
    for where, amount in changes.items():
        answers[where] += amount
    return ring.to_wire(answers % MODULUS)


def not_reduced(reply):
    answers = ring.from_wire(reply, 3)
    answers[1, 0, 0] += MODULUS
    return ring.to_wire(answers)


FORGERIES = {
    "empty": lambda reply: b"",
    "cut": lambda reply: reply[:-1],
    "a block short": lambda reply: reply[:-ANSWER_BYTES],
    "a zero block more": lambda reply: reply + bytes(ANSWER_BYTES),
    "zeros": lambda reply: bytes(len(reply)),
    "blocks rotated": lambda reply: reply[ANSWER_BYTES:] + reply[:ANSWER_BYTES],
    "changes that cancel": lambda reply: shifted(reply, {(0, 2, 5): 1, (1, 2, 5): -1}),
    "a residue not reduced": not_reduced,
}


@pytest.mark.parametrize("forge", FORGERIES.values(), ids=FORGERIES)
def test_a_forged_reply_is_never_decrypted(three_blocks, forge, monkeypatch):
    gallery, search, reply = three_blocks
    monkeypatch.delattr(seal_key.SealKey, "decrypt")
    with pytest.raises(TamperingError):
        gallery.finish(search, forge(reply))


@given(st.integers(0, 3 * ANSWER_BYTES - 1), st.integers(1, 255))
def test_any_changed_byte_is_caught(three_blocks, position, change):
    gallery, search, reply = three_blocks
    forged = bytearray(reply)
    forged[position] ^= change
    with pytest.raises(TamperingError):
        gallery.finish(search, bytes(forged))


def test_a_forgery_needs_the_gallerys_own_secret_weights():
    rng = np.random.default_rng(0)
    query, *blocks = rng.integers(0, MODULUS, (3, 2, 2, DEGREE))
    reply = b"".join(ring.to_wire(ring.multiply(block, query)) for block in blocks)
    guessed = ReplyCheck(b"the forger's guess")
    forged = shifted(reply, {(0, 0, 0): guessed._weight(1), (1, 0, 0): -guessed._weight(0)})

    def verify(check):
        digest = check.updated(check.updated(query * 0, 0, blocks[0]), 1, blocks[1])
        check.verified(forged, 2, digest, query)

    verify(guessed)
    with pytest.raises(TamperingError):
        verify(ReplyCheck(b"the real key"))


def test_the_reply_to_an_earlier_query_is_caught(three_blocks):
    gallery, search, reply = three_blocks
    assert gallery.finish(search, reply).argmax() == 0
    with pytest.raises(TamperingError):
        gallery.finish(gallery.start(cosine_terms(random_vectors(40, 192)[0])), reply)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (b"", "length"),
        (b"\x01" * 5 * 2 * POLYNOMIAL_BYTES, "length"),
        (b"\x01" * 16 * 2 * POLYNOMIAL_BYTES, "gallery's layout"),
        (b"\xff" * 2 * 2 * POLYNOMIAL_BYTES, "out of range"),
        (bytes(2 * 2 * POLYNOMIAL_BYTES), "hides nothing"),
    ],
    ids=range(5),
)
def test_the_server_refuses_a_bad_query(three_blocks, query, cause):
    with pytest.raises(ProtocolError, match=cause):
        three_blocks[0].reply(query)


@pytest.mark.parametrize("vector", [[0.0, 0.0], [1.0, np.nan], [np.inf, 1.0], [1.0] * 257])
def test_vectors_without_a_direction_or_too_long_are_refused(vector):
    with pytest.raises(InvalidInputError):
        quantise(np.array([vector]))


@pytest.mark.parametrize("size", [1e-300, 1e300])
def test_only_a_vectors_direction_counts(size):
    assert cosine_terms(np.array([3, 4]) * size).vectors[0] == pytest.approx([0.6, 0.8])
