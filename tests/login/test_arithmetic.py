import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from voxveil._util.framing import pack, unpack
from voxveil.errors import ProtocolError
from voxveil.schemes.login import group
from voxveil.schemes.login.parameters import MAX_DIMENSION, Parameters
from voxveil.schemes.login.quantise import four_squares, quantise_probe, quantise_template
from voxveil.schemes.login.sums import Basis

EMBEDDINGS = arrays(
    float, st.integers(1, 300), elements=st.floats(allow_nan=False, allow_infinity=False)
).filter(np.any)


@given(EMBEDDINGS)
def test_quantised_vectors_never_exceed_the_norm(embedding):
    parameters = Parameters(len(embedding), "test")
    x, y = quantise_template(embedding, parameters), quantise_probe(embedding, parameters)
    assert x[-4:] == [0] * 4
    assert x[:-4] == y[:-4]
    assert group.inner_product(x, x) <= group.inner_product(y, y) == parameters.norm


@pytest.mark.parametrize(
    ("dimension", "scale"), [(192, 512), (1024, 512), (1025, 1024), (32768, 4096)]
)
def test_scores_stay_near_the_cosine(dimension, scale):
    parameters, random = Parameters(dimension, "test"), np.random.default_rng(1)
    assert parameters.scale == scale
    for _ in range(5):
        a, b = random.normal(size=(2, dimension)) + random.normal(size=dimension)
        score = group.inner_product(quantise_template(a, parameters), quantise_probe(b, parameters))
        cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
        assert score / parameters.norm == pytest.approx(cosine, abs=0.005)


def test_nothing_wraps_around_the_order_at_the_largest_size():
    largest = Parameters(MAX_DIMENSION, "test")
    assert largest.padded * 2**224 < group.ORDER
    assert largest.norm * 2**128 < group.ORDER


@given(st.integers(0, 2**20) | st.sampled_from([7 * 4**k for k in range(10)]))
def test_four_squares(total):
    roots = four_squares(total)
    assert (len(roots), group.inner_product(roots, roots)) == (4, total)


WEIGHTS = st.integers(-600, 600) | st.integers(0, 2**112) | st.sampled_from([-32, 32, -1024])


@given(st.lists(st.tuples(WEIGHTS, st.integers(-3, 3)), min_size=1, max_size=40))
def test_weighted_sums_equal_the_sum_of_their_exponents(terms):
    weights, exponents = map(list, zip(*terms, strict=True))
    basis = Basis([group.times_generator(exponent) for exponent in exponents])
    expected = group.times_generator(group.inner_product(weights, exponents))
    assert basis.weighted_sum(weights) == expected
    assert basis.weighted_sum(weights) == expected, "a sum must leave the points as they were"


@given(st.lists(st.binary(max_size=9), max_size=5), st.binary(max_size=20))
def test_framing_has_one_reading(fields, noise):
    assert unpack(pack(*fields), len(fields)) == fields
    try:
        parsed = unpack(noise)
    except ProtocolError:
        return
    assert pack(*parsed) == noise
