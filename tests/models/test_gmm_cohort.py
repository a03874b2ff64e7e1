"""Enrolment against a cohort, on made-up speakers whose channels move the UBM's means."""

import numpy as np
import pytest

from support.mixtures import made_up_gmm
from voxveil.errors import ModelError
from voxveil.modelfile import ModelFile
from voxveil.models.gmm_cohort import Cohort, Statistics
from voxveil.models.gmm_ubm import GmmUbm
from voxveil.research.masked_gmm import lab as masked_gmm

PLAIN = made_up_gmm(8)
CHANNEL_AXES = np.random.default_rng(0).normal(0, 0.25, (3, 8, 12))


def heard(speaker, channel, take=0, count=300):
    voice = np.random.default_rng([1, speaker]).normal(0, 0.2, (8, 12))
    line = np.tensordot(np.random.default_rng([2, channel]).normal(size=3), CHANNEL_AXES, 1)
    rng = np.random.default_rng([speaker, channel, take])
    components = rng.choice(8, count, p=PLAIN.ubm.weights / PLAIN.ubm.weights.sum())
    noise = rng.normal(0, np.sqrt(PLAIN.ubm.covariances[components]))
    return (PLAIN.ubm.means + voice + line)[components] + noise


def fitted(plain):
    speakers = np.arange(100, 160).repeat(8)
    recordings = (heard(speaker, 100 + at) for at, speaker in enumerate(speakers))
    return Cohort.fit(plain.ubm, Statistics.of(plain.ubm, recordings), speakers).arrays()


def with_cohort(arrays, plain=PLAIN):
    return GmmUbm(ModelFile(plain.card, {**plain.file.arrays, **arrays}))


ARRAYS = fitted(PLAIN)


def strangers_who_beat_an_owner(model):
    """The owner is on another channel than at enrolment, and the stranger on the same."""
    templates = [model.template([heard(owner, owner, count=1200)]) for owner in range(20)]
    return sum(
        model.score(template, heard(50, owner)) > model.score(template, heard(owner, 50))
        for owner, template in enumerate(templates)
    )


def test_the_voice_counts_for_more_than_the_channel():
    assert strangers_who_beat_an_owner(PLAIN) >= 10
    assert strangers_who_beat_an_owner(with_cohort(ARRAYS)) <= 2


@pytest.mark.parametrize("full", [False, True])
def test_a_short_move_scores_as_the_statistics_predict(full):
    ubm, frames = made_up_gmm(8, full).ubm, heard(1, 1)
    statistics = Statistics.of(ubm, [frames])
    adapted = ubm.adapted(frames)
    nudged = type(ubm)(ubm.weights, ubm.means + (adapted.means - ubm.means) / 1000, ubm.covariances)
    ratio = np.mean(nudged.log_likelihoods(frames) - ubm.log_likelihoods(frames))
    (move,) = statistics.moves(ubm, len(frames)) / 1000
    assert statistics.scores(ubm, move).item() == pytest.approx(ratio, rel=0.01)


def test_a_masked_score_is_the_normalised_one():
    model, enrollment, probe = with_cohort(ARRAYS), [heard(1, 1)], heard(1, 2)
    masked = masked_gmm.REPAIRED.enroll(model, enrollment, 0.2)(probe).score
    assert masked == pytest.approx(model.score(model.template(enrollment), probe), abs=1e-4)
    assert masked != pytest.approx(PLAIN.score(PLAIN.template(enrollment), probe), abs=0.01)


def test_every_member_averages_three_people():
    speakers = np.arange(5).repeat([30, 4, 4, 4, 4])
    offsets = np.random.default_rng(0).normal(size=(len(speakers), 96))
    marked = Statistics(np.eye(8)[speakers], offsets)
    shares = Cohort.fit(PLAIN.ubm, marked, speakers).members.shares
    assert len(shares) >= 4
    assert shares.max(axis=1) == pytest.approx(1 / 3)


@pytest.mark.parametrize("name", list(ARRAYS))
def test_a_malformed_cohort_is_refused(name):
    for spoilt in (ARRAYS[name] * np.nan, ARRAYS[name][:, 1:], ARRAYS[name][:0]):
        with pytest.raises(ModelError, match="damaged"):
            with_cohort(ARRAYS | {name: spoilt})
    with pytest.raises(ModelError, match="damaged"):
        with_cohort({key: array for key, array in ARRAYS.items() if key != name})
