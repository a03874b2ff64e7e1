"""A private login: the protocol beside TenSEAL, and the whole of it beside sherpa-onnx."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import soundfile
import tenseal

from benchmarks.harness import SPEECH, Row, median_ms, peak_megabytes
from benchmarks.load import Crowd
from benchmarks.peers import SHERPA_COLD, Sherpa
from support.environment import ROOT, run_voxveil
from support.microphones import playing
from support.servers import ServerProcess
from voxveil import Client
from voxveil.demo import run_demo
from voxveil.schemes.login.scheme import ZK_COSINE

RATE = 16000
PEAK_MEMORY = """
import os
from voxveil.__main__ import main
leave = os._exit
os._exit = lambda status: (print(open("/proc/self/status").read(), flush=True), leave(status))
main()
"""


def rows() -> Iterator[Row]:
    yield from _protocol()
    recordings = sorted((SPEECH / "eval/700").iterdir())
    samples = np.concatenate([soundfile.read(path, dtype="float32")[0] for path in recordings[3:]])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(VOXVEIL_HOME=f"{folder}/home", VOXVEIL_KEYS=f"{folder}/keys")
        clips = {seconds: folder / f"{seconds}.wav" for seconds in (5, 50)}
        for seconds, path in clips.items():
            soundfile.write(path, samples[: seconds * RATE], RATE)
        server = ServerProcess(folder / "server").start()
        try:
            for client, interface in ((Client(), "Python"), (server.client(), "HTTP")):
                yield from _whole(client, interface, recordings[:3], clips)
                yield _wait(client, interface, samples[: 3 * RATE], "a pause")
                yield _wait(client, interface, samples, "mid-word")
                client.gallery().add("owner", recordings[:3])
            yield from _command_line(clips, server.client_env)
        finally:
            server.stop()


def _protocol() -> Iterator[Row]:
    crowd, peer = Crowd(), Ckks()
    ours, theirs = zip(*((crowd.bare_login()[0], peer.dot_ms()) for _ in range(200)), strict=True)
    medians = statistics.median(ours), statistics.median(theirs)
    yield Row(
        "Server's work for a login", "protocol", medians[0], "ms CPU", peer.name, medians[1], 1 / 3
    )
    size = crowd.bare_login()[1]
    yield Row("A login's three messages", "protocol", size, "bytes", at_most=5000)
    keys = sum(run_demo().server_bytes.values())
    yield Row("Server's keys for a user", "protocol", keys, "bytes", at_most=300)
    yield Row("Server's keys for a user", "protocol", keys, "bytes", peer.name, len(peer.keys))

    def prove() -> None:
        prover = ZK_COSINE.prover(crowd.model, crowd.shares.device)
        prover.commit(crowd.probe)
        prover.respond(os.urandom(8))

    yield Row("Device's proof", "protocol", median_ms(prove)[0], "ms CPU", at_most=30)


class Ckks:
    """TenSEAL at the smallest ring that holds one product, with its keys already loaded."""

    name = "TenSEAL"

    def __init__(self) -> None:
        secret = tenseal.context(tenseal.SCHEME_TYPE.CKKS, 4096, -1, [40, 25, 40], n_threads=1)
        secret.global_scale = 2**25
        secret.generate_galois_keys()
        self.keys = secret.serialize()
        self._public = tenseal.context_from(self.keys, n_threads=1)
        vector = np.full(256, 1 / 16)  # padded to a power of two, which sums in fewer rotations
        self._probe = tenseal.ckks_vector(secret, vector).serialize()
        self._template = tenseal.ckks_vector_from(self._public, self._probe)

    def dot_ms(self) -> float:
        """From the probe's bytes to the score's, as ours goes from bytes to a verdict."""
        started = time.thread_time()
        tenseal.ckks_vector_from(self._public, self._probe).dot(self._template).serialize()
        return 1000 * (time.thread_time() - started)


def _whole(
    client: Client, interface: str, enrollment: list[Path], clips: dict[int, Path]
) -> Iterator[Row]:
    peer, unit = Sherpa(), "ms CPU" if interface == "Python" else "ms CPU on the device"
    ours, theirs = median_ms(
        lambda: client.enroll("owner", enrollment, replace=True),
        lambda: [peer.embed_file(path) for path in enrollment],
        runs=5,
    )
    yield Row("Enrol from three files", interface, ours, unit, peer.name, theirs)
    for seconds, path in clips.items():
        ours, theirs = median_ms(
            lambda path=path: _accepted(client.verify("owner", path)),
            lambda path=path: peer.embed_file(path),
            runs=100 // seconds + 1,
        )
        yield Row(f"Log in from {seconds} s of WAV", interface, ours, unit, peer.name, theirs, 1.5)


def _wait(client: Client, interface: str, samples: np.ndarray, ending: str) -> Row:
    """From the last sample delivered to the verdict. The peer's features are not timed."""
    peer, ours, theirs = Sherpa(), [], []
    with playing(samples, speed=3) as card:
        for _ in range(11):
            _accepted(client.verify("owner"))
            ours.append(1000 * (time.perf_counter() - card.last_delivery))
            stream = peer.heard(samples[: card.delivered])
            started = time.perf_counter()
            peer.finish(stream)
            theirs.append(1000 * (time.perf_counter() - started))
    feature, through = f"Wait for the verdict, ending in {ending}", f"microphone, {interface}"
    return Row(
        feature, through, statistics.median(ours), "ms", peer.name, statistics.median(theirs), 1
    )


def _command_line(clips: dict[int, Path], remote: dict[str, str]) -> Iterator[Row]:
    def python(*arguments: object) -> str:
        return subprocess.check_output(
            [sys.executable, "-c", *map(str, arguments)], cwd=ROOT, text=True
        )

    # An installed package has its bytecode, as the peer does. Here the warm-up writes it.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    wall = {"runs": 11, "clock": time.perf_counter}
    (help_ms,) = median_ms(lambda: run_voxveil("--help"), **wall)
    yield Row("Print the help", "command line", help_ms, "ms", at_most=300)
    features = {"Log in": ("verify", "owner"), "Identify": ("identify",)}
    interfaces = {"command line": {}, "command line, HTTP": remote}
    for seconds, path in clips.items():
        cases = list(product(features, interfaces))
        theirs, *times = median_ms(
            partial(python, SHERPA_COLD, path),
            *(partial(run_voxveil, *features[f], path, env=interfaces[i]) for f, i in cases),
            **wall,
        )
        for (feature, interface), ours in zip(cases, times, strict=True):
            name = f"{feature} from {seconds} s of WAV"
            yield Row(name, interface, ours, "ms", Sherpa.name, theirs, 0.8)
        peak = peak_megabytes(python(PEAK_MEMORY, "verify", "owner", path))
        yield Row(
            f"Peak memory of that login, {seconds} s", "command line", peak, "MB", at_most=300
        )


def _accepted(verdict: object) -> None:
    assert verdict, verdict
