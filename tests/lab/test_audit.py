from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from support.corpora import evaluated, made_up, run_json, save, study_inputs
from voxveil.lab.contract import TOPICS, Check, Comparison
from voxveil.lab.evaluation import Settings
from voxveil.lab.evaluation.protected import measure_protected
from voxveil.lab.inputs.catalogue import Catalogue
from voxveil.lab.leaks.acceptance import acceptance_check
from voxveil.lab.leaks.audit import Auditor
from voxveil.lab.leaks.chosen_probes import chosen_probe_scores
from voxveil.lab.leaks.linking import unlinkability, view_linking_check
from voxveil.lab.leaks.recovery import learned_recovery_check, recovery, recovery_check
from voxveil.lab.registry import BUILT_IN, lab_scheme
from voxveil.lab.report.tables import audit_table
from voxveil.lab.scoring import ReadyEmbeddings, unknown_card
from voxveil.lab.study import StudyInputs, run_study
from voxveil.models.lda import unit
from voxveil.schemes.login.prover import Masks
from voxveil.schemes.login.verifier import CosineVerifier


@pytest.fixture(scope="module")
def embeddings(tmp_path_factory):
    return save(
        tmp_path_factory.mktemp("audit") / "e.npz", made_up(8, 2, 2, dimension=32, noise=0.4)
    )


@pytest.fixture(scope="module")
def auditor(embeddings):
    return Auditor.prepare(*study_inputs(embeddings), threshold=0.7)


def leaking(audit):
    return {check.name for check in audit.checks if check.leaks}


def test_unlinkability_against_its_integral():
    rng, scores = np.random.default_rng(0), np.linspace(-8, 10, 10_000)
    mated, others = norm.pdf(scores, 2), norm.pdf(scores)
    exact = np.trapezoid(mated * ((mated - others) / (mated + others)).clip(0), scores)
    assert unlinkability(rng.normal(2, size=50_000), rng.normal(size=50_000)) == pytest.approx(
        exact, abs=0.02
    )
    assert unlinkability([1, 1, 1], [0, 0]) == 1
    assert unlinkability([0, 1], [1, 0]) == unlinkability([1], [1]) == 0


def test_the_average_voice_recovers_nothing():
    truth = 5 + np.random.default_rng(0).standard_normal((50, 16))
    assert recovery(truth, np.tile(truth.mean(0), (50, 1)).round()) == 0
    assert recovery(truth, 3 * truth + 1) == pytest.approx(1)


def test_the_shared_attacks_pass_noise_and_catch_a_disguise(auditor):
    voices, rng = auditor.voices, np.random.default_rng(0)

    def checks(views):
        learned = learned_recovery_check("server_recovery", "it", views, voices.probes)
        return [learned.leaks, view_linking_check("it", views, voices).leaks]

    assert not any(any(checks([rng.bytes(200) for _ in voices.probes])) for _ in range(20))
    key = rng.standard_normal((64, 32))
    assert all(checks([np.packbits(key @ probe > 0).tobytes() for probe in voices.probes]))


def test_a_small_leak_is_found_in_a_long_ciphertext(tmp_path):
    voices = Auditor.prepare(
        *study_inputs(save(tmp_path / "e.npz", made_up(20)), "campplus")
    ).voices
    rng = np.random.default_rng(0)
    for length in (0, 192):
        leaks = [(400 * probe[:length]).astype(np.int8).tobytes() for probe in voices.probes]
        views = [rng.bytes(33_333) + leak + rng.bytes(66_666) for leak in leaks]
        learned = learned_recovery_check("server_recovery", "it", views, voices.probes)
        for check in (learned, view_linking_check("it", views, voices)):
            assert (check.leaks, check.conclusive) == (length > 0, True)


@pytest.mark.parametrize(
    ("name", "leaks"),
    [
        ("zk-cosine", set()),
        ("bgv", {"device_recovery", "modified_client"}),
        ("plain", set(TOPICS) - {"device_recovery", "chosen_probes"}),
    ],
)
def test_what_each_scheme_leaks_with_controls_that_do(auditor, name, leaks):
    audit = auditor.audit(lab_scheme(name))
    assert leaking(audit) == leaks
    assert all(check.control > check.limit for check in audit.checks)


def test_the_audit_catches_a_broken_zk_cosine(auditor, monkeypatch):
    draw = Masks.draw
    monkeypatch.setattr(Masks, "draw", lambda p: replace(draw(p), r=[2**100] * p.padded))
    monkeypatch.setattr(CosineVerifier, "challenge", lambda self, commitment: b"constant")
    monkeypatch.setattr("secrets.compare_digest", lambda first, second: True)
    found = leaking(auditor.audit(lab_scheme("zk-cosine")))
    assert found >= {"server_recovery_from_response", "modified_client", "replay"}


