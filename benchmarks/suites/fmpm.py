"""FMPM features beside spafe, chaotic AES beside plain Python and AES-GCM, and whole logins."""

import os
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from spafe.features.pncc import pncc as spafe_pncc
from spafe.utils.preprocessing import SlidingWindow

from benchmarks.harness import SPEECH, Row, median_ms
from support import plain_caes
from support.environment import run_voxveil
from support.servers import ServerProcess
from voxveil import Client
from voxveil.audio.decode import SAMPLE_RATE
from voxveil.audio.speech import read_speech
from voxveil.lab.corpus import speaker_folder
from voxveil.lab.training.settings import Settings
from voxveil.research.fmpm_caes.caes import cipher
from voxveil.research.fmpm_caes.features.fused import Fused
from voxveil.research.fmpm_caes.features.pncc import pncc
from voxveil.research.fmpm_caes.optimisers import Budget
from voxveil.research.fmpm_caes.training import Recipe, train_fmpm

MESSAGE_BYTES = 57_600


def rows() -> Iterator[Row]:
    files = sorted(min((SPEECH / "eval").iterdir()).iterdir())
    samples = np.concatenate([read_speech(path).samples for path in files])
    for seconds in (5, 50):
        yield from _features(samples[: seconds * SAMPLE_RATE])
    for size in (MESSAGE_BYTES, 10 * MESSAGE_BYTES):
        yield from _cipher(size)
    with tempfile.TemporaryDirectory() as scratch:
        yield from _logins(Path(scratch), files, samples)
        folders = ("--background", SPEECH / "background", "--audio", SPEECH / "eval")
        started = time.perf_counter()
        run_voxveil("reproduce", "fmpm-caes", *folders, "--out", scratch, "--quick")
        seconds = time.perf_counter() - started
    yield Row("Reproduce fmpm-caes --quick", "command line", seconds, "s", at_most=120)


def _features(samples: np.ndarray) -> Iterator[Row]:
    seconds = len(samples) // SAMPLE_RATE
    (ours,) = median_ms(lambda: Fused.of(samples).windowed(21), runs=5)
    feature = f"FMPM, all four features of {seconds} s"
    yield Row(feature, "Python", 1000 * seconds / ours, "× real time", at_least=20)
    # Without dither, digital silence turns spafe's output into NaN.
    dithered = samples + np.random.default_rng(0).normal(0, 1e-6, len(samples))
    window = SlidingWindow(0.02, 0.01, "hamming")
    peer = partial(spafe_pncc, dithered, nfilts=40, window=window)
    ours, theirs = median_ms(partial(pncc, dithered), peer, runs=3)
    yield Row(f"PNCC of {seconds} s", "Python", ours, "ms", "spafe", theirs, at_most=1)


def _cipher(size: int) -> Iterator[Row]:
    key, data = os.urandom(cipher.KEY_BYTES), os.urandom(size)
    blocks = np.frombuffer(data, np.uint8)
    total, ciphertext = cipher.encrypt(key, blocks)
    assert (total, ciphertext.tobytes()) == plain_caes.encrypt(key, data)
    ours, back, plain, gcm = median_ms(
        partial(cipher.encrypt, key, blocks),
        partial(cipher.decrypt, key, total, ciphertext),
        partial(plain_caes.encrypt, key, data),
        lambda: AESGCM(key).encrypt(os.urandom(12), data, None),
        runs=7,
    )
    feature = f"CAES, encipher {size / 1000:g} kB"
    yield Row(feature, "Python", ours, "ms", "plain Python", plain, at_most=1 / 20)
    yield Row(feature, "Python", ours, "ms", "AES-GCM", gcm)
    yield Row(f"CAES, decipher {size / 1000:g} kB", "Python", back, "ms")


def _logins(scratch: Path, files: list[Path], samples: np.ndarray) -> Iterator[Row]:
    model = _small_network(scratch / "fmpm.npz")
    device = {"home": scratch / "device", "keys": scratch / "keys"}
    server = ServerProcess(scratch / "server", "--allow-scheme", "caes", "--allow-model", model)
    server.start()
    try:
        with Client(**device) as embedded, server.client(**device) as remote:
            for interface, client in (("Python", embedded), ("HTTP", remote)):
                options = {"scheme": "caes", "model": model, "replace": True}
                enroll = partial(client.enroll, "ada", files[:3], **options)
                yield Row("caes, enrol and train a DNN", interface, _wall_ms(enroll), "ms")
                for seconds in (3, 30):
                    clip = (samples[: seconds * SAMPLE_RATE], SAMPLE_RATE)
                    verify = partial(client.verify, "ada", clip)
                    assert verify().outcome == "accepted"
                    yield Row(f"caes, log in with {seconds} s", interface, _wall_ms(verify), "ms")
    finally:
        server.stop()
    options = ("--home", device["home"], "--keys", device["keys"])
    cold = _wall_ms(partial(run_voxveil, "verify", "ada", files[0], *options))
    yield Row("caes, log in from a file", "cold command line", cold, "ms")


def _small_network(path: Path) -> Path:
    plenty = [each for each in speaker_folder(SPEECH / "background").items() if len(each[1]) >= 8]
    speakers = {name: paths[:8] for name, paths in plenty[:18]}
    trained = train_fmpm(speakers, Settings(far=0.05), Recipe(budget=Budget(1, 6)))
    path.write_bytes(trained.file.to_bytes())
    return path


def _wall_ms(job: partial) -> float:
    return median_ms(job, runs=3, clock=time.perf_counter)[0]
