import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import log_loss, roc_curve

from voxveil.errors import InvalidInputError
from voxveil.lab.evaluation.cllr import cllr, min_cllr
from voxveil.lab.metrics import Scores, eer, min_dcf, rates, safe_threshold, threshold_for_far

TARGETS, IMPOSTORS = [0.9, 0.8, 0.7, 0.3], [0.1, 0.2, 0.4, 0.75]
tied_scores = st.lists(st.integers(-8, 8).map(lambda n: n / 2), min_size=1, max_size=40)


def test_hand_worked_case():
    assert eer(TARGETS, IMPOSTORS) == 0.25
    # At 0.8 half the targets are missed and no impostor passes: 0.01 * 0.5 / 0.01.
    assert min_dcf(TARGETS, IMPOSTORS, prior=0.01) == pytest.approx(0.5)
    # At 0.3 no target is missed and half the impostors pass: 0.1 * 0.5 / 0.1.
    assert min_dcf(TARGETS, IMPOSTORS, prior=0.9) == pytest.approx(0.5)
    # In order, the labels are 0 0 [1 0 1 0] 1 1: half of each kind sit where the ratio is 1.
    assert min_cllr(Scores(TARGETS, IMPOSTORS).tradeoff()) == pytest.approx(0.5)
    assert cllr(Scores([math.log(3)], [math.log(1 / 7)])) == pytest.approx(math.log2(32 / 21) / 2)


def test_a_score_at_the_threshold_is_accepted():
    at = rates(TARGETS, IMPOSTORS, 0.75)
    assert (at.false_accepts, at.false_rejects, at.far, at.frr) == (1, 2, 0.25, 0.5)
    assert rates(TARGETS, IMPOSTORS, 0.7).false_rejects == 1


def test_the_extremes():
    assert (eer([1], [0]), eer([0], [1]), eer([1, 1], [1])) == (0, 1, 0.5)
    assert cllr(Scores([0], [0])) == pytest.approx(1)
    assert cllr(Scores([1e4], [-1e4])) == 0


@given(tied_scores, tied_scores, st.sampled_from([0.01, 0.05, 0.5]))
def test_agrees_with_scikit_learn(targets, impostors, prior):
    values = np.array(targets + impostors)
    labels = np.arange(len(values)) < len(targets)
    weights = np.where(labels, 1 / len(targets), 1 / len(impostors))
    far, hits, _ = roc_curve(labels, values, drop_intermediate=False)
    scores = Scores(targets, impostors)
    curve = scores.tradeoff()

    steps = np.arange(len(far))
    crossing = brentq(lambda step: np.interp(step, steps, far + hits - 1), 0, steps[-1])
    assert curve.eer() == pytest.approx(np.interp(crossing, steps, far), abs=1e-9)
    costs = (prior * (1 - hits) + (1 - prior) * far) / prior
    assert curve.min_dcf(prior) == pytest.approx(costs.min())
    assert scores.rates_at_far(0.21).frr == pytest.approx(1 - hits[far <= 0.21].max())
    assert curve.frr_at(0.21) == pytest.approx(scores.rates_at_far(0.21).frr)

    def bits(chances):
        return log_loss(labels, chances, sample_weight=weights) / math.log(2)

    assert cllr(scores) == pytest.approx(bits(1 / (1 + np.exp(-values))))
    best = IsotonicRegression().fit_transform(values, labels, sample_weight=weights)
    assert min_cllr(curve) == pytest.approx(bits(best.clip(0, 1)), abs=1e-9)


def test_a_threshold_for_a_rate_survives_single_precision():
    impostors = np.linspace(0, 1, 1000, dtype=np.float32)
    assert rates([1], impostors, threshold_for_far(impostors, 0.01)).false_accepts == 10


def test_the_safe_threshold_falls_toward_the_measured_one_with_more_speakers():
    impostors = np.random.default_rng(0).standard_normal(100_000)
    few, some, many = (safe_threshold(impostors, 0.001, speakers=n) for n in (4, 20, 400))
    assert few > some > many > threshold_for_far(impostors, 0.001)


@pytest.mark.parametrize("targets", [[], [math.nan], [1, math.inf]])
def test_refuses_what_cannot_be_measured(targets):
    with pytest.raises(InvalidInputError):
        eer(targets, [0])
