"""Other people on the owner's channel must not pass, however unlike the training speech it is."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from support.fmpm import THRESHOLD, small_model
from support.fmpm import frames_of as fmpm_frames
from support.mixtures import frames_of, made_up_gmm
from voxveil._util.framing import pack, unpack
from voxveil.errors import ModelError, ProtocolError
from voxveil.modelfile import ModelFile
from voxveil.models.channel_penalty import ChannelPenalty
from voxveil.models.gmm_ubm import GmmUbm
from voxveil.models.loading import load_model
from voxveil.research.fmpm_caes import lab as caes
from voxveil.research.fmpm_caes.caes import REPAIRED
from voxveil.research.masked_gmm import lab as masked_gmm

SAMPLES = Path(__file__).parent / "samples"
PLAIN = made_up_gmm(8)
USUAL = ChannelPenalty.fit([frames_of(PLAIN, speaker, count=600) for speaker in range(30)])
PENALTY = replace(USUAL, allowance=1.0, slope=2.0)


def muffled(frames):
    return frames * np.linspace(1, 0.2, 12, dtype=frames.dtype)


def with_penalty(**changes):
    return GmmUbm(ModelFile(PLAIN.card, {**PLAIN.file.arrays, **PENALTY.arrays(), **changes}))


@pytest.mark.parametrize("count", [400, 1000, 10_000])
def test_a_new_channel_counts_and_a_new_voice_does_not_at_any_length(count):
    frames = frames_of(PLAIN, 99, count=count)
    assert PENALTY.of(frames) == 0
    assert PENALTY.of(muffled(frames)) == pytest.approx(3.7, abs=0.5)


@pytest.mark.parametrize("frames", [np.zeros((1, 12)), np.full((500, 12), 32.0)])
def test_frames_that_are_no_speech_get_a_large_finite_deduction(frames):
    assert 3 < PENALTY.of(frames) <= 100


@pytest.mark.parametrize(
    "scheme", [masked_gmm.REPAIRED, masked_gmm.PUBLISHED], ids=["ring", "real"]
)
def test_a_masked_score_bears_the_deduction(scheme):
    enrollment, probe = (muffled(frames_of(PLAIN, speaker, count=500)) for speaker in (1, 2))
    before, after = (scheme.enroll(m, [enrollment], 0.2)(probe) for m in (PLAIN, with_penalty()))
    assert (before.accepted, after.accepted) == (True, False)
    assert before.score - after.score == pytest.approx(PENALTY.of(enrollment), abs=0.3)


@pytest.mark.parametrize("kind", ["gmm", "dnn"])
def test_a_caes_server_deducts_what_the_plain_model_does(kind):
    model, enrollment, probe = small_model(kind, **PENALTY.arrays()), fmpm_frames(1), fmpm_frames(2)
    before, after = (
        caes.REPAIRED.enroll(each, [enrollment], THRESHOLD)(probe).score
        for each in (small_model(kind), model)
    )
    assert before - after == pytest.approx(PENALTY.of(enrollment), abs=0.01)
    assert after == pytest.approx(model.score(model.template([enrollment]), probe), abs=0.05)
    assert before - after > 1


def test_a_stored_classifier_cannot_lose_its_deduction():
    model = small_model("gmm", **PENALTY.arrays())
    secret = (SAMPLES / "caes-secret-with-deduction.bin").read_bytes()
    assert REPAIRED.verifier(model.file, secret, THRESHOLD).deduction == pytest.approx(
        4.9506, abs=1e-3
    )
    version, key, stored = unpack(secret)
    with pytest.raises(ProtocolError, match="does not fit"):
        REPAIRED.verifier(model.file, pack(version, key, stored[:-4]), THRESHOLD)


def test_a_stored_model_gives_its_stored_deduction():
    model = load_model(SAMPLES / "handicap.npz")
    template = model.template([muffled(frames_of(PLAIN, 1, count=500))])
    assert -np.log(model.speaker_gmm(template).weights.sum()) == pytest.approx(3.5711, abs=1e-3)


@pytest.mark.parametrize("name", list(PENALTY.arrays()))
def test_a_malformed_penalty_is_refused(name):
    array = PENALTY.arrays()[name]
    for spoilt in (array * np.nan, array[None], array[..., 1:] if array.ndim else -array):
        with pytest.raises(ModelError, match="damaged"):
            with_penalty(**{name: np.asarray(spoilt)})
