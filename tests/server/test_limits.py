"""The limits in docs/operations.md, on a server whose memory and CPU time are capped."""

import asyncio
import json
import socket
import sqlite3
from contextlib import ExitStack, closing

import pytest
from starlette.requests import Request

from support.environment import run_voxveil
from support.servers import post, wait_until
from support.voices import echo_client, voice
from voxveil._util.names import MAX_NAME_LENGTH
from voxveil.api.logins import MAX_DEVICES, MAX_PAYLOAD_BYTES
from voxveil.api.operation import SMALL_BODY_BYTES
from voxveil.errors import ConflictError, InvalidInputError, StorageError, TooSlowError
from voxveil.server.http import bodies
from voxveil.server.http.gateway import REFUSALS_A_SECOND
from voxveil.server.http.limits import BURST_SECONDS, HEADER_SECONDS
from voxveil.server.store import engines, writers


def test_bodies_are_limited(server):
    assert post(server, "/v1/tickets", server.api_key, content=bytes(70_000)).status_code == 413
    assert (
        post(server, "/v1/tickets", server.api_key, content=iter([bytes(40_000)] * 2)).status_code
        == 413
    )
    for body in (b"[" * 4000, b"\xff\xfe", b'{"user": "\\ud800", "purpose": "verify"}', b"[]"):
        assert (
            post(server, "/v1/tickets", server.api_key, content=body).json()["code"]
            == "invalid_input"
        )


def test_endless_or_silent_headers_are_dropped(server):
    with socket.create_connection(("127.0.0.1", server.port), HEADER_SECONDS * 6) as silent:
        silent.sendall(b"GET /health HTTP/1.1\r\n")
        with socket.create_connection(("127.0.0.1", server.port), 60) as endless:
            endless.sendall(b"GET /health HTTP/1.1\r\nx: ")
            with pytest.raises(ConnectionError):
                endless.sendall(b"a" * (64 << 20))
        assert silent.recv(1) == b""


def test_the_rate_is_limited_for_each_key(serve):
    server = serve("--rate", "0.2")
    assert post(server, "/v1/users/list", server.api_key).status_code == 200
    replies = [post(server, "/v1/users/list", server.api_key) for _ in range(3)]
    assert any(reply.status_code == 429 and reply.headers["retry-after"] for reply in replies)
    assert post(server, "/v1/users/list", server.new_key()).status_code == 200


def test_a_body_may_reach_its_limit(server):
    body = json.dumps({"user": "alice", "purpose": "verify"}).encode().ljust(SMALL_BODY_BYTES)
    assert post(server, "/v1/tickets", server.api_key, content=body).status_code == 200
    assert post(server, "/v1/tickets", server.api_key, content=body + b" ").status_code == 413


@pytest.mark.parametrize(
    ("start", "filling", "end", "status"),
    [
        (b'{"secret": "', b"AAAA", b'"}', 400),
        (b'{"user": "', b"A", b'"}', 400),
        (b'{"user": ', b"1", b"}", 400),
        (b'{"replaces": [', b"0,", b"0]}", 413),
        (b'{"x": [', b"[" * 99 + b"]" * 99 + b",", b"0]}", 413),
    ],
    ids=["secret", "name", "number", "list", "nest"],
)
def test_the_largest_enrolment_is_cheap_to_refuse(server, remote, start, filling, end, status):
    body = start + filling * ((MAX_PAYLOAD_BYTES - 20) // len(filling)) + end
    ticket = remote.ticket("alice", "enroll")
    assert post(server, "/v1/enrolments", ticket, content=body).status_code == status


def test_many_uploads_at_once_neither_exhaust_memory_nor_stop_logins(server, remote):
    remote.enroll("alice", voice(1))
    ticket, body = remote.ticket("bob", "enroll"), bytes(MAX_PAYLOAD_BYTES - 1)
    head = (
        f"POST /v1/enrolments HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {ticket}\r\n"
        f"content-length: {MAX_PAYLOAD_BYTES}\r\n\r\n"
    )
    with ExitStack() as held:
        for _ in range(3 * bodies.WORKER_BYTES // MAX_PAYLOAD_BYTES):
            upload = held.enter_context(socket.create_connection(("127.0.0.1", server.port), 60))
            upload.sendall(head.encode() + body)
        assert upload.recv(12) == b"HTTP/1.1 429"
        assert remote.verify("alice", voice(1))

    def is_let_in():
        return post(server, "/v1/enrolments", ticket, content=body).status_code == 400

    wait_until(is_let_in, "the dropped uploads to be forgotten", seconds=30)


def test_a_body_that_stops_coming_is_given_up(monkeypatch):
    monkeypatch.setattr(bodies, "BODY_SECONDS", 0.01)

    async def read():
        request = Request({"type": "http", "headers": []}, asyncio.Event().wait)
        await bodies.read_body(request, SMALL_BODY_BYTES)

    with pytest.raises(TooSlowError):
        asyncio.run(read())


def test_guessing_keys_is_slowed(serve):
    server, burst = serve(), REFUSALS_A_SECOND * BURST_SECONDS
    request = b"POST /v1/users/list HTTP/1.1\r\nhost: x\r\n"
    with socket.create_connection(("127.0.0.1", server.port), 60) as guesser:
        guesser.sendall((request + b"\r\n") * 10 * burst + request + b"connection: close\r\n\r\n")
        replies = guesser.makefile("rb").read()
    assert replies.count(b"HTTP/1.1 401") >= burst
    assert b"HTTP/1.1 429" in replies
    assert post(server, "/v1/users/list", server.api_key).status_code == 200


def test_the_longest_name(remote):
    name = "🎤" * MAX_NAME_LENGTH
    remote.enroll(name, voice(1))
    assert remote.verify(name, voice(1))
    with pytest.raises(InvalidInputError, match="256"):
        remote.enroll(name + "x", voice(1))


def test_the_most_devices(server, remote, tmp_path):
    def enrol(number):
        with echo_client(server.url, home=tmp_path / str(number)) as device:
            device.enroll("alice", voice(1), ticket=remote.ticket("alice", "enroll"))

    for number in range(MAX_DEVICES):
        enrol(number)
    with pytest.raises(ConflictError, match="revoked first"):
        enrol(MAX_DEVICES)
    assert len(remote.export("alice").devices) == MAX_DEVICES


def test_a_database_that_stays_locked_is_named(home, monkeypatch):
    monkeypatch.setattr(engines, "WAIT_SECONDS", 0.05)
    client = echo_client()
    client.enroll("alice", voice(1))
    with closing(sqlite3.connect(home / "voxveil.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StorageError, match=r"locked.*Try again"):
            client.verify("alice", voice(1))
    assert client.verify("alice", voice(1))


def test_a_writer_waits_its_turn_among_processes(home, monkeypatch):
    monkeypatch.setattr(engines, "WAIT_SECONDS", 0.05)
    client = echo_client()
    client.enroll("alice", voice(1))
    with (
        writers.Writers(home / "voxveil.db").turn(),
        pytest.raises(StorageError, match="Try again"),
    ):
        client.unlock("alice")
    client.unlock("alice")


def test_a_port_that_is_taken_is_named(server):
    assert "--port" in run_voxveil("serve", "--port", server.port, status=2).stderr
