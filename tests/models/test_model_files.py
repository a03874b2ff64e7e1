"""Stored models open and score as they did, and malformed ones are refused."""

from pathlib import Path

import numpy as np
import pytest

from support.signals import noise, pulse, tone
from voxveil.audio.speech import Speech
from voxveil.cards import CAMPPLUS, RESNET34
from voxveil.errors import ModelError
from voxveil.modelfile import ModelFile
from voxveil.models.loading import from_model_file, load_model
from voxveil.models.plda import load_plda

# Random parameters, in version 1 of each layout.
SAMPLES = Path(__file__).parent / "samples"


def probes(model):
    signals = (pulse(3) * tone(pitch, 6, harmonics=20) + 0.1 * noise(6) for pitch in (110, 190))
    return [model.probe(Speech(samples, 6)) for samples in signals]


@pytest.mark.parametrize(("name", "score"), [("gmm", 1.2754), ("ivector", 0.8015)])
def test_a_stored_model_gives_its_stored_score(name, score):
    model = load_model(SAMPLES / f"{name}.npz")
    first, second = probes(model)
    assert model.score(model.template([first]), second) == pytest.approx(score, abs=2e-3)


def test_a_stored_plda_serves_only_its_own_model():
    model = load_model(SAMPLES / "ivector.npz")
    plda = load_plda(model, SAMPLES / "plda.npz")
    assert plda.scores(*plda.project(np.eye(4)[:2])) == pytest.approx(-10.7070, abs=1e-3)
    assert load_plda(model) is model.plda
    with pytest.raises(ModelError, match="not a PLDA for the model campplus"):
        load_plda(CAMPPLUS, SAMPLES / "plda.npz")
    with pytest.raises(ModelError, match="voxveil train plda"):
        load_plda(RESNET34)
    with pytest.raises(ModelError, match="is a PLDA, not a model"):
        load_model(SAMPLES / "plda.npz")


@pytest.mark.parametrize("name", ["gmm", "ivector"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda array: array * np.nan,
        lambda array: array.astype(str),
        lambda array: array[None],
        lambda array: np.append(array, array, axis=0 if array.ndim else None),
    ],
)
def test_any_malformed_array_is_refused(name, spoil):
    file = ModelFile.read(SAMPLES / f"{name}.npz")
    for key, array in file.arrays.items():
        with pytest.raises(ModelError, match="damaged"):
            from_model_file(ModelFile(file.card, {**file.arrays, key: np.asarray(spoil(array))}))


@pytest.mark.parametrize("key", ["weights", "covariances", "scale"])
def test_a_negative_spread_is_refused(key):
    file = ModelFile.read(SAMPLES / "gmm.npz")
    with pytest.raises(ModelError, match="not positive"):
        from_model_file(ModelFile(file.card, {**file.arrays, key: -file.arrays[key]}))


def test_another_front_end_is_refused():
    file = ModelFile.read(SAMPLES / "gmm.npz")
    with pytest.raises(ModelError, match="takes mfcc-9"):
        from_model_file(
            ModelFile(file.card.model_copy(update={"front_end": "mfcc-9"}), file.arrays)
        )
