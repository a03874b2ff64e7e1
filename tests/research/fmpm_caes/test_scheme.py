import json
import sys
from pathlib import Path
from subprocess import run

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.fmpm import THRESHOLD, frames_of, small_model
from voxveil._util.framing import pack, unpack
from voxveil.errors import ModelError, ProtocolError, TooLargeError
from voxveil.lab.contract import Voices
from voxveil.lab.schemes.logins import Account
from voxveil.models.loading import load_model
from voxveil.research.fmpm_caes import lab as in_the_lab
from voxveil.research.fmpm_caes.caes import PUBLISHED, REPAIRED
from voxveil.research.fmpm_caes.caes.link import HEADER, MAX_ENROLLMENT_FRAMES
from voxveil.schemes.registry import login_scheme

SAMPLES = Path(__file__).parent / "samples"
MODEL = small_model("gmm")
both_forms = pytest.mark.parametrize("scheme", [REPAIRED, PUBLISHED], ids=lambda each: each.name)


def account(scheme, model=MODEL):
    return Account(scheme, model, [frames_of(1), frames_of(1, 1)], THRESHOLD)


@both_forms
@pytest.mark.parametrize("kind", ["gmm", "dnn"])
def test_the_owner_gets_in_and_strangers_do_not(scheme, kind):
    assert login_scheme(scheme.name) is scheme
    owner = account(scheme, small_model(kind))
    verdicts = [owner.login(frames_of(speaker, 2)).accepted for speaker in range(1, 6)]
    assert verdicts == [True, False, False, False, False]


@both_forms
def test_another_devices_key_fails(scheme):
    other = scheme.prover(MODEL, account(scheme).device)
    assert not account(scheme).login(frames_of(1, 2), other).accepted


@pytest.mark.parametrize(("scheme", "replays"), [(REPAIRED, False), (PUBLISHED, True)])
def test_only_the_published_form_repeats_itself_and_accepts_a_replay(scheme, replays):
    owner = account(scheme)
    first, second = owner.login(frames_of(1, 2)), owner.login(frames_of(1, 2))
    assert (first.response == second.response) is replays
    assert owner.accepts_replay(first) is replays


def test_any_altered_byte_of_the_repaired_form_is_refused():
    owner = account(REPAIRED)
    login = owner.login(frames_of(1, 2, count=50))
    assert login.accepted
    for place in range(len(login.response)):
        altered = bytearray(login.response)
        altered[place] ^= 1 << place % 8
        assert not owner.verifier.accepts(login.commitment, login.challenge, bytes(altered))


def test_an_enrolment_is_no_login_and_a_server_cannot_ask_for_one():
    shares = REPAIRED.enroll(MODEL, [frames_of(1)])
    verifier = REPAIRED.verifier(MODEL.file, REPAIRED.admit(MODEL.file, shares.server), THRESHOLD)
    prover = REPAIRED.prover(MODEL, shares.device)
    commitment = prover.commit(frames_of(1))
    message = unpack(shares.server)[2]
    assert not verifier.accepts(commitment, verifier.challenge(commitment), message)
    with pytest.raises(ProtocolError):
        prover.respond(b"enrolment")


@both_forms
def test_too_few_frames_or_the_wrong_columns_are_refused(scheme):
    owner = account(scheme)
    assert not owner.login(frames_of(1, count=49)).accepted
    assert not owner.login(frames_of(1)[:, :11]).accepted
    with pytest.raises(ProtocolError, match="at least 50"):
        scheme.admit(MODEL.file, scheme.enroll(MODEL, [frames_of(1, count=49)]).server)


def test_a_very_long_enrolment_is_thinned_and_a_very_long_login_refused():
    frames = frames_of(1, count=MAX_ENROLLMENT_FRAMES + 1)
    owner = Account(REPAIRED, MODEL, [frames], THRESHOLD)
    assert owner.login(frames_of(1, 1)).accepted
    with pytest.raises(TooLargeError):
        owner.login(frames)


def test_both_sides_need_the_same_watermark():
    marked = small_model("gmm", watermark=np.eye(32, dtype=np.uint8))
    assert account(REPAIRED, marked).login(frames_of(1, 2)).accepted
    with pytest.raises(ProtocolError, match="watermark"):
        REPAIRED.admit(MODEL.file, REPAIRED.enroll(marked, [frames_of(1)]).server)
    with pytest.raises(ModelError, match="watermark"):
        account(REPAIRED, small_model("gmm", watermark=np.eye(8)))


headers = st.builds(
    HEADER.pack, st.just(1), st.integers(0, 3), st.just(12), st.integers(0, 2**64 - 1)
)
junk = st.binary(max_size=80) | st.builds(
    bytes.__add__, headers, st.binary(min_size=32, max_size=48)
)


@both_forms
@given(junk)
def test_junk_is_refused(scheme, data):
    owner = account(scheme)
    assert not owner.verifier.accepts(b"\x01", bytes(32), data)
    for share in (data, pack(b"\x01", bytes(32), data)):
        with pytest.raises(ProtocolError):
            scheme.admit(MODEL.file, share)
    with pytest.raises(ProtocolError):
        owner.verifier.challenge(data + b"xx")


@both_forms
def test_stored_credentials_and_messages_still_open(scheme):
    model = load_model(SAMPLES / "gmm-1.npz")
    stored = json.loads((SAMPLES / "logins-1.json").read_text())[scheme.name]
    stored = {name: bytes.fromhex(value) for name, value in stored.items()}
    for secret in (stored["secret"], scheme.admit(model.file, stored["enrolment"])):
        verifier = scheme.verifier(model.file, secret, THRESHOLD)
        assert verifier.accepts(b"\x01", stored["challenge"], stored["response"])
    prover, challenge = scheme.prover(model, stored["device"]), bytes(32)
    assert verifier.accepts(prover.commit(frames_of(1, 3)), challenge, prover.respond(challenge))


def test_the_receiver_loads_no_audio_code():
    script = (
        "import sys, voxveil.research.fmpm_caes.caes; "
        "sys.exit(any(n.startswith(('voxveil.audio', 'voxveil.features')) for n in sys.modules))"
    )
    assert run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("kind", ["gmm", "dnn"])
def test_the_lab_sees_the_plain_score_but_for_rounding(kind):
    model, enrollment, probe = small_model(kind), [frames_of(1)], frames_of(1, 1)
    comparison = in_the_lab.REPAIRED.enroll(model, enrollment, THRESHOLD)(probe)
    assert comparison.accepted
    assert comparison.score == pytest.approx(
        model.score(model.template(enrollment), probe), abs=0.01
    )


@pytest.mark.parametrize(("form", "kind"), [("REPAIRED", "dnn"), ("PUBLISHED", "gmm")])
def test_the_audit_finds_the_known_leaks_and_the_repair_closes_three(form, kind):
    centres = np.random.default_rng(0).normal(size=(10, 12))
    probes = {
        str(who): [frames_of(who, take) / 2 + centres[who] for take in range(4)]
        for who in range(10)
    }
    voices = Voices(small_model(kind), THRESHOLD, probes, np.random.default_rng(0))
    checks = {check.name: check for check in getattr(in_the_lab, form).audit(voices)}
    assert all(check.conclusive for check in checks.values())
    for name in (
        "server_recovery",
        "database_recovery",
        "linking",
        "device_recovery_recorded_logins",
    ):
        assert checks[name].leaks, name
    for name in ("replay", "linking_repeats", "modified_client_altered_message"):
        assert checks[name].leaks is (form == "PUBLISHED"), name
    assert not checks["device_recovery"].leaks
    assert not checks["server_recovery_eavesdropper"].leaks
