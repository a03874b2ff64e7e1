import numpy as np
import pytest

from support.mixtures import frames_of, made_up_gmm
from voxveil.research.baselines import hesr
from voxveil.research.baselines.lsh import KEYS, Hasher, equal_keys, supervector
from voxveil.research.baselines.paillier import key_pair
from voxveil.research.baselines.paillier_gmm import PaillierClient, PaillierServer, paillier_score
from voxveil.schemes.search.contract import Terms


@pytest.mark.parametrize("full", [False, True])
def test_paillier_gmm_gives_the_plain_score(full):
    model = made_up_gmm(4, full)
    template, probe = model.template([frames_of(model, 1)]), frames_of(model, 1, 1, 4)
    server = PaillierServer(model.speaker_gmm(template), model.ubm)
    score = paillier_score(PaillierClient(512), server, probe)
    assert score == pytest.approx(model.score(template, probe), abs=1e-5)


def test_hesr_gives_the_plain_score():
    public_key, private_key = key_pair(512)
    template = hesr.enroll(public_key, Terms(np.array([[1.5, -2, 0]]), np.array([-3.0])))
    score = hesr.compare(public_key, template, Terms(np.array([[2, 0.25, -7]]), np.array([-1.0])))
    assert hesr.reveal(private_key, score) == 3 - 0.5 - 3 - 1


def test_hashes_match_by_speaker_and_only_under_one_salt():
    model = made_up_gmm(8)
    first, again, other = (
        supervector(model.ubm, frames_of(model, *who, 1000)) for who in ((1, 0), (1, 1), (2, 0))
    )
    hasher = Hasher(len(first))
    stored = hasher.hashes(first)
    assert equal_keys(stored, hasher.hashes(first)) == KEYS
    assert equal_keys(stored, hasher.hashes(again)) > 30 > equal_keys(stored, hasher.hashes(other))
    assert equal_keys(stored, Hasher(len(first)).hashes(first)) == 0
