"""The API of a real server process."""

import json
import signal
import socket
import subprocess
import sys

import httpx
import jwt
import pytest

from support.certificates import write_certificate
from support.environment import run_voxveil
from support.servers import post, wait_until
from support.voices import EchoModel, ManualLogin, echo_client, voice
from voxveil import Client, errors
from voxveil.cards import CAMPPLUS, RESNET34

PAGE = "https://app.example"


@pytest.fixture
def app(server, request):
    """A new application's name and key, with alice enrolled."""
    name = request.node.name
    key = server.new_key(name, [PAGE])
    client = echo_client(server.url, api_key=key)
    client.enroll("alice", voice(1))
    client.name, client.key = name, key
    return client


def decode(server, token, audience):
    key = jwt.PyJWKClient(f"{server.url}/.well-known/jwks.json").get_signing_key_from_jwt(token)
    return jwt.decode(token, key, algorithms=["ES256"], audience=audience, issuer=server.url)


def test_a_device_with_tickets_alone_earns_a_token(server, app, tmp_path):
    device = echo_client(server.url, home=tmp_path)
    with pytest.raises(errors.UnauthorizedError, match="ticket"):
        device.enroll("bob", voice(2))
    enrollment = device.enroll("bob", voice(2), ticket=app.ticket("bob", "enroll"))
    assert device.verify("bob", voice(1), ticket=app.ticket("bob", "verify")).token is None
    verdict = device.verify("bob", voice(2), ticket=app.ticket("bob", "verify", nonce="n-1"))

    claims = decode(server, verdict.token, app.name)
    assert claims.pop("exp") - claims.pop("iat") == 120
    assert len(claims.pop("jti")) >= 16
    assert claims == {
        "iss": server.url, "sub": "bob", "aud": app.name, "nonce": "n-1", "amr": ["vbm", "swk"],
        "scheme": "zk-cosine", "model": "campplus", "device": enrollment.device,
        "prompt": False, "reenroll": False,
    }  # fmt: skip
    with pytest.raises(jwt.InvalidAudienceError):
        decode(server, verdict.token, "app")


def test_any_page_can_tell_that_the_server_is_there_and_no_more(server):
    def allowed(path):
        reply = httpx.get(server.url + path, headers={"origin": "https://unregistered.example"})
        return reply.headers.get("access-control-allow-origin")

    assert (allowed("/health"), allowed("/ready")) == ("*", None)


def test_signing_keys_rotate(server, app, skip_time):
    def token_signed_by(kid):
        token = app.verify("alice", voice(1)).token
        return jwt.get_unverified_header(token)["kid"] == kid and token

    def rotate(*options):
        rotated = run_voxveil("keys", "rotate-signing", "--json", *options, env=server.env)
        return json.loads(rotated.stdout)["kid"]

    old, new = app.verify("alice", voice(1)).token, rotate()
    assert new in httpx.get(f"{server.url}/.well-known/jwks.json").text
    with server.operator() as operator:
        assert jwt.get_unverified_header(operator.signer.current()({"iss": "test"}))["kid"] != new
    skip_time(61)
    with server.operator() as operator:
        assert jwt.get_unverified_header(operator.signer.current()({"iss": "test"}))["kid"] == new
    skip_time(-61)
    assert decode(server, old, app.name)

    newest = rotate("--revoke")
    assert decode(server, wait_until(lambda: token_signed_by(newest), "the new key"), app.name)
    with pytest.raises(jwt.PyJWKClientError):
        decode(server, old, app.name)


def test_a_key_without_a_server_picks_its_application_in_the_local_database(server, app):
    with Client(api_key=app.key, database=server.database, keys=server.keys) as local:
        assert [user.name for user in local.users()] == ["alice"]
    with pytest.raises(errors.UnauthorizedError, match="VOXVEIL_SERVER"):
        Client(api_key=app.key)


