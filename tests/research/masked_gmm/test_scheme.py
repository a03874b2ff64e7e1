import itertools
import json
from pathlib import Path

import gmpy2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from support.mixtures import THRESHOLD, frames_of, made_up_gmm
from voxveil.errors import InvalidInputError, ModelError, ProtocolError, TooLargeError
from voxveil.modelfile import ModelFile
from voxveil.research.masked_gmm import PUBLISHED, REPAIRED, SPOC, spoc
from voxveil.research.masked_gmm.lab import Forger, MaskedAccount
from voxveil.research.masked_gmm.linear import CompactLift, WholeLift
from voxveil.research.masked_gmm.protocol import EXACT_FORM, REPAIRED_FORM, MaskedScoring
from voxveil.research.masked_gmm.wire import read_fields, write_fields

MODEL = made_up_gmm()
ENROLLMENT = [frames_of(MODEL, 1, take) for take in range(3)]
OWNER, STRANGER = frames_of(MODEL, 1, 9, 100), frames_of(MODEL, 2, 9, 100)
SAMPLES = json.loads((Path(__file__).parent / "samples/masked-gmm-1.json").read_text())

every_scheme = pytest.mark.parametrize("scheme", [REPAIRED, PUBLISHED, SPOC], ids=lambda s: s.name)


def account(scheme, model=MODEL):
    return MaskedAccount(scheme, model, ENROLLMENT, THRESHOLD)


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("kind", [CompactLift, WholeLift])
def test_a_lifted_product_is_the_weighted_log_density(kind, full):
    ubm = made_up_gmm(3, full).ubm
    expected = [
        np.log(weight) + multivariate_normal(mean, covariance).logpdf(OWNER)
        for weight, mean, covariance in zip(ubm.weights, ubm.means, ubm.covariances, strict=True)
    ]
    lift = kind(ubm)
    np.testing.assert_allclose(lift.weights(ubm) @ lift.frames(OWNER), expected, atol=1e-9)


@every_scheme
@pytest.mark.parametrize("full", [False, True])
def test_scores_and_verdicts_are_the_plain_ones(scheme, full):
    model = made_up_gmm(8, full)
    enrollment = [frames_of(model, 1)]
    login = MaskedAccount(scheme, model, enrollment, THRESHOLD)
    for speaker in (1, 2):
        probe = frames_of(model, speaker, 9, 200)
        found = login.compare(probe)
        plain = model.score(model.template(enrollment), probe)
        assert found.score == pytest.approx(plain, abs=0.15 if scheme is PUBLISHED else 1e-5)
        assert found.accepted == (speaker == 1)


@given(st.sampled_from([REPAIRED_FORM, EXACT_FORM]), st.integers(1, 40), st.floats(0.01, 2))
def test_the_ring_is_exact_for_any_length_and_level(form, count, level):
    scoring, template = MaskedScoring(MODEL.ubm, form), MODEL.template(ENROLLMENT)
    credential, probe = scoring.enroll(MODEL.speaker_gmm(template)), level * OWNER[:count]
    first, second = (
        scoring.score(credential.masked_model, scoring.attempt(credential, probe)) for _ in range(2)
    )
    assert first == second == pytest.approx(MODEL.score(template, probe), abs=1e-5)


def test_the_repaired_server_sees_the_same_term_for_every_component():
    login = account(REPAIRED)
    for terms in login.server.scoring.terms(login.server.masked_model, login.attempt(OWNER)):
        assert (terms == terms[0]).all()
        assert len(set(terms[0])) == len(OWNER)


@every_scheme
def test_masks_are_fresh(scheme):
    first, second = account(scheme), account(scheme)
    assert (first.server.masked_model != second.server.masked_model).all()
    assert (first.attempt(OWNER).frames != first.attempt(OWNER).frames).all()


@pytest.mark.parametrize("scheme", [REPAIRED, SPOC], ids=lambda s: s.name)
def test_another_credential_fails_even_with_the_voice(scheme):
    login, other = account(scheme), account(scheme)
    assert not any(login.login(OWNER[:20], other.prover).accepted for _ in range(20))


def test_a_score_past_the_bound_is_rejected():
    def forgery_passes(threshold):
        login = MaskedAccount(REPAIRED, MODEL, ENROLLMENT, threshold)
        return login.login(STRANGER, Forger(login, zeros=True)).accepted

    assert forgery_passes(14)
    assert not forgery_passes(16)


