"""A million voices, really stored and searched, on a server process with SQLite.

It takes about two minutes, 5 GB of disk and 7 GB of memory, and needs two idle cores.
"""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from benchmarks.galleries import filled, scratch_machine, server_part, unit_vectors
from benchmarks.harness import Row, median_ms, peak_megabytes
from support.servers import ServerProcess


def rows() -> Iterator[Row]:
    with scratch_machine() as folder:
        server = ServerProcess(folder / "server").start()
        try:
            yield from _measure(server, psutil.Process(server.process.pid))
        finally:
            server.stop()


def _measure(server: ServerProcess, process: psutil.Process) -> Iterator[Row]:
    client, vectors = server.client(), unit_vectors(1_000_000)
    started = time.perf_counter()
    million = filled(client, vectors)
    yield Row("Add a million, load them and compile", "HTTP", time.perf_counter() - started, "s")
    cores = sorted(os.sched_getaffinity(0))

    def confine(count: int) -> None:
        for thread in process.threads():
            os.sched_setaffinity(thread.id, cores[:count])

    request = server_part(client, lambda: million.search(vectors[0]))

    def on(count: int) -> float:
        """The server's own log times it without the reply's way back."""
        confine(count)
        stripes = len(request())
        return sum(line["ms"] for line in server.log()[-stripes:])

    one, two = np.median([(on(1), on(2)) for _ in range(9)], axis=0).tolist()
    yield Row(
        "Server's search of a million, two cores", "HTTP", two, "ms", "one core", one, 1 / 1.6
    )
    peak = peak_megabytes(Path(f"/proc/{process.pid}/status").read_text())
    yield Row("Server's peak memory for a million", "HTTP", peak / 1000, "GB", at_most=5)

    tenth = filled(client, vectors[:100_000])
    confine(1)
    smaller = server_part(client, lambda: tenth.search(vectors[0]))

    def both_sides() -> float:
        return time.process_time() + sum(process.cpu_times()[:2])

    # Ten searches of the tenth, because a process's CPU time is counted in ticks of 10 ms.
    whole, whole_tenths = median_ms(
        lambda: million.search(vectors[0]),
        lambda: [tenth.search(vectors[0]) for _ in range(10)],
        runs=5,
        clock=both_sides,
    )
    yield Row(
        "Whole search of a million", "HTTP", whole, "ms CPU", "100,000", whole_tenths / 10, 11
    )
    ours, tenths = median_ms(
        request,
        lambda: [smaller() for _ in range(10)],
        runs=5,
        clock=lambda: sum(process.cpu_times()[:2]),
    )
    yield Row("Server's search of a million", "HTTP", ours, "ms CPU", "100,000", tenths / 10, 11)
