"""Logins over HTTP on loopback. Each takes three requests: the ticket, the start and the finish."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack

from benchmarks.harness import Row
from benchmarks.load import Crowd, drive, running
from support.servers import Postgres, ServerProcess

USERS = 1000
CONNECTIONS = 4
LOGINS_A_SECOND = 150


def rows() -> Iterator[Row]:
    crowd = Crowd()
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        cleanup.callback((postgres := Postgres()).remove)
        for kind in ("SQLite", "PostgreSQL"):
            for workers in (1, 2):
                database = postgres.new_database() if kind == "PostgreSQL" else None
                server = ServerProcess(
                    f"{folder}/{kind}{workers}", "--workers", workers, database=database
                )
                with running(crowd, server, USERS):
                    through = f"HTTP, {kind}, {workers} worker{'s' * (workers > 1)}"
                    run = drive(crowd, server, USERS, 1200, CONNECTIONS)
                    feature = f"Logins on {CONNECTIONS} connections"
                    target = LOGINS_A_SECOND if workers == 1 else None
                    yield Row(feature, through, run.per_second, "a second", at_least=target)
                    yield Row("Their latency, p50", through, run.p50, "ms")
                    yield Row("Their latency, p99", through, run.p99, "ms")