def test_the_mean_voice_opens_accounts_when_voices_are_alike(tmp_path):
    alike = {name: unit(vector + 0.06) for name, vector in made_up(noise=0.3).items()}
    audit = Auditor.prepare(*study_inputs(save(tmp_path / "e.npz", alike), "campplus")).audit(
        lab_scheme("plain")
    )
    assert audit.verdict("chosen_probes") == "leaks"


def test_a_thief_spends_the_whole_budget_on_clusters_of_other_people():
    # 25 kinds of voice, which neither their mean nor a few directions come near.
    rng = np.random.default_rng(0)
    voices = unit(np.repeat(np.eye(192)[:25], 8, axis=0) + 0.05 * rng.normal(size=(200, 192)))
    voices[0] = np.eye(192)[-1]
    best = chosen_probe_scores(ReadyEmbeddings(unknown_card(192)), voices[:, None])
    assert np.mean(best > 0.6) > 0.95
    assert best[0] < 0.3, "A probe was made from the account's own voice."


@pytest.mark.parametrize(
    ("name", "labelled"),
    [
        ("zk-cosine", set()),
        ("bgv", {"device_recovery"}),
        ("plain", set(TOPICS) - {"device_recovery", "chosen_probes"}),
        ("agree", {"modified_client", "replay"}),
    ],
)
def test_a_check_without_a_control_says_so(auditor, name, labelled):
    audit = auditor.audit(lab_scheme(name))
    checks = audit.summary()["checks"]
    assert {c["name"] for c in checks if c["by_construction"] and c["control"] is None} == labelled
    assert {row[0] for row in audit_table(audit)[1] if row[4] == "by construction"} == labelled


def test_no_check_is_its_own_control(auditor):
    truth = np.array(auditor.voices.probes)
    guess, refused = np.ones_like(truth), [False]
    for check in (
        recovery_check("server_recovery", "It fails.", truth, guess, truth),
        recovery_check("server_recovery", "It fails.", truth, guess, guess),
        acceptance_check("replay", "It fails.", refused, refused),
    ):
        assert (check.by_construction, check.conclusive) == (True, False)


def test_a_check_whose_control_holds_is_inconclusive(auditor):
    weak = Check("replay", "Nobody tries.", measure=0, control=0, limit=0, unit="share")
    audit = auditor.audit(replace(lab_scheme("plain"), audit=lambda voices: [weak]))
    assert (audit.verdict("replay"), audit.verdict("linking")) == ("inconclusive", "not tested")


def test_a_rare_success_is_not_rounded_to_none(auditor):
    rare = Check("replay", "Many try.", measure=1 / 3000, control=1, limit=0, unit="share")
    audit = auditor.audit(replace(lab_scheme("plain"), audit=lambda voices: [rare]))
    assert audit_table(audit)[1][0][1:5] == ["leaks", "0.0003", "0.00", "1.00"]


def test_a_scheme_that_changes_scores_is_shown_to(embeddings):
    def enroll(model, probes, threshold):
        return lambda probe: Comparison(10 + model.score(model.template(probes), probe), 1)

    evaluation, shifted = evaluated(embeddings), replace(lab_scheme("plain"), enroll=enroll)
    every = measure_protected(shifted, evaluation, sample=10**9, threshold=0.5)
    assert every.trials == len(evaluation.scores)
    assert every.decisions_changed == np.sum(evaluation.scores < 0.5)
    assert every.max_score_error == pytest.approx(10)
    ranked = measure_protected(replace(shifted, own_scale=True), evaluation, sample=2)
    assert (ranked.decisions_changed, ranked.max_score_error, ranked.eer) == (0, None, 0)


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_registered_scheme_loads(name):
    assert lab_scheme(name).name == name


def test_the_command_leaves_nothing_behind(embeddings, home):
    result = run_json("audit", "--scheme", "plain", "--embeddings", embeddings)
    assert {(type(c["name"]), type(c["leaks"]), type(c["measure"])) for c in result["checks"]} == {
        (str, bool, float)
    }
    assert "not proof" in result["caveat"]
    assert not home.exists()
    assert "Choose from" in run_json("audit", "--scheme", "x", status=2)["message"]


def test_a_scheme_may_bring_its_own_plain_scores_and_threshold(embeddings):
    def enroll(model, probes, threshold):
        def compare(probe):
            score = 100 * model.score(model.template(probes), probe)
            return Comparison(score, 1, accepted=score >= 50, plain=score, threshold=50)

        return compare

    result = measure_protected(replace(lab_scheme("plain"), enroll=enroll), evaluated(embeddings))
    assert (result.decisions_changed, result.max_score_error, result.threshold) == (0, 0, 50)


def test_all_schemes_means_those_that_can_run_and_names_the_rest(embeddings, monkeypatch):
    names = ["plain", "caes", "agree-plda"]
    monkeypatch.setattr("voxveil.lab.study.scheme_locations", lambda: names)
    study = run_study(StudyInputs(Catalogue(embeddings)), Settings(), ["all"])
    assert [result.scheme.name for result in study.schemes] == ["plain"]
    assert [note.split(" was left out")[0] for note in study.notes] == names[1:]
