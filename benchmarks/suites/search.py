"""Encrypted identification up to 100,000 voices, beside NumPy, HERS and TenSEAL."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import soundfile
import tenseal

from benchmarks.galleries import Hers, filled, scratch_machine, server_part, unit_vectors
from benchmarks.harness import SPEECH, Row, median_ms
from benchmarks.peers import Sherpa
from benchmarks.shaping import shaped
from support.environment import run_voxveil
from support.galleries import Meddler, across_chapters, exact_cosines, numbered
from support.servers import ServerProcess
from voxveil import Client
from voxveil.api.galleries import SEARCH
from voxveil.audio.speech import read_speech
from voxveil.device.gallery import Gallery

RATE = 16000
NUMPY = "NumPy float32, unprotected"


def rows() -> Iterator[Row]:
    with scratch_machine() as folder, Client(threads=1) as client:
        yield from _accuracy(client)
        yield from _over_http(folder)
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        yield from _household(client, folder)
        yield from _thousand(client)
        yield from _hundred_thousand(client)


def _accuracy(client: Client) -> Iterator[Row]:
    voices = [sorted(folder.iterdir()) for folder in sorted((SPEECH / "eval").iterdir())]
    enrollment, tests = across_chapters(voices[::2])
    gallery = client.gallery("accuracy")
    gallery.import_speakers(enrollment)
    named = [(gallery.identify(file).speaker, file.parent.name) for file in tests]
    strangers = [bool(gallery.identify(file)) for voice in voices[1::2] for file in voice]
    right = 100 * np.mean([name == truth for name, truth in named])
    wrong = 100 * np.mean([name not in (truth, None) for name, truth in named])
    members = f"20 members, {len(tests)} recordings"
    yield Row(f"{members}: named rightly", "Python", float(right), "%", at_least=93)
    yield Row(f"{members}: named wrongly", "Python", float(wrong), "%", at_most=0.5)
    feature = f"20 strangers, {len(strangers)} recordings: named"
    yield Row(feature, "Python", float(100 * np.mean(strangers)), "%", at_most=2)
    rng = np.random.default_rng(0)
    outsiders = [file for voice in voices[1::2] for file in voice]
    for turns in (4, 40):
        files = [rng.choice(outsiders if turn % 4 == 3 else tests) for turn in range(turns)]
        yield from _timeline(gallery, files)


def _timeline(gallery: Gallery, files: list[Path]) -> Iterator[Row]:
    """Recordings joined end to end, every fourth a stranger's."""
    clips, members = [soundfile.read(file, dtype="float32")[0] for file in files], gallery.names()
    ends = np.cumsum([len(clip) / RATE for clip in clips])
    truth = np.array([f.parent.name if f.parent.name in members else None for f in files])
    started = time.process_time()
    turns = list(gallery.timeline((np.concatenate(clips), RATE)))
    share, feature = (
        100 * (time.process_time() - started) / ends[-1],
        f"Timeline of {ends[-1]:.0f} s",
    )
    yield Row(feature, "Python", float(share), "% of real time")
    moments = [
        (turn.speaker, actual)
        for turn in turns
        for actual in truth[np.searchsorted(ends, np.arange(turn.start, turn.end - 0.01, 0.01))]
    ]
    right = 100 * np.mean([named == actual for named, actual in moments])
    wrong = 100 * np.mean([named not in (actual, None) for named, actual in moments])
    yield Row(f"{feature}: turns' time labelled rightly", "Python", float(right), "%")
    yield Row(f"{feature}: turns' time with a wrong name", "Python", float(wrong), "%")


def _household(client: Client, folder: Path) -> Iterator[Row]:
    files = sorted((SPEECH / "eval/700").iterdir())
    samples = np.concatenate([soundfile.read(file, dtype="float32")[0] for file in files[3:]])
    soundfile.write(clip := folder / "clip.wav", samples[: 5 * RATE], RATE)
    sherpa = Sherpa()
    for count in (10, 100):
        gallery = client.gallery(f"household of {count}")
        gallery.add_embeddings(numbered(count - 1), unit_vectors(count - 1, 192))
        gallery.add("reader", files[:3])
        assert gallery.identify(clip).speaker == "reader"
        identify = partial(gallery.identify, clip)
        whole, embedding = median_ms(
            identify, lambda model=gallery.model: model.probe(read_speech(clip)), runs=61
        )
        feature, bound = f"Identify 5 s among {count}", 1.1 if count == 10 else None
        yield Row(feature, "Python", whole, "ms CPU", "our embedding alone", embedding, bound)
        whole, theirs = median_ms(identify, partial(sherpa.embed_file, clip))
        yield Row(feature, "Python", whole, "ms CPU", f"{sherpa.name}'s embedding alone", theirs)
        [cold] = median_ms(
            lambda name=gallery.name: run_voxveil("identify", clip, "--gallery", name),
            runs=3,
            clock=time.perf_counter,
        )
        yield Row(feature, "command line, cold", cold, "ms")


