"""Total variability, LDA and PLDA, on data drawn from the models that they assume."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import multivariate_normal

from voxveil.errors import InvalidInputError
from voxveil.models.lda import Discriminants, unit
from voxveil.models.plda import Plda
from voxveil.models.total_variability import TotalVariability


@pytest.fixture
def statistics():
    rng = np.random.default_rng(0)
    loadings = rng.normal(0, 0.3, (8, 5, 3)).astype(np.float32)
    counts = rng.gamma(0.7, 20, (1500, 8))
    shifts = np.einsum("cfr,nr->ncf", loadings, rng.normal(size=(1500, 3)))
    sums = counts[..., None] * shifts + np.sqrt(counts)[..., None] * rng.normal(size=shifts.shape)
    return loadings, counts, sums


@pytest.fixture
def labelled():
    rng = np.random.default_rng(0)
    speakers = np.arange(12_000) // 3
    voices = rng.normal(size=(4000, 5)) * [3, 2, 1, 0.5, 0.1]
    return (voices[speakers] + rng.normal(size=(12_000, 5))) @ rng.normal(size=(5, 5)), speakers


def test_ivectors_are_posterior_means(statistics):
    loadings, counts, sums = statistics
    found, matrix = TotalVariability(loadings).ivectors(counts, sums), loadings.reshape(-1, 3)
    for at in (0, 700, 1499):
        precision = np.eye(3) + matrix.T @ np.diag(counts[at].repeat(5)) @ matrix
        expected = np.linalg.inv(precision) @ matrix.T @ sums[at].ravel()
        assert found[at] == pytest.approx(expected, abs=1e-4)


def test_em_recovers_the_subspace_and_its_scale(statistics):
    loadings, counts, sums = statistics
    truth = loadings.reshape(-1, 3)
    first, last = (
        TotalVariability.fit(
            counts, sums, 3, iterations=steps, rng=np.random.default_rng(1)
        ).loadings.reshape(-1, 3)
        for steps in (0, 3)
    )
    assert subspace_angles(last, truth).max() < 0.05 < subspace_angles(first, truth).max()
    assert np.linalg.norm(last) == pytest.approx(np.linalg.norm(truth), rel=0.05)


def test_lda_finds_the_variance_between_speakers_and_whitens(labelled):
    found = Discriminants.fit(*labelled, shrinkage=0)
    assert found.between == pytest.approx([9, 4, 1, 0.25, 0.01], rel=0.1, abs=0.03)
    assert np.cov(labelled[0] @ found.whitening(3), rowvar=False) == pytest.approx(
        np.eye(3), abs=0.01
    )


def test_plda_scores_twice_the_log_likelihood_ratio(labelled):
    vectors, speakers = unit(labelled[0]), labelled[1]
    plda, found = Plda.fit(vectors, speakers, shrinkage=0), Discriminants.fit(vectors, speakers, 0)
    back = np.linalg.inv(found.axes)
    between, total = (back.T @ np.diag(found.between + extra) @ back for extra in (0, 1))
    together = multivariate_normal(None, np.block([[total, between], [between, total]]))
    apart = multivariate_normal(None, np.kron(np.eye(2), total))
    scores = plda.scores(plda.project(vectors[:2]), plda.project(vectors[:6]))
    for (enrolled, query), score in np.ndenumerate(scores):
        pair = (vectors[[enrolled, query]] - found.centre).ravel()
        ratio = together.logpdf(pair) - apart.logpdf(pair)
        assert score - plda.threshold == pytest.approx(2 * ratio, abs=1e-6)


def test_plda_keeps_the_dimensions_asked_for_and_checks_its_input(labelled):
    plda = Plda.fit(*labelled, dimensions=2)
    assert plda.project(labelled[0][0]).shape == (2,)
    assert Plda.from_arrays(plda.arrays()).identity == plda.identity
    with pytest.raises(InvalidInputError, match="takes 5 dimensions, not 4"):
        plda.project(np.ones(4))


@pytest.mark.parametrize(
    ("speakers", "message"),
    [([0, 0, 0, 0], "two speakers"), ([0, 1, 2, 3], "two recordings"), ([0, 0, 1, 1], "copies")],
)
def test_plda_needs_variation_between_and_within_speakers(speakers, message):
    with pytest.raises(InvalidInputError, match=message):
        Plda.fit(np.eye(2).repeat(2, axis=0), speakers)
