import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from voxveil.errors import InvalidInputError
from voxveil.models.gmm import Gmm, fit_gmm

either_covariance = pytest.mark.parametrize("full", [False, True])


@pytest.fixture
def frames():
    rng = np.random.default_rng(0)
    clusters = [rng.normal(size=(n, 3)) @ rng.normal(size=(3, 3)) for n in (3000, 2000, 1000)]
    return np.vstack([cluster + 6 * np.eye(3)[at] for at, cluster in enumerate(clusters)])


@either_covariance
def test_densities_match_scipy(frames, full):
    gmm = fit_gmm(frames, 20, full=full, iterations=3)
    parts = zip(gmm.weights, gmm.means, gmm.covariances, strict=True)
    expected = np.column_stack(
        [np.log(p) + multivariate_normal(m, c).logpdf(frames) for p, m, c in parts]
    )
    occupancies = softmax(expected, axis=1).sum(axis=0)
    np.testing.assert_allclose(gmm.statistics(frames)[0], occupancies, atol=1e-8)
    np.testing.assert_allclose(gmm.log_likelihoods(frames), logsumexp(expected, axis=1), atol=1e-8)


@either_covariance
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_em_takes_the_same_steps_as_scikit_learn(frames, full):
    start = fit_gmm(frames, 4, full=full, iterations=0)
    peer = GaussianMixture(
        4,
        covariance_type="full" if full else "diag",
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=np.linalg.inv(start.covariances) if full else 1 / start.covariances,
        max_iter=5,
        tol=0,
    ).fit(frames)
    ours = fit_gmm(frames, 4, start=start, iterations=5, tolerance=-np.inf, floor=1e-7)
    np.testing.assert_allclose(ours.weights, peer.weights_, atol=1e-4)
    np.testing.assert_allclose(ours.means, peer.means_, atol=1e-3)
    np.testing.assert_allclose(ours.covariances, peer.covariances_, atol=1e-3)


def test_a_large_offset_costs_no_accuracy(frames):
    near, far = fit_gmm(frames, 3), fit_gmm(frames + 1e5, 3)
    np.testing.assert_allclose(far.covariances, near.covariances, rtol=1e-3)


def test_map_moves_a_mean_by_its_share_of_the_evidence():
    ubm = Gmm(np.array([0.5, 0.5]), np.array([[0.0], [100.0]]), np.ones((2, 1)))
    assert ubm.adapted(np.full((48, 1), 2.0)).means[:, 0] == pytest.approx([1.5, 100])


@given(st.integers(1, 30), st.integers(1, 4), st.booleans(), st.integers(0, 2**16))
def test_repeated_and_constant_frames_give_a_valid_mixture(count, values, full, seed):
    frames = np.random.default_rng(seed).integers(values, size=(count, 3)).astype(float)
    gmm = fit_gmm(frames, min(count, 8), full=full, seed=seed)
    assert gmm.weights.sum() == pytest.approx(1)
    assert np.isfinite(gmm.log_likelihoods(frames)).all()


@pytest.mark.parametrize(
    ("bad", "message"), [(np.ones((3, 2)), "to 3 frames"), (np.full((9, 2), np.nan), "not finite")]
)
def test_unfit_frames_are_refused(bad, message):
    with pytest.raises(InvalidInputError, match=message):
        fit_gmm(bad, 4)