def _thousand(client: Client) -> Iterator[Row]:
    vectors = unit_vectors(1000)
    gallery = filled(client, vectors)
    context = tenseal.context(tenseal.SCHEME_TYPE.CKKS, 8192, -1, [60, 40, 60], n_threads=1)
    context.global_scale = 2**40
    context.generate_galois_keys()
    probe, *some = (tenseal.ckks_vector(context, vector) for vector in vectors[:21])
    ours, theirs = median_ms(
        server_part(client, lambda: gallery.search(vectors[0])),
        lambda: [probe.dot(template) for template in some],
        runs=9,
    )
    peer = "TenSEAL, a dot() a voice (20 timed, extrapolated)"
    yield Row("Server's search of 1,000", "Python", ours, "ms CPU", peer, theirs * 50, 1 / 1000)


def _hundred_thousand(client: Client) -> Iterator[Row]:
    vectors = unit_vectors(100_000)
    started = time.process_time()
    gallery = filled(client, vectors)
    yield Row(
        "Add 100,000, load them and compile", "Python", time.process_time() - started, "s CPU"
    )

    probe = vectors[0].astype(float)
    found = {hit.speaker: hit.score for hit in gallery.search(probe, top=len(vectors))}
    scores = np.array([found[name] for name in numbered(len(vectors))])
    unequal = int((scores != exact_cosines(vectors.astype(float), probe)).sum())
    yield Row("Scores of 100,000 unequal to the quantised plain", "Python", unequal, "", at_most=0)

    server = server_part(client, lambda: gallery.search(probe))
    ours, whole, plain = median_ms(
        server, lambda: gallery.search(probe), lambda: vectors @ vectors[0]
    )
    yield Row("Server's search of 100,000", "Python", ours, "ms CPU", NUMPY, plain, 12)
    yield Row("Whole search of 100,000", "Python", whole, "ms CPU", NUMPY, plain, 25)
    # The usual small parameters, and then the smallest that still give usable scores.
    for parameters in [(4096, [36, 36, 37], 30), (2048, [53], 24)]:
        hers = Hers(vectors, *parameters)
        ours, theirs = median_ms(server, hers.scan, runs=3)
        yield Row("Server's search of 100,000", "Python", ours, "ms CPU", hers.name, theirs, 1 / 20)

    [add] = median_ms(lambda: gallery.add_embeddings(["new"], vectors[:1], replace=True), runs=5)
    yield Row("Write one voice among 100,000", "Python", add, "ms CPU")


def _over_http(folder: Path) -> Iterator[Row]:
    server = ServerProcess(folder / "server").start()
    try:
        for count in (10, 1000, 10_000):
            gallery = filled(server.client(), vectors := unit_vectors(count))
            [wait] = median_ms(lambda g=gallery, v=vectors: g.search(v[0]), clock=time.perf_counter)
            yield Row(f"Whole search of {count:,}", "HTTP", wait, "ms")
        yield from _over_a_link(server, 1000)
        yield from _over_a_link(server, 100_000, at_most=450)
    finally:
        server.stop()


def _over_a_link(server: ServerProcess, count: int, at_most: float | None = None) -> Iterator[Row]:
    """Voices of 192 values, at 100 Mbit/s each way with a round trip of 2 ms."""
    vectors, feature = unit_vectors(count, 192), f"Search of {count:,} × 192"
    probe, process = vectors[0].astype(float), psutil.Process(server.process.pid)
    with shaped(server.port, 100, 2) as url, Client(url, api_key=server.api_key) as client:
        # Filled directly, since that would take half a minute over the link.
        direct = filled(server.client(), vectors, name=feature)
        far = client.gallery(feature)
        far.import_key(direct.export_key("a long passphrase"), "a long passphrase")
        found = {hit.speaker: hit.score for hit in far.search(probe, top=count)}
        scores = [found[name] for name in numbered(count)]
        assert scores == exact_cosines(vectors.astype(float), probe).tolist()
        [wait] = median_ms(lambda: far.search(probe), clock=time.perf_counter)
        yield Row(f"{feature}, 100 Mbit/s", "HTTP", wait, "ms", at_most=at_most)

        meddler, sizes = Meddler(client), []

        def measured(request: bytes, send: Callable[[bytes], bytes]) -> bytes:
            sizes.append((len(request), len(reply := send(request))))
            return reply

        meddler.on(SEARCH, measured)
        far.search(probe)
    for way, size in zip(("sent", "received"), np.sum(sizes, axis=0), strict=True):
        yield Row(f"{feature}: {way}", "HTTP", size / 1e6, "MB")
    # Ten searches, because a process's CPU time is counted in ticks of 10 ms.
    [ten] = median_ms(
        lambda: [direct.search(probe) for _ in range(10)],
        runs=3,
        clock=lambda: time.process_time() + sum(process.cpu_times()[:2]),
    )
    yield Row(f"{feature}: device and server together", "HTTP", ten / 10, "ms CPU")
