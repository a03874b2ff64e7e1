"""Crashes, restarts and races, against real processes."""

import itertools
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager

import httpx
import psycopg
import pytest

from support.servers import Postgres, pgbouncer, wait_until
from support.voices import ManualLogin, echo_client, voice
from voxveil.errors import (
    LockedError,
    ProtocolError,
    StorageError,
    UnauthorizedError,
    UnavailableError,
)
from voxveil.server.store import engines


def test_kill_9_loses_no_enrolment_and_no_charged_attempt(serve, database_url):
    server = serve(database=database_url)
    client = echo_client(server.url, api_key=server.api_key)
    numbers, enrolled, cut_off, charged = itertools.count(), [], [], set()

    def traffic():
        while True:
            number = next(numbers)
            try:
                client.enroll(f"user-{number}", voice(number))
                enrolled.append(number)
                ManualLogin(client, f"user-{number}", voice(number)).start()
                charged.add(number)
            except UnavailableError:
                if number not in enrolled:
                    cut_off.append(number)
                return

    def crash_after(attempts, delay):
        with ThreadPoolExecutor(3) as threads:
            running = [threads.submit(traffic) for _ in range(3)]
            wait_until(
                lambda: len(charged) >= attempts or any(r.done() for r in running), "traffic"
            )
            time.sleep(delay)
            server.stop()
        assert [future.result() for future in running] == [None] * 3
        server.start()

    for attempts, delay in ((4, 0), (8, 0.03), (12, 0.07)):
        crash_after(attempts, delay)

    assert cut_off
    for number in cut_off:
        client.enroll(f"user-{number}", voice(number))
    users = {user.name: user for user in client.users()}
    assert all(users[f"user-{number}"].failures == 1 for number in charged)
    for number in (*enrolled, *cut_off):
        assert len(users[f"user-{number}"].devices) == 1
        assert client.verify(f"user-{number}", voice(number))


def test_a_database_restart_gives_503_and_then_recovery(serve, postgres):
    cluster = Postgres()  # its own, since it goes down
    try:
        server = serve(database=cluster.new_database())
        client = echo_client(server.url, api_key=server.api_key)
        client.enroll("alice", voice(1))
        cluster.stop()
        with pytest.raises(StorageError, match="Try again"):
            client.verify("alice", voice(1))
        reply = httpx.get(f"{server.url}/ready")
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
        assert str(cluster.port) not in reply.text
        assert httpx.get(f"{server.url}/health").is_success
        cluster.start()
        assert client.verify("alice", voice(1))

        cluster.stop()  # and once with no request in between
        cluster.start()
        assert client.verify("alice", voice(1))
    finally:
        cluster.remove()


def at_once(jobs, *refusals):
    """Each job's result, or None where it was refused."""
    barrier = threading.Barrier(len(jobs))

    def run(job):
        barrier.wait()
        try:
            return job()
        except refusals:
            return None

    with ThreadPoolExecutor(len(jobs)) as threads:
        return list(threads.map(run, jobs))


def test_workers_share_the_limit_and_each_challenge(serve, database_url, tmp_path):
    server = serve("--workers", 2, database=database_url)
    wait_until(lambda: server.log_text().count("startup complete") == 2, "both workers")
    devices = [
        echo_client(server.url, api_key=server.api_key, home=tmp_path / str(n)) for n in range(10)
    ]
    for device in devices:
        device.enroll("alice", voice(1))

    logins = [ManualLogin(device, "alice", voice(2)) for device in devices for _ in range(5)]
    started = at_once([login.start for login in logins], LockedError, ProtocolError)
    assert sum(map(bool, started)) == devices[0].export("alice").failures == 5

    devices[0].unlock("alice")
    login = ManualLogin(devices[0], "alice", voice(1)).start()
    assert [
        result for result in at_once([login.finish] * 20, UnauthorizedError) if result is not None
    ] == [True]

    ticket = devices[0].ticket("bob", "enroll")
    jobs = [
        lambda device=device: device.enroll("bob", voice(2), ticket=ticket) for device in devices
    ]
    assert sum(map(bool, at_once(jobs, UnauthorizedError))) == 1

    metrics = httpx.get(
        f"{server.url}/metrics", headers={"authorization": f"Bearer {server.api_key}"}
    )
    assert 'voxveil_requests_total{route="/v1/logins/start",status="200"} 6.0' in metrics.text

    server.process.kill()  # the parent alone
    wait_until(lambda: server.log_text().count("shutdown complete") == 2, "the workers to follow")


def test_logins_that_wait_for_each_other_succeed_under_a_strict_default_isolation(postgres):
    strict = "?options=-c%20default_transaction_isolation%3Dserializable"
    with echo_client(database=postgres.new_database() + strict) as client:
        client.enroll("alice", voice(1))
        assert at_once([lambda: client.unlock("alice")] * 8) == [None] * 8


def test_replicas_that_start_together_agree(database_url):
    def first_use(number):
        with echo_client(database=database_url) as client:
            return client.enroll(f"user-{number}", voice(number))

    assert all(at_once([lambda n=n: first_use(n) for n in range(4)]))
    with echo_client(database=database_url) as client:
        assert len(client._link.server.slots.key_ids()) == 1
        assert all(client.verify(f"user-{number}", voice(number)) for number in range(4))


@contextmanager
def users_locked(url):
    """Another program holds a lock that every change to a user needs."""
    is_sqlite = url.startswith("sqlite")
    other = sqlite3.connect(url.removeprefix("sqlite:///")) if is_sqlite else psycopg.connect(url)
    with closing(other):
        other.execute("BEGIN IMMEDIATE" if is_sqlite else "LOCK users")
        yield


def test_callers_behind_a_held_lock_share_one_wait(database_url, monkeypatch):
    """Were they to wait in turn, or afresh once a thread was free, most would outlast the lock."""
    with echo_client(database=database_url) as client, ThreadPoolExecutor(4) as threads:
        client.enroll("alice", voice(1))
        monkeypatch.setattr(engines, "WAIT_SECONDS", 3)
        with users_locked(database_url):
            calls = [threads.submit(client.unlock, "alice") for _ in range(20)]
            wait(calls, timeout=4 * engines.WAIT_SECONDS)
        for call in calls:
            with pytest.raises(StorageError, match=r"locked\. Try again"):
                call.result()
        assert client.verify("alice", voice(1))


def test_a_pooler_in_transaction_mode(postgres, tmp_path, monkeypatch):
    direct = postgres.new_database()
    with pgbouncer(direct, tmp_path) as pooled, echo_client(database=pooled) as client:
        with psycopg.connect(pooled) as one, psycopg.connect(pooled) as other:
            assert one.execute("SELECT 1").fetchone() == other.execute("SELECT 1").fetchone()
        client.enroll("alice", voice(1))
        assert all(client.verify("alice", voice(1)) for _ in range(8))  # psycopg prepares at five
        with psycopg.connect(pooled) as one, psycopg.connect(pooled) as other:
            for session in (one, other):
                assert session.execute("SHOW lock_timeout").fetchone() == ("0",)

        monkeypatch.setattr(engines, "WAIT_SECONDS", 0.2)
        with users_locked(direct):
            for call in (lambda: client.unlock("alice"), lambda: list(client.users())):
                with pytest.raises(StorageError, match="locked"):
                    call()