@every_scheme
@pytest.mark.parametrize("probe", [OWNER * 1e7, OWNER * np.nan, OWNER[:0], OWNER[:, :5], OWNER[0]])
def test_features_that_cannot_be_masked_are_refused(scheme, probe):
    with pytest.raises(InvalidInputError):
        account(scheme).prover.commit(probe)


def test_a_sum_that_would_wrap_is_refused():
    with pytest.raises(InvalidInputError, match="too large"):
        account(REPAIRED).prover.commit(np.full((1000, 12), 40.0))


@every_scheme
def test_too_much_speech_is_refused_before_the_challenge(scheme):
    with pytest.raises(TooLargeError, match="s of speech"):
        account(scheme).prover.commit(np.zeros((40_000, 12)))


def test_a_prover_answers_once():
    prover = account(REPAIRED).prover
    prover.commit(OWNER)
    prover.respond(b"")
    with pytest.raises(ProtocolError):
        prover.respond(b"")


def accepts_with_field(scheme):
    """Whether an owner's accepted login still is, once one of its fields has been changed."""
    login = account(scheme)
    seen = login.login(OWNER[:20])

    def accepts(place, change):
        fields = list(read_fields(seen.response, 4))
        fields[place] = change(bytes(fields[place]))
        return login.server.accepts(b"", seen.challenge, write_fields(*fields))

    assert accepts(0, bytes) is True
    return accepts


@every_scheme
def test_malformed_messages_are_refused(scheme):
    login, accepts = account(scheme), accepts_with_field(scheme)
    challenge = login.server.challenge(b"")

    @given(st.integers(0, 3), st.binary(max_size=24))
    def check(place, junk):
        assert accepts(place, lambda field: field + junk + b"!") is False
        assert accepts(place, lambda field: field[: -1 - len(junk)]) is False
        assert login.server.accepts(b"", challenge, junk) is False
        for share in (junk, write_fields(junk)):
            with pytest.raises(ProtocolError):
                scheme.admit(MODEL.file, share)

    check()
    with pytest.raises(ProtocolError):
        login.server.challenge(b"anything")


@pytest.mark.parametrize("scheme", [REPAIRED, SPOC], ids=lambda s: s.name)
def test_junk_of_the_right_length_is_rejected_in_the_ring(scheme):
    accepts = accepts_with_field(scheme)

    @given(st.integers(0, 3), st.integers(0, 2**32))
    def check(place, seed):
        assert accepts(place, lambda field: np.random.default_rng(seed).bytes(len(field))) is False

    check()


def test_the_published_form_rejects_junk_only_if_it_is_no_number():
    accepts = accepts_with_field(PUBLISHED)
    for place, junk in itertools.product(range(4), [np.nan, np.inf, -np.inf]):
        assert accepts(place, lambda field, x=junk: np.full(len(field) // 8, x).tobytes()) is False
    assert accepts(3, lambda _: np.array([-1e30, 0]).tobytes()) is True


def test_the_server_needs_the_background_model():
    with pytest.raises(ModelError):
        REPAIRED.admit(ModelFile(MODEL.card), REPAIRED.enroll(MODEL, ENROLLMENT).server)


def test_the_scalar_product_uses_primes():
    assert gmpy2.is_prime(spoc.MODULUS)
    assert gmpy2.is_prime(spoc.GAP)


@given(st.lists(st.tuples(*[st.integers(0, 2**64 - 1)] * 2), min_size=1, max_size=170))
def test_the_scalar_product_is_exact(pairs):
    row, column = np.array(pairs, np.uint64).T
    secret = spoc.secret_from(bytes(range(96)))
    answered = spoc.answer(spoc.offer(secret, row[None]), 1, column[:, None])
    assert spoc.products(secret, answered, (1, 1)).item() == sum(g * h for g, h in pairs) % 2**64


@every_scheme
def test_stored_credentials_and_messages_still_open(scheme):
    model = made_up_gmm(2)
    sample = {name: bytes.fromhex(text) for name, text in SAMPLES[scheme.name].items()}
    server = scheme.verifier(model.file, sample["secret"], THRESHOLD)
    assert server.accepts(b"", sample["challenge"], sample["response"])
    prover = scheme.prover(model, sample["device"])
    for speaker in (1, 2):
        challenge = server.challenge(prover.commit(frames_of(model, speaker, 9)))
        assert server.accepts(b"", challenge, prover.respond(challenge)) == (speaker == 1)
