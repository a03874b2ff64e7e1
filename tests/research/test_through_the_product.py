"""Both methods through Client, the commands, a server process and the real databases."""

import numpy as np
import pytest

from voxveil import Client
from voxveil.audio.speech import read_speech
from voxveil.errors import NotAllowedError
from voxveil.models.loading import load_model

LOGIN_SCHEMES = ["masked-gmm", "masked-gmm-published", "masked-gmm-spoc"]
SEARCH_SCHEMES = ["agree", "agree-published"]
ALLOWED = [
    *(part for name in LOGIN_SCHEMES + SEARCH_SCHEMES for part in ("--allow-scheme", name)),
    *("--allow-model", "gmm", "--allow-model", "campplus"),
]
VECTORS = np.random.default_rng(0).normal(size=(70, 192))
NAMES = [f"voice {number}" for number in range(len(VECTORS))]


def cosines(probe):
    return VECTORS @ probe / np.linalg.norm(VECTORS, axis=1) / np.linalg.norm(probe)


def test_both_methods_over_http(serve, database_url, voices):
    owner, stranger = voices[0], voices[-1]
    with serve(*ALLOWED, database=database_url).client() as client:
        for scheme in LOGIN_SCHEMES:
            client.enroll(scheme, owner[:5], scheme=scheme)
            assert client.verify(scheme, owner[5]).outcome == "accepted"
            assert client.verify(scheme, stranger[5]).outcome == "rejected"

        for scheme in SEARCH_SCHEMES:
            gallery = client.gallery(scheme, scheme=scheme, security=4)
            gallery.add_embeddings(NAMES[:3], VECTORS[:3])
            gallery.add_embeddings(NAMES[3:], VECTORS[3:])
            gallery.remove(NAMES[0])
            gallery.rekey()
            probe = VECTORS[:3].T @ [3, 2, 1]
            found = gallery.search(probe, top=2)
            assert [match.speaker for match in found] == NAMES[1:3]
            assert [match.score for match in found] == pytest.approx(cosines(probe)[1:3], abs=1e-8)


def test_a_server_refuses_both_unless_they_are_allowed(serve, voices):
    with serve("--allow-model", "gmm", "--allow-model", "campplus").client() as client:
        with pytest.raises(NotAllowedError, match="--allow-scheme"):
            client.enroll("alice", voices[0][:3], scheme="masked-gmm")
        with pytest.raises(NotAllowedError, match="--allow-scheme"):
            client.gallery(scheme="agree").add_embeddings(NAMES, VECTORS)


@pytest.mark.parametrize("scoring", ["cosine", "plda"])
@pytest.mark.parametrize("scheme", SEARCH_SCHEMES)
def test_agree_scores_i_vectors_as_the_plain_model_does(scheme, scoring, voices):
    model = load_model("ivector")
    alice, probe, bob = (model.probe(read_speech(f)) for f in (*voices[0][:2], voices[-1][0]))
    plda = model.plda
    plain = (
        plda.scores(*plda.project(np.array([alice, probe]))) if scoring == "plda" else alice @ probe
    )
    with Client() as client:
        gallery = client.gallery(scheme=scheme, model="ivector", scoring=scoring)
        gallery.add_embeddings(["alice", "bob"], np.array([alice, bob]))
        best = gallery.search(probe)[0]
    assert (best.speaker, best.score) == ("alice", pytest.approx(plain, abs=1e-5))
