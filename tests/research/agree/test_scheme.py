import gc
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxveil.errors import InvalidInputError, ProtocolError, TamperingError
from voxveil.research.agree import PUBLISHED, REPAIRED
from voxveil.research.agree.keys import Key
from voxveil.research.agree.matching import PublishedMatching, matrices
from voxveil.research.agree.scheme import write_rows
from voxveil.schemes.search.contract import Terms
from voxveil.schemes.search.cosine import cosine_terms
from voxveil.schemes.search.local import LocalSearch

SAMPLES = json.loads((Path(__file__).parent / "samples/agree-1.json").read_text())

both_forms = pytest.mark.parametrize("scheme", [REPAIRED, PUBLISHED], ids=lambda s: s.name)


def terms(count, dimension, seed=0):
    rng = np.random.default_rng(seed)
    return Terms(rng.normal(size=(count, dimension)), 100 * rng.normal(size=count))


def plain(templates, probe):
    return templates.vectors @ probe.vectors[0] + templates.offsets + probe.offsets


@both_forms
@given(count=st.integers(1, 70), dimension=st.integers(1, 24), security=st.integers(2, 20))
def test_scores_are_the_plain_ones(scheme, count, dimension, security):
    templates, probe = terms(count, dimension), terms(1, dimension, 1)
    scores = LocalSearch(scheme, templates, security).scores(probe)
    np.testing.assert_allclose(scores, plain(templates, probe), atol=1e-8, rtol=0)


@both_forms
def test_cosines_are_exact_at_full_size(scheme):
    templates, probe = (cosine_terms(terms(count, 256, count).vectors) for count in (5, 1))
    scores = LocalSearch(scheme, templates).scores(probe)
    np.testing.assert_allclose(scores, plain(templates, probe), atol=1e-9, rtol=0)


def test_the_published_server_sees_every_score_shifted_alike():
    templates, probe = terms(6, 8), terms(1, 8, 1)
    user = PUBLISHED.user.create(8)
    records, (query, shift) = user.register(templates), user.query(probe)
    size = user.key.size
    as_written = query[:size] @ matrices(records) @ query[size:-1] + records[:, -1] + query[-1]
    assert abs(shift) > 1e-6
    np.testing.assert_allclose(as_written, plain(templates, probe) + shift)
    np.testing.assert_allclose(PUBLISHED.matching.scores(records, query), as_written)


def test_folds_follow_the_query_and_go_with_their_records():
    matching, user = PublishedMatching(), PUBLISHED.user.create(8)
    records, (query, _) = user.register(terms(3, 8)), user.query(terms(1, 8))
    folded = matching.folded(records, query)
    assert matching.folded(records, query) is folded
    np.testing.assert_allclose(matching.folded(records, 2 * query), 2 * folded)
    del records
    gc.collect()
    assert not matching._folds


def test_keys_are_well_conditioned_but_not_rotations():
    key = Key.generate(100)
    assert all(5 < np.linalg.cond(matrix) <= 10 for matrix in (key.left, key.right))


@both_forms
def test_queries_and_keys_are_fresh(scheme):
    first, second = (LocalSearch(scheme, terms(2, 8)) for _ in range(2))
    assert first.blocks != second.blocks
    assert first.start(terms(1, 8)).query != first.start(terms(1, 8)).query


@both_forms
def test_a_block_survives_many_rewrites_and_free_places_stay_zero(scheme):
    cipher = scheme.cipher(scheme.new_key(16))
    rows = start = np.pad(cipher.encode(terms(3, 16))[0], [(0, 1), (0, 0)])
    for _ in range(300):
        rows = cipher.decrypt(cipher.encrypt(rows))
    np.testing.assert_allclose(rows, start, atol=1e-9, rtol=0)
    assert not rows[-1].any()


@both_forms
@pytest.mark.parametrize(("dimension", "security"), [(8, 1), (8, 257), (0, 10), (1020, 10)])
def test_impossible_sizes_are_refused(scheme, dimension, security):
    with pytest.raises(InvalidInputError):
        scheme.new_key(dimension, security)


@both_forms
def test_what_does_not_fit_is_refused(scheme):
    gallery, other = LocalSearch(scheme, terms(2, 8)), LocalSearch(scheme, terms(2, 9))
    with pytest.raises(InvalidInputError, match="8 dimensions"):
        gallery.start(terms(1, 9))
    with pytest.raises(ProtocolError):
        gallery.reply(other.start(terms(1, 9)).query)
    with pytest.raises(ProtocolError):
        scheme.load(write_rows(np.full((1, 5), np.nan)))
    search = gallery.start(terms(1, 8))
    reply = gallery.reply(search.query)
    for forged in (reply[:-8], b"\xff" * len(reply)):
        with pytest.raises(TamperingError):
            gallery.finish(search, forged)


@both_forms
@given(width=st.integers(0, 5), body=st.binary(max_size=80))
def test_any_bytes_give_an_answer_or_a_clear_error(scheme, width, body):
    for data in (body, write_rows(np.zeros((0, width))) + body):
        with suppress(ProtocolError):
            assert len(scheme.scan([scheme.load(data)], data)) == 1
        with suppress(InvalidInputError):
            assert scheme.cipher(data).user.security >= 2


@both_forms
def test_a_stored_key_block_and_query_still_open(scheme):
    sample = {name: bytes.fromhex(text) for name, text in SAMPLES[scheme.name].items()}
    rows = scheme.cipher(sample["key"]).decrypt(sample["block"])
    np.testing.assert_allclose(rows, [[1, 2, 3], [4, 5, 6]])
    (reply,) = scheme.scan([scheme.load(sample["block"])], sample["query"])
    assert np.diff(np.frombuffer(reply)) == pytest.approx(12)
