"""The lab's speed, and the default model's accuracy on the evaluation speakers."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_curve
from sklearn.metrics.pairwise import cosine_similarity

from benchmarks.harness import SPEECH, Row
from benchmarks.peers import Sherpa
from voxveil._util.cores import cores
from voxveil.lab.acquisition import Acquirer
from voxveil.lab.corpus import speaker_folder
from voxveil.lab.evaluation import Settings, evaluate
from voxveil.lab.evaluation.protected import measure_protected
from voxveil.lab.inputs.catalogue import Catalogue
from voxveil.lab.registry import lab_scheme
from voxveil.models.loading import load_model

MILLION = 1_000_000
SPEAKERS, CLIPS, DIMENSION = 1000, 20, 192
# scikit-learn takes minutes for a million pairs, at a steady rate, so it is timed on a part.
SKLEARN_TRIALS = 10_000
PEER_FILES_STEP = 8


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from _ready_embeddings(Path(scratch))
    yield from _audio()
    seconds, _, _ = _command("audit", "--scheme", "zk-cosine", "--audio", SPEECH / "eval")
    yield Row("Audit zk-cosine, from audio", "command line", seconds, "s", at_most=120)


def _ready_embeddings(folder: Path) -> Iterator[Row]:
    embeddings, trials, more = _write_corpus(folder)
    feature = "1,000,000 trials with intervals"
    seconds, megabytes, result = _command(
        "evaluate", "--embeddings", embeddings, "--trials", trials
    )
    longer, _, _ = _command("evaluate", "--embeddings", embeddings, "--trials", more)

    cpu = time.process_time
    assert abs(_recipe(embeddings, trials, np.dot, MILLION) - result["eer"]) < 1e-4
    one, part = (
        _timed(lambda n=count: _recipe(embeddings, trials, _sklearn_cosine, n), cpu)[0]
        for count in (100, 100 + SKLEARN_TRIALS)
    )
    usual = (part - one) * MILLION / SKLEARN_TRIALS
    peer = "scikit-learn loop, scaled from 10,000"
    yield Row(feature, "command line", seconds, "s", peer, usual, at_most=0.5)
    yield Row(f"{feature}, peak memory", "command line", megabytes, "MB", at_most=1000)
    yield Row("10,000,000 trials", "command line", longer, "s", "1,000,000", seconds, at_most=12)


def _audio() -> Iterator[Row]:
    folder = SPEECH / "eval"
    files = [file for files in speaker_folder(folder).values() for file in files]
    sample, their_rates = files[::PEER_FILES_STEP], []
    for threads in sorted({1, cores()}):
        peer = Sherpa(threads)
        peer.embed_file(files[0])
        seconds, _ = _timed(lambda peer=peer: [peer.embed_file(file) for file in sample])
        their_rates.append(len(sample) / seconds)

    catalogue, acquire = Catalogue(folder), Acquirer(load_model(threads=1))
    same_files = catalogue.recordings[::PEER_FILES_STEP]
    seconds, _ = _timed(lambda: acquire(same_files))
    feature, peer_name = f"Embed files on {cores()} cores", f"{Sherpa.name} loop"
    rate = len(same_files) / seconds
    yield Row(feature, "Python", rate, "files/s", peer_name, max(their_rates), at_least=1.5)

    single = evaluate(catalogue, acquire, Settings(cross_session=True))
    yield Row("EER across chapters", "campplus", 100 * single.accuracy.eer, "%", at_most=0.6)
    three = evaluate(catalogue, acquire, Settings(cross_session=True, enroll_clips=3))
    accuracy = three.accuracy
    yield Row("False accepts, three clips", "campplus", 100 * accuracy.far, "%", at_most=0.1)
    yield Row("False rejects, three clips", "campplus", 100 * accuracy.frr, "%", at_most=5)
    error = measure_protected(lab_scheme("zk-cosine"), three).max_score_error
    yield Row("Largest score error in 200 logins", "zk-cosine", error, "", at_most=0.005)


def _write_corpus(folder: Path) -> tuple[Path, Path, Path]:
    """Synthetic speakers with names as long as VoxCeleb's, and lists that are half targets."""
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(SPEAKERS, 1, DIMENSION))
    vectors = (vectors + 1.3 * rng.normal(size=(SPEAKERS, CLIPS, DIMENSION))).reshape(-1, DIMENSION)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    names = [f"id{s:05}/video{c // 4:06}/{c:05}.wav" for s in range(SPEAKERS) for c in range(CLIPS)]
    paths = folder / "embeddings.npz", folder / "million.txt", folder / "ten-million.txt"
    np.savez(paths[0], names=names, vectors=vectors.astype(np.float32))
    paths[1].write_text(_million_trials(names, rng))
    with paths[2].open("w") as file:
        file.writelines(_million_trials(names, rng) for _ in range(10))
    return paths


def _million_trials(names: list[str], rng: np.random.Generator) -> str:
    enroll = rng.integers(len(names), size=MILLION)
    own = enroll - enroll % CLIPS + (enroll + rng.integers(1, CLIPS, size=MILLION)) % CLIPS
    test = np.where(rng.random(MILLION) < 0.5, own, rng.integers(len(names), size=MILLION))
    pairs = zip(enroll.tolist(), test.tolist(), strict=True)
    return "".join(f"{int(e // CLIPS == t // CLIPS)} {names[e]} {names[t]}\n" for e, t in pairs)


def _recipe(embeddings: Path, trials: Path, cosine: Callable, count: int) -> float:
    """The EER as toolkits' recipes compute it: a cosine for each line, then scikit-learn's ROC."""
    with np.load(embeddings) as arrays:
        vectors = dict(zip(arrays["names"].tolist(), arrays["vectors"], strict=True))
    labels, scores = [], []
    with trials.open() as lines:
        for _, line in zip(range(count), lines, strict=False):
            label, enroll, test = line.split()
            labels.append(int(label))
            scores.append(cosine(vectors[enroll], vectors[test]))
    far, accepted, _ = roc_curve(labels, scores)
    return float(far[np.abs(1 - accepted - far).argmin()])


def _sklearn_cosine(enroll: np.ndarray, test: np.ndarray) -> float:
    return cosine_similarity(enroll[None], test[None])[0, 0]


def _timed(
    job: Callable[[], object], clock: Callable[[], float] = time.perf_counter
) -> tuple[float, object]:
    started = clock()
    result = job()
    return clock() - started, result


def _command(*arguments: object) -> tuple[float, float, dict]:
    """A cold run's seconds, peak megabytes and result."""
    # A child's peak starts from its parent's, so a small process in between does the measuring.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, sys.executable, "-m", "voxveil", *map(str, arguments)]
    seconds, output = _timed(
        lambda: subprocess.run([*command, "--json"], capture_output=True, check=True).stdout
    )
    result, peak = output.splitlines()
    return seconds, int(peak) / (1e6 if sys.platform == "darwin" else 1e3), json.loads(result)
