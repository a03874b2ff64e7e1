"""What a back end asks: whether a token is good, and which devices a user has."""

import base64
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import jwt
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.servers import post
from support.voices import voice
from voxveil.api.applications import REDEEM_TOKEN, RedeemRequest
from voxveil.errors import InvalidTokenError
from voxveil.server.callers import EMBEDDED_CALLER
from voxveil.server.core import Server
from voxveil.server.policy import Policy
from voxveil.server.signing import _P256_ORDER, _private_jwk


@pytest.fixture
def token(remote):
    remote.enroll("alice", voice(1))
    return remote.verify("alice", voice(1), nonce="n").token


def test_a_token_counts_once_over_plain_http(server, remote, token):
    def redeem(_):
        body = {"token": token, "user": "alice"}
        return post(server, "/v1/tokens/redeem", remote._link._key.text, json=body)

    with ThreadPoolExecutor(6) as pool:
        good, *refused = sorted(pool.map(redeem, range(6)), key=lambda reply: reply.status_code)
    assert good.json() == {
        "user": "alice",
        "device": remote.devices("alice")[0].id,
        "scheme": "zk-cosine",
        "model": "campplus",
        "prompt": False,
        "prompt_waived": False,
        "reenroll": False,
        "nonce": "n",
    }
    assert {(r.status_code, r.json()["code"]) for r in refused} == {(403, "invalid_token")}


def test_its_twin_signature_does_not_count_again(remote, token):
    text, _, signature = token.rpartition(".")
    raw = base64.urlsafe_b64decode(signature + "==")
    twin = raw[:32] + (_P256_ORDER - int.from_bytes(raw[32:])).to_bytes(32)
    remote.redeem(token, "alice")
    with pytest.raises(InvalidTokenError, match="already"):
        remote.redeem(f"{text}.{base64.urlsafe_b64encode(twin).decode().rstrip('=')}", "alice")


def test_a_refusal_names_its_cause_and_spends_nothing(server, remote, token):
    claims = jwt.decode(token, options={"verify_signature": False})
    header = {"kid": jwt.get_unverified_header(token)["kid"]}
    forged = jwt.encode(claims, _private_jwk(bytes(32)), "ES256", header)
    for cause, attempt in [
        ("another user", lambda: remote.redeem(token, "Alice")),
        ("nonce", lambda: remote.redeem(token, "alice", nonce="")),
        ("another application", lambda: server.client().redeem(token, "alice")),
        ("not signed", lambda: remote.redeem(forged, "alice")),
        ("not signed", lambda: remote.redeem(jwt.encode(claims, None, "none", header), "alice")),
    ]:
        with pytest.raises(InvalidTokenError, match=cause):
            attempt()
    assert remote.redeem(token, "alice", nonce="n").user == "alice"


def test_revoking_a_device_ends_its_tokens(remote, token):
    remote.enroll("alice", voice(1), replace=True)
    with pytest.raises(InvalidTokenError, match="revoked"):
        remote.redeem(token, "alice")


def test_a_token_expires_and_stays_spent_if_the_clock_goes_back(client, database_url, skip_time):
    claims = {"sub": "alice", "aud": "embedded", "scheme": "s", "model": "m"}
    claims["device"] = client.devices("alice")[0].id
    with closing(Server.open(database=database_url, policy=Policy(issuer="here"))) as server:

        def redeem(token):
            server.call(REDEEM_TOKEN, EMBEDDED_CALLER, RedeemRequest(token=token, user="alice"))

        sign = server.signer.current()
        spent, late = sign(claims), sign(claims)
        redeem(spent)
        skip_time(3600)
        redeem(sign(claims))
        with pytest.raises(InvalidTokenError, match="expired"):
            redeem(late)
        skip_time(-3600)
        with pytest.raises(InvalidTokenError, match="already"):
            redeem(spent)


def test_any_other_text_is_an_invalid_token(remote):
    def part(text):
        return base64.urlsafe_b64encode(text.encode()).decode()

    headers = ["[]", "{}", '{"kid":[]}', '{"kid":"x"}', "[" * 20_000, '{"kid":' + "1" * 5000 + "}"]

    @given(st.text() | st.sampled_from([f"{part(header)}.e30.AAAA" for header in headers]))
    def check(text):
        with pytest.raises(InvalidTokenError):
            remote.redeem(text, "alice")

    check()


def test_listing_devices_leaves_no_event(server, remote):
    remote.enroll("alice", voice(1), label="Kitchen tablet")
    events = list(remote.events())
    assert [device.label for device in remote.devices("alice")] == ["Kitchen tablet"]
    assert remote.devices("bob") == server.client().devices("alice") == []
    assert list(remote.events()) == events
