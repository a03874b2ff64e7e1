"""From audio to an embedding, beside sherpa-onnx with the same model file and threads."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.harness import SPEECH, Row, median_ms
from benchmarks.peers import SHERPA_COLD, Sherpa
from support.microphones import playing
from voxveil.audio.decode import SAMPLE_RATE
from voxveil.audio.microphone import Microphone
from voxveil.audio.speech import read_speech
from voxveil.models.contract import SpeakerModel
from voxveil.models.live import listen_for_probe
from voxveil.models.loading import load_model

OURS_COLD = """
import sys
from voxveil.audio.speech import read_speech
from voxveil.models.loading import load_model
load_model().probe(read_speech(sys.argv[1]))
"""


def rows() -> Iterator[Row]:
    model, peer = load_model(), Sherpa()
    recordings = sorted((SPEECH / "eval/700").iterdir())
    samples = np.concatenate([soundfile.read(path, dtype="float32")[0] for path in recordings])
    with tempfile.TemporaryDirectory() as folder:
        for seconds, name, subtype in (
            (3, "3 s.wav", "PCM_16"),
            (5, "5 s.wav", "PCM_16"),
            (5, "5 s.ogg", "OPUS"),
            (50, "50 s.wav", "PCM_16"),
        ):
            path = Path(folder, name)
            soundfile.write(path, samples[: seconds * SAMPLE_RATE], SAMPLE_RATE, subtype)
            yield _from_file(model, peer, path)
        yield _on_two_threads(Path(folder, "5 s.wav"))
        yield _from_cold(Path(folder, "5 s.wav"))
    yield _from_microphone(model, peer, samples[: 3 * SAMPLE_RATE], "ending in a pause")
    yield _from_microphone(model, peer, samples, "ending in mid-word")


def _from_file(model: SpeakerModel, peer: Sherpa, path: Path) -> Row:
    # The usual cap on speech is lifted, so that both sides embed the whole file.
    ours, theirs = median_ms(
        lambda: model.probe(read_speech(path, max_seconds=60)), lambda: peer.embed_file(path)
    )
    feature = f"Embed {path.stem} of {path.suffix[1:].upper()}"
    return Row(feature, "Python", ours, "ms CPU", peer.name, theirs, at_most=0.5)


def _on_two_threads(path: Path) -> Row:
    model, peer = load_model(threads=2), Sherpa(threads=2)
    ours, theirs = median_ms(
        lambda: model.probe(read_speech(path)),
        lambda: peer.embed_file(path),
        clock=time.perf_counter,
    )
    return Row("Embed 5 s of WAV, both on two threads", "Python", ours, "ms", peer.name, theirs)


def _from_cold(path: Path) -> Row:
    def run(code: str) -> None:
        command = [sys.executable, "-c", code, path]
        subprocess.run(command, check=True, cwd=Path(__file__).parents[2])

    ours, theirs = median_ms(
        lambda: run(OURS_COLD), lambda: run(SHERPA_COLD), runs=5, clock=time.perf_counter
    )
    return Row("Load the model and embed 5 s", "new process", ours, "ms", Sherpa.name, theirs)


def _from_microphone(model: SpeakerModel, peer: Sherpa, samples: np.ndarray, ending: str) -> Row:
    """The peer gets only the speech, without the pause, and its features are not timed."""
    ours, theirs = [], []
    with playing(samples, speed=3) as card:
        for _ in range(7):
            listen_for_probe(model, Microphone())
            ours.append(1000 * (time.perf_counter() - card.last_delivery))
            stream = peer.heard(samples[: card.delivered])
            started = time.perf_counter()
            peer.finish(stream)
            theirs.append(1000 * (time.perf_counter() - started))
    ours_ms, theirs_ms = statistics.median(ours), statistics.median(theirs)
    feature = f"Wait for the embedding, {ending}"
    return Row(feature, "microphone", ours_ms, "ms", peer.name, theirs_ms, at_most=1)