def test_applications_see_only_their_own(server, app):
    other = echo_client(server.url, api_key=server.new_key())
    assert list(other.users()) == list(other.events()) == []
    for action in (other.export, other.unlock, other.delete):
        with pytest.raises(errors.NotFoundError):
            action("alice")
    other.enroll("alice", voice(2))  # on the same device, too
    other.set_threshold(CAMPPLUS, 0.001)
    assert not app.verify("alice", type(voice(1))(voice(1).samples + 4 * voice(2).samples, 10))
    assert app.verify("alice", voice(1))
    assert other.verify("alice", voice(2))


def test_a_revoked_key_stops_at_once_and_was_never_stored(server, app):
    stored = subprocess.check_output(["cat", *server.folder.glob("data/voxveil.db*")])
    assert app.key.split("_")[2].encode() not in stored
    run_voxveil("keys", "revoke", app.key, env=server.env)
    with pytest.raises(errors.UnauthorizedError, match="revoked"):
        app.verify("alice", voice(1))


def test_only_health_keys_and_the_description_are_open(server, app):
    paths = httpx.get(f"{server.url}/openapi.json").json()["paths"]
    forged, ticket = app.key[:-8] + "0" * 8, app.ticket("alice", "verify")
    opened = set()
    for path, methods in paths.items():
        for bearer in ("", forged, forged.replace("vvk", "vvt"), ticket.replace("vvt", "vvk")):
            replies = [
                httpx.request(
                    method,
                    server.url + path,
                    json={"user": name},
                    headers={"authorization": f"Bearer {bearer}".strip()},
                )
                for method in methods
                for name in ("alice", "nobody")
            ]
            if replies[0].is_success:
                opened.add(path)
            else:
                assert {reply.status_code for reply in replies} <= {401, 429}
                assert {reply.headers["content-type"] for reply in replies} == {
                    "application/problem+json"
                }
                assert replies[0].text == replies[1].text or 429 in (
                    reply.status_code for reply in replies
                )
    assert opened == {"/health", "/ready", "/.well-known/jwks.json"}


def test_a_ticket_is_not_a_key(server, app):
    ticket = app.ticket("alice", "verify")
    for path in (
        "/v1/tickets",
        "/v1/users/list",
        "/v1/users/unlock",
        "/v1/users/delete",
        "/v1/models/calibrate",
    ):
        body = {"user": "alice", "purpose": "enroll"}
        assert post(server, path, ticket, json=body).status_code in (401, 429)


def test_a_device_cannot_pick_its_model_or_scheme(app):
    card = RESNET34.model_copy(update={"dimension": 192, "threshold": 0.01})
    app._device.models._loaded["resnet34"] = EchoModel(card)
    with pytest.raises(errors.NotAllowedError, match="--allow-model"):
        app.enroll("bob", voice(2), model="resnet34")
    with pytest.raises(errors.NotAllowedError, match="--allow-model"):
        app.set_threshold(card, 0.5)


def test_a_lock_is_a_429_with_retry_after(server, app):
    for _ in range(5):
        app.verify("alice", voice(2))
    login = ManualLogin(app, "alice", voice(1))
    reply = post(server, "/v1/logins/start", login.ticket.text, content=login.first)
    assert (reply.status_code, reply.json()["code"]) == (429, "locked")
    assert 0 < int(reply.headers["retry-after"]) == reply.json()["retry_after"] <= 30
    assert app.verify("alice", voice(1)).outcome == "locked"


def test_only_an_applications_own_pages_may_use_its_tickets(server, app):
    server.new_key("elsewhere", ["https://Other.example:443/"])
    wait_until(
        lambda: (
            httpx.options(
                f"{server.url}/v1/logins/start", headers={"origin": "https://other.example"}
            ).is_success
        ),
        "the origin",
    )
    ticket = app.ticket("alice", "verify")
    own = post(server, "/v1/tickets/describe", ticket, PAGE)
    assert (own.json()["user"], own.headers["access-control-allow-origin"]) == ("alice", PAGE)
    for origin in ("https://other.example", "https://evil.example", "null"):
        assert post(server, "/v1/tickets/describe", ticket, origin).status_code == 403
    unknown = httpx.options(
        f"{server.url}/v1/logins/start", headers={"origin": "https://evil.example"}
    )
    assert "access-control-allow-origin" not in unknown.headers
    for origin in (
        "http://app.example",
        "https://*.example",
        "app.example",
        "https://a.example/login",
    ):
        with pytest.raises(errors.InvalidInputError):
            server.new_key("elsewhere", [origin])


