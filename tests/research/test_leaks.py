"""The attacks must work where they should, or an audit's "no leak" would mean nothing."""

import numpy as np
import pytest

from support.mixtures import THRESHOLD, frames_of, made_up_gmm
from voxveil.cards import CAMPPLUS
from voxveil.lab.contract import Voices
from voxveil.lab.registry import lab_scheme
from voxveil.models.lda import unit
from voxveil.models.plda import Plda
from voxveil.research import agree, masked_gmm
from voxveil.research.agree import attacks
from voxveil.research.masked_gmm.attacks import frames_by_chosen_blinds
from voxveil.research.masked_gmm.lab import MaskedAccount

MODEL = made_up_gmm()
FORGERY = {"modified_client_chosen_score", "modified_client_no_voice"}
RECOVERY = {"server_recovery_features", "server_recovery_model", "server_recovery_scalar_product"}
BARE = {"modified_client_outsider", "modified_client_wrong_masks", "replay"}
AGREE_LEAKS = {
    *(f"server_recovery_level_{level}" for level in ("1", "3_pairs", "3_queries")),
    *("database_recovery", "device_recovery", "linking_level_1", "modified_client", "replay"),
}


class Embedder:
    """Stands where a network would: these tests start from its embeddings."""

    card = CAMPPLUS.model_copy(update={"weights": "made-up", "dimension": 16})

    def template(self, probes):
        return unit(np.mean(probes, axis=0))


def made_up_voices(name, speakers, takes):
    rng = np.random.default_rng(0)
    if lab_scheme(name).model_kind == "gmm":
        probes = {
            str(s): [frames_of(MODEL, s, take, 150) for take in range(takes)]
            for s in range(speakers)
        }
        return Voices(MODEL, THRESHOLD, probes, rng)
    centres = rng.normal(size=(speakers, 1, 16))
    vectors = unit(centres + rng.normal(0, 0.3, (speakers, takes, 16)))
    return Voices(Embedder(), 0.5, {str(s): list(rows) for s, rows in enumerate(vectors)}, rng)


@pytest.mark.parametrize(
    ("name", "leaks"),
    [
        ("masked-gmm", {"device_recovery", *FORGERY}),
        ("masked-gmm-spoc", {"device_recovery", *FORGERY, *RECOVERY}),
        ("masked-gmm-published", {"device_recovery", *FORGERY, *RECOVERY, *BARE}),
        ("agree", AGREE_LEAKS),
        ("agree-published", {*AGREE_LEAKS, "server_recovery_level_2", "linking_across_keys"}),
        ("lsh", {"device_recovery", "replay"}),
    ],
)
def test_an_audit_finds_the_known_leaks_and_no_others(name, leaks):
    checks = list(lab_scheme(name).audit(made_up_voices(name, 20, 4)))
    assert {check.name for check in checks if check.leaks} == leaks
    assert [check.name for check in checks if not check.conclusive] == []


@pytest.mark.parametrize("name", ["masked-gmm", "agree", "lsh", "paillier-gmm", "hesr"])
def test_the_least_speech_is_enough_to_run(name):
    voices = made_up_voices(name, 3, 2)
    checks = list(lab_scheme(name).audit(voices))
    assert any(check.leaks for check in checks)
    assert np.isfinite([(check.measure, check.control) for check in checks]).all()


def test_the_paillier_baseline_marks_its_costs_as_extrapolated():
    model = made_up_gmm(2)
    found = lab_scheme("paillier-gmm").enroll(model, [frames_of(model, 1)], 0)(frames_of(model, 1))
    assert found.extrapolated
    assert found.score == pytest.approx(found.plain, abs=1e-5)


def test_one_short_login_gives_the_server_the_frames_and_the_model():
    enrollment, probe = [frames_of(MODEL, 1)], frames_of(MODEL, 2, count=20)
    account = MaskedAccount(masked_gmm.SPOC, MODEL, enrollment, THRESHOLD)
    moves = MODEL.speaker_gmm(MODEL.template(enrollment)).means - MODEL.ubm.means
    np.testing.assert_allclose(account.recovered_frames(probe), probe, atol=1e-5)
    np.testing.assert_allclose(account.recovered_means(probe), moves, atol=1e-3)
    stolen = frames_by_chosen_blinds(account.prover, account.server, probe)
    np.testing.assert_allclose(stolen, probe, atol=1e-6)


@pytest.mark.parametrize("scheme", [agree.REPAIRED, agree.PUBLISHED], ids=lambda s: s.name)
@pytest.mark.parametrize("security", [2, 40])
def test_agree_gives_way_exactly_whatever_its_security(scheme, security):
    rng, shared = np.random.default_rng(0), np.linspace(0.9, 0.4, 8)
    plda = Plda(np.zeros(8), np.eye(8), -(shared**2) / (1 - shared**2), shared / (1 - shared**2))
    etas, probes = rng.normal(0.5, 1, (2, attacks.samples_to_factorise(8), 8))
    gallery, rows = attacks.Observed(scheme, plda, etas, security), np.arange(10)
    for guess in (
        attacks.from_traffic(gallery, [gallery.query(eta) for eta in probes], etas[0]),
        attacks.from_pairs(gallery.folded, rows, etas[rows]),
        attacks.from_database(gallery, rows, etas[rows]),
    ):
        np.testing.assert_allclose(guess, etas, atol=1e-6)
    shift = attacks.from_chosen_queries(gallery) - etas
    np.testing.assert_allclose(shift - shift[0], 0, atol=1e-8)
