from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import log_softmax, logit, softmax

from support.fmpm import THRESHOLD, frames_of, small_model
from voxveil.audio.speech import Speech
from voxveil.errors import ModelError, UnusableAudioError
from voxveil.models.loading import load_model
from voxveil.research.fmpm_caes.dnn import Network, parameter_count

KINDS = ("gmm", "dnn")


@pytest.mark.parametrize("loss", ["cross-entropy", "squared"])
def test_backpropagation_gives_the_slope_of_the_error(loss):
    sizes, rng = (3, 5, 4, 3), np.random.default_rng(0)
    parameters = rng.normal(size=parameter_count(sizes))
    batch = rng.normal(size=(7, 3)), rng.integers(3, size=7), loss
    numerical = approx_fprime(parameters, lambda point: Network(sizes, point).error(*batch))
    assert Network(sizes, parameters).gradient(*batch) == pytest.approx(numerical, abs=1e-5)


@pytest.mark.parametrize("loss", ["cross-entropy", "squared"])
def test_a_network_learns_exclusive_or(loss):
    classes = [np.float32([[1, 1], [-1, -1]]), np.float32([[1, -1], [-1, 1]])]
    start = Network.from_position((2, 8, 2), np.random.default_rng(0).random(42))
    network = start.trained(classes, steps=300, learning_rate=0.05, loss=loss, seed=0)
    assert network.outputs(np.concatenate(classes)).argmax(axis=1).tolist() == [0, 0, 1, 1]


def test_starting_weights_stay_within_one():
    sizes = (4, 4, 256, 2)
    for corner in (0, 1):
        network = Network.from_position(sizes, np.full(parameter_count(sizes), corner))
        assert np.abs(network.parameters).max() == 1


@pytest.mark.parametrize("kind", KINDS)
def test_enrolled_speakers_are_told_apart_and_strangers_rejected(kind):
    classifier = small_model(kind).classifier
    template = classifier.enroll([frames_of(speaker) for speaker in range(3)])
    scores = classifier.scores(template, [frames_of(speaker, 1) for speaker in range(8)])
    assert np.array_equal(scores > THRESHOLD, np.eye(8, 3, dtype=bool))


def test_the_networks_score_is_the_log_odds_of_the_renormalised_mean_log_posterior():
    classifier, probe = small_model("dnn").classifier, frames_of(0, 1)
    template = classifier.enroll([frames_of(0), frames_of(1)])
    outputs = Network((12, 16, 3), template).outputs(probe).astype(float)
    posteriors = softmax(log_softmax(outputs, axis=1).mean(axis=0))
    assert classifier.scores(template, [probe])[0] == pytest.approx(logit(posteriors[:2]), abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_model_still_opens(kind):
    model = load_model(Path(__file__).parent / f"samples/{kind}-1.npz")
    template = model.template([frames_of(1), frames_of(1, 1)])
    scores = [model.score(template, frames_of(speaker, 2)) for speaker in (1, 2)]
    assert scores[0] > model.card.threshold > scores[1]


def test_a_probe_needs_half_a_second_of_frames():
    model, noise = small_model("gmm"), np.random.default_rng(0).normal(size=16000)
    assert model.probe(Speech(noise, 1)).shape == (98, 12)
    with pytest.raises(UnusableAudioError, match="half a second"):
        model.probe(Speech(noise[:4000], 1))


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        ("gmm", "window", 4.0),
        ("gmm", "columns", np.arange(90.0, 102)),
        ("gmm", "scale", np.zeros(12)),
        ("gmm", "relevance", 0.0),
        ("gmm", "centre", np.full(12, np.nan)),
        ("dnn", "widths", [17.0]),
        ("dnn", "steps", 5e5),
        ("dnn", "learning_rate", -1.0),
        ("dnn", "background", np.ones((5, 3))),
    ],
)
def test_a_malformed_model_is_refused(kind, name, value):
    with pytest.raises(ModelError, match="damaged"):
        small_model(kind, **{name: np.array(value)})
