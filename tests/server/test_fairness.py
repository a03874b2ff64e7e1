"""What one application, or one of its users, can take from the others."""

import asyncio
import json
import socket
import sqlite3
import threading
import time
from contextlib import ExitStack, closing

import httpx
import pytest
from sqlalchemy import insert, select

from support.galleries import numbered, random_vectors
from support.servers import post, wait_until
from support.voices import echo_client, voice
from voxveil.api import galleries
from voxveil.api.bearers import Bearer
from voxveil.api.logins import MAX_PAYLOAD_BYTES
from voxveil.api.operation import Empty
from voxveil.errors import RateLimitedError
from voxveil.server.callers import EMBEDDED_CALLER
from voxveil.server.galleries import tables
from voxveil.server.http import bodies, lanes
from voxveil.server.http.app import create_app
from voxveil.server.http.limits import UNREAD_SECONDS

PART, PART_BYTES = bytes(32), 16 << 20


@pytest.fixture
def send(server):
    """Sends a request on a connection of its own, which stays open and unread."""
    with ExitStack() as connections:

        def request(path, bearer, body, length=None):
            connection = socket.create_connection(("127.0.0.1", server.port), 60)
            head = f"POST {path} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {bearer}\r\n"
            head += f"content-length: {length or len(body)}\r\n\r\n"
            connections.enter_context(connection).sendall(head.encode() + body)
            return connection

        yield request


def key_with_a_large_part(server):
    key = server.new_key()
    with server.client(api_key=key) as client:
        client.gallery("g").add_embeddings(numbered(2), random_vectors(2))
    own = tables.galleries.c.application_id == Bearer.parse(key).application_id
    with server.operator() as operator, operator.database.write() as connection:
        gallery = connection.scalar(select(tables.galleries.c.id).where(own))
        part = {"gallery_id": gallery, "id": PART, "data": bytes(PART_BYTES)}
        connection.execute(insert(tables.gallery_parts), part)
    return key


def test_unread_replies_are_bounded_for_each_application_and_dropped(server, send):
    key, other = key_with_a_large_part(server), key_with_a_large_part(server)
    path = galleries.FETCH_PARTS.path
    body = galleries.FetchPartsRequest(gallery="g", parts=[PART]).model_dump_json().encode()
    stalled = [send(path, key, body) for _ in range(30)]
    statuses = [connection.recv(12)[-3:] for connection in stalled]
    assert set(statuses) == {b"200", b"429"}
    assert statuses.count(b"200") == bodies.APPLICATION_BYTES // PART_BYTES
    assert post(server, path, other, content=body).content[4:] == bytes(PART_BYTES)

    def is_served():
        time.sleep(1)  # each try reads the whole part
        return post(server, path, key, content=body).is_success

    wait_until(is_served, "the stalled replies to be dropped", seconds=3 * UNREAD_SECONDS)


def test_ticket_holders_cannot_use_up_the_allowance_for_uploads(server, send):
    key, whole = server.new_key(), bytes(MAX_PAYLOAD_BYTES)

    def ticket(key, user):
        with server.client(api_key=key) as application:
            return application.ticket(user, "enroll")

    def hog(user):
        for _ in range(4):
            last = send("/v1/enrolments", ticket(key, user), whole[1:], len(whole))
        assert last.recv(12) == b"HTTP/1.1 429"

    def is_read(path, bearer):
        return post(server, path, bearer, content=bytes(1 << 20)).status_code != 429

    hog("mallory")
    assert is_read("/v1/enrolments", ticket(key, "alice"))
    for number in range(3):
        hog(number)
    assert is_read(galleries.STAGE.path, key)
    assert is_read("/v1/enrolments", ticket(server.new_key(), "alice"))


def test_writes_that_wait_hold_up_neither_the_open_pages_nor_other_applications(server, send):
    other = server.new_key()
    with echo_client(server.url, api_key=other) as client:
        client.enroll("alice", voice(1))
    body = json.dumps({"user": "alice", "purpose": "verify"}).encode()
    with closing(sqlite3.connect(server.folder / "data/voxveil.db")) as holder:
        holder.execute("BEGIN IMMEDIATE")
        waiting = [send("/v1/tickets", server.api_key, body) for _ in range(20)]
        assert post(server, "/v1/users/list", other).json()["users"]
        waiting += [send("/v1/tickets", other, body) for _ in range(20)]
        for page in ("/ready", "/.well-known/jwks.json") * 3:
            assert httpx.get(server.url + page, timeout=60).is_success
    # Had anything above waited its turn, the first of these would have given up.
    assert {connection.recv(12) for connection in waiting} == {b"HTTP/1.1 200"}


def test_searches_take_two_threads_of_an_application_and_none_of_its_logins(client, monkeypatch):
    server, release, searching = client._link.server, threading.Event(), []

    def call(operation, caller, request):
        if operation is galleries.SEARCH and request == b"slow":
            searching.append(request)
            release.wait(60)
        return Empty()

    monkeypatch.setattr(server, "call", call)
    monkeypatch.setattr(server, "authenticate", lambda *_: EMBEDDED_CALLER)
    busy, other = (server.applications.create_key()[1].text for _ in range(2))

    async def run():
        transport = httpx.ASGITransport(create_app(server, 1000))
        async with httpx.AsyncClient(transport=transport, base_url="http://test") as http:

            def ask(path, key, body=b""):
                return http.post(path, content=body, headers={"authorization": f"Bearer {key}"})

            searches = asyncio.gather(
                *(ask(galleries.SEARCH.path, busy, b"slow") for _ in range(64))
            )
            while len(searching) < 2:
                await asyncio.sleep(0.01)
            for path, key in [(galleries.SEARCH.path, other), ("/v1/users/list", busy)]:
                assert (await ask(path, key)).is_success
            assert len(searching) == 2
            release.set()
            assert all(reply.is_success for reply in await searches)

    asyncio.run(run())


def test_a_request_that_gets_no_thread_is_refused_unstarted(monkeypatch):
    monkeypatch.setattr(lanes, "QUEUE_SECONDS", 0.01)
    release, done = threading.Event(), []

    async def run():
        with closing(lanes.Lane(1, for_each_application=1)) as lane:
            first = asyncio.create_task(lane.run("a", release.wait, 60))
            await asyncio.sleep(0)
            for application in "ab":
                with pytest.raises(RateLimitedError, match="busy"):
                    await lane.run(application, done.append, "refused")
            release.set()
            await first
            await lane.run("b", done.append, "later")

    asyncio.run(run())
    assert done == ["later"]
