import time

import pytest

from support.caps import capped
from support.servers import ServerProcess
from support.voices import echo_client, voice


@pytest.fixture
def client(database_url):
    """An embedded client on each database in turn, with alice enrolled as voice 1."""
    with echo_client(database=database_url) as client:
        client.enroll("alice", voice(1))
        yield client


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A server process for a whole file's tests, with its memory and CPU time capped."""
    server = ServerProcess(tmp_path_factory.mktemp("server"))
    yield server.start(preexec_fn=capped(megabytes=800, cpu_seconds=60))
    server.stop()


@pytest.fixture
def remote(server):
    """A client of a new application on that server."""
    with echo_client(server.url, api_key=server.new_key()) as client:
        yield client


@pytest.fixture
def skip_time(monkeypatch):
    """Moves this process's clock by so many seconds."""
    real, offsets = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + sum(offsets))
    return offsets.append