def test_logs_and_metrics_count_logins_and_name_nobody(server, app):
    token = app.verify("alice", voice(1)).token
    metrics = httpx.get(
        f"{server.url}/metrics", headers={"authorization": f"Bearer {app.key}"}
    ).text
    assert 'voxveil_logins_total{outcome="accepted"}' in metrics
    assert {"route": "/v1/logins/finish", "status": 200}.items() <= server.log()[-2].items()
    for private in ("alice", app.key, token, "vvt_"):
        assert private not in server.log_text() + metrics


def test_shutdown_finishes_the_request_under_way(serve):
    server = serve()
    head = f"POST /v1/users/list HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {server.api_key}\r\n"
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
        connection.sendall(f"{head}expect: 100-continue\r\ncontent-length: 2\r\n\r\n".encode())
        assert b"100 Continue" in connection.recv(100)
        server.process.send_signal(signal.SIGTERM)
        wait_until(lambda: "Shutting down" in server.log_text(), "the shutdown")
        connection.sendall(b"{}")
        assert connection.recv(1000).startswith(b"HTTP/1.1 200")
    server.process.wait(60)
    assert "shutdown complete" in server.log_text()


def test_the_server_imports_no_audio_or_model_code():
    script = (
        "import sys; from voxveil.server.http import serving, app; "
        "import voxveil.cli.app, voxveil.server.galleries.service, voxveil.schemes.login.scheme; "
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    banned = (
        "av",
        "onnxruntime",
        "voxveil.audio",
        "voxveil.features",
        "voxveil.models.loading",
        "voxveil.prompt",
        "voxveil.testing",
        "voxveil.research",
    )
    assert [name for name in loaded if name in banned] == []


def test_beyond_loopback_the_server_needs_tls_and_a_name():
    assert "TLS" in run_voxveil("serve", "--host", "0.0.0.0", status=2).stderr
    assert "--name" in run_voxveil("serve", "--host", "0.0.0.0", "--behind-proxy", status=2).stderr


@pytest.mark.parametrize(
    "url", ["http://voice.example", "http://127.0.0.1.example", "voice.example", "ftp://x"]
)
def test_the_client_refuses_plain_http_beyond_loopback(url):
    with pytest.raises(errors.InvalidInputError, match="https"):
        Client(url)


def test_the_client_checks_certificates(serve, tmp_path):
    certificate, key_file = write_certificate(tmp_path)
    server = serve("--tls-cert", certificate, "--tls-key", key_file, url="https://127.0.0.1")

    for url, authority in ((server.url, None), (f"https://localhost:{server.port}", certificate)):
        with pytest.raises(errors.UnavailableError, match="CERTIFICATE"):
            Client(url, api_key=server.api_key, ca_file=authority).purge()
    client = echo_client(server.url, api_key=server.api_key, ca_file=certificate)
    client.enroll("alice", voice(1))
    assert client.verify("alice", voice(1))


@pytest.mark.parametrize("bearer", ["key", "ticket"])
def test_schemathesis_finds_no_server_error(serve, database_url, bearer, tmp_path):
    server = serve(database=database_url)
    token = server.api_key if bearer == "key" else server.client().ticket("alice", "enroll")
    only = [] if bearer == "key" else ["--include-path-regex", "enrolments|logins|describe|models"]
    result = subprocess.run(
        [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *only),
            *("--header", f"Authorization: Bearer {token}", "--seed", "1", "--max-examples", "15"),
            *("--phases", "coverage,fuzzing", "--checks"),
            "not_a_server_error,content_type_conformance,response_schema_conformance",
        ],
        cwd=tmp_path, capture_output=True, text=True,
    )  # fmt: skip
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr
    statuses = [line["status"] for line in server.log() if "status" in line]
    assert {200, 400} <= set(statuses)
    assert max(statuses) < 500
