from pathlib import Path

import numpy as np
import pytest

from support.fmpm import COLUMNS, THRESHOLD, frames_of, small_model
from voxveil._util.framing import pack, unpack
from voxveil.errors import ModelError, ProtocolError
from voxveil.models.loading import load_model
from voxveil.research.fmpm_caes.caes.scheme import REPAIRED
from voxveil.research.fmpm_caes.cohort import NetworkCohort

SAMPLES = Path(__file__).parent / "samples"
PLAIN = small_model("dnn")


def cohort_of(recordings):
    return NetworkCohort.fit(PLAIN.classifier.background, recordings, np.arange(len(recordings)))


CROWD = cohort_of([frames_of(1, take) for take in range(10, 28)])


def test_an_enrollment_loses_more_where_strangers_sound_like_it():
    model = small_model("dnn", **CROWD.arrays())
    crowded, alone = (model.template([frames_of(speaker)]) for speaker in (1, 2))
    assert crowded[-1] > alone[-1] + 2
    assert np.array_equal(crowded[:-1], PLAIN.template([frames_of(1)])[:-1])


def test_a_member_is_the_average_of_three_speakers():
    cohort = cohort_of([frames_of(speaker, count=2000) for speaker in range(3)])
    (mean,) = np.einsum("km,kmd->kd", cohort.shares, cohort.means)
    assert mean == pytest.approx(np.where(np.arange(COLUMNS) < 3, 4 / 3, 0), abs=0.1)


def test_the_server_deducts_what_the_stored_model_and_secret_do():
    model, enrollment = load_model(SAMPLES / "dnn-with-cohort.npz"), frames_of(1, count=500)
    stored = (SAMPLES / "secret-with-cohort.bin").read_bytes()
    fresh = REPAIRED.admit(model.file, REPAIRED.enroll(model, [enrollment]).server)
    expected = model.template([enrollment])[-1]
    assert abs(expected) > 0.5
    for secret in (stored, fresh):
        receiver = REPAIRED.verifier(model.file, secret, THRESHOLD)
        assert receiver.deduction == pytest.approx(expected, abs=0.05)
    version, key, template = unpack(stored)
    with pytest.raises(ProtocolError, match="does not fit"):
        REPAIRED.verifier(model.file, pack(version, key, template[:-4]), THRESHOLD)


@pytest.mark.parametrize("name", list(CROWD.arrays()))
def test_a_malformed_cohort_is_refused(name):
    array = CROWD.arrays()[name]
    for spoilt in (array * np.nan, array[None], array[..., 1:]):
        with pytest.raises(ModelError, match="damaged"):
            small_model("dnn", **CROWD.arrays() | {name: spoilt})


def test_an_oversized_cohort_is_refused():
    huge = NetworkCohort(np.ones((513, 32)), np.ones((513, 32, COLUMNS)), CROWD.deviations)
    with pytest.raises(ModelError, match="out of range"):
        small_model("dnn", **huge.arrays())
