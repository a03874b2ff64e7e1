"""Masked GMM-UBM beside plain scoring and Paillier, and AGREE beside a plain product and HESR."""

import os
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import SPEECH, Row, median_ms
from support.environment import run_voxveil
from support.servers import ServerProcess
from voxveil import Client
from voxveil.audio.speech import read_speech
from voxveil.models.gmm import fit_gmm
from voxveil.models.loading import load_model
from voxveil.research import agree, masked_gmm
from voxveil.research.baselines import hesr
from voxveil.research.baselines.lab.paillier_gmm import PAILLIER_GMM
from voxveil.research.baselines.paillier import key_pair
from voxveil.schemes.search.cosine import cosine_terms
from voxveil.schemes.search.local import LocalSearch

DIMENSION = 192
wall_ms = partial(median_ms, clock=time.perf_counter)


def rows() -> Iterator[Row]:
    files = sorted(min((SPEECH / "eval").iterdir()).iterdir())
    yield from _masked_logins(files)
    for count in (1000, 10_000):
        yield from _agree_searches(count)
    yield from _published_agree_and_hesr()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(VOXVEIL_HOME=f"{folder}/home", VOXVEIL_KEYS=f"{folder}/keys")
        allowed = "--allow-scheme", "masked-gmm", "--allow-scheme", "agree", "--allow-model", "gmm"
        server = ServerProcess(Path(folder) / "server", *allowed, "--allow-model", "campplus")
        try:
            with Client() as embedded, server.start().client() as remote:
                yield from _interfaces(embedded, "Client, embedded", files)
                yield from _interfaces(remote, "Client, HTTP", files)
            yield from _commands(files)
        finally:
            server.stop()


def _masked_logins(files: list[Path]) -> Iterator[Row]:
    built_in = load_model("gmm")
    frames = np.concatenate([built_in.probe(read_speech(path)) for path in files])
    model, enrollment = built_in.with_ubm(fit_gmm(frames, 32)), [frames[-3000:]]
    template = model.template(enrollment)

    def login(scheme, count):
        shares = scheme.enroll(model, enrollment)
        secret = scheme.admit(model.file, shares.server)

        def both_sides():
            prover = scheme.prover(model, shares.device)
            verifier = scheme.verifier(model.file, secret, -1)
            challenge = verifier.challenge(prover.commit(frames[:count]))
            assert verifier.accepts(b"", challenge, prover.respond(challenge))

        ours, plain = median_ms(both_sides, partial(model.score, template, frames[:count]))
        feature = f"{scheme.name} login, M=32, {count:,} frames"
        target = 12 if (scheme, count) == (masked_gmm.REPAIRED, 600) else None
        return Row(feature, "Python", ours, "ms", "plain scoring", plain, at_most=target)

    yield (usual := login(masked_gmm.REPAIRED, 600))
    paillier = 1000 * PAILLIER_GMM.enroll(model, enrollment, 0)(frames[:600]).seconds
    peer = "paillier-gmm, extrapolated from 3 frames"
    yield Row(usual.feature, "Python", usual.ours, "ms", peer, paillier, at_most=1 / 10_000)
    yield login(masked_gmm.REPAIRED, 6000)
    yield login(masked_gmm.PUBLISHED, 600)
    yield login(masked_gmm.SPOC, 600)


def _vectors(count: int) -> np.ndarray:
    return np.random.default_rng(count).normal(size=(count, DIMENSION))


def _repeated(job, times):
    """A search takes microseconds, so it is timed in bursts, with its data in the cache."""
    return lambda: [job() for _ in range(times)]


def _agree_searches(count: int) -> Iterator[Row]:
    templates, probe = cosine_terms(_vectors(count)), cosine_terms(_vectors(1))
    gallery, times = LocalSearch(agree.REPAIRED, templates), 100_000 // count
    jobs = (
        partial(gallery.reply, gallery.start(probe).query),
        partial(gallery.scores, probe),
        partial(np.matmul, templates.vectors, probe.vectors[0]),
    )
    server, both, plain = (ms / times for ms in median_ms(*(_repeated(j, times) for j in jobs)))
    feature, peer = f"agree search, {count:,} templates", "plain product, float64"
    yield Row(f"{feature}, server", "Python", server, "ms", peer, plain, at_most=2)
    yield Row(f"{feature}, both sides", "Python", both, "ms", peer, plain)


def _published_agree_and_hesr() -> Iterator[Row]:
    templates, probe = cosine_terms(_vectors(1000)), cosine_terms(_vectors(1))
    gallery = LocalSearch(agree.PUBLISHED, templates)
    public_key, private_key = key_pair()
    template = hesr.enroll(public_key, templates)
    ours, one = median_ms(
        partial(gallery.scores, probe),
        lambda: hesr.reveal(private_key, hesr.compare(public_key, template, probe)),
    )
    feature = "agree-published search, 1,000 templates, both sides"
    yield Row(feature, "Python", ours, "ms", "hesr, extrapolated from one template", 1000 * one)


def _interfaces(client: Client, interface: str, files: list[Path]) -> Iterator[Row]:
    client.set_threshold(load_model("gmm").card, 0.1)  # a rejection would start a lockout
    client.enroll("alice", files[1:], scheme="masked-gmm")
    samples = np.concatenate([read_speech(path).samples for path in files[1:]])
    for seconds in (3, 30):
        audio = samples[: 16_000 * seconds], 16_000

        def verify(audio=audio):
            assert client.verify("alice", audio)

        (ours,) = wall_ms(verify, runs=5)
        yield Row(f"masked-gmm verify, {seconds} s of audio", interface, ours, "ms")
    for count in (1000, 10_000):
        gallery = client.gallery(str(count), scheme="agree")
        gallery.add_embeddings(list(map(str, range(count))), _vectors(count))
        (ours,) = wall_ms(partial(gallery.search, _vectors(1)[0]))
        yield Row(f"agree gallery search, {count:,} voices", interface, ours, "ms")


def _commands(files: list[Path]) -> Iterator[Row]:
    commands = {
        "masked-gmm verify": ("verify", "alice", files[1]),
        "agree identify, 1,000 voices": ("identify", files[0], "--gallery", 1000),
    }
    for feature, arguments in commands.items():
        (ours,) = wall_ms(partial(run_voxveil, *arguments), runs=3)
        yield Row(feature, "cold command", ours, "ms")
