"""The parts of the browser client that need no browser."""

import copy
import json
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest

from support.browser import WEB, require_node
from support.signals import DEMO, HARD_CONDITIONS, NOT_SPEECH, decoded
from voxveil.audio.detector import GRAPH
from voxveil.audio.endpoint import Endpointer
from voxveil.audio.speech import Speech, read_speech
from voxveil.errors import UnusableAudioError
from voxveil.models.lda import unit
from voxveil.models.speaker_count import Recording, require_one_speaker


@pytest.fixture
def node(tmp_path):
    """Bundles a script of this folder with the TypeScript that it imports, and runs it."""
    require_node()

    def run(name, *arguments):
        bundle, source = tmp_path / "bundle.cjs", Path(__file__).with_name(name)
        runtime = WEB / "node_modules/onnxruntime-web/dist/ort.node.min.js"
        options = "--bundle", "--platform=node", f"--outfile={bundle}", f"--external:{runtime}"
        options += (f"--alias:onnxruntime-web/wasm={runtime}",)
        subprocess.run([WEB / "node_modules/.bin/esbuild", source, *options], check=True)
        result = subprocess.run(["node", bundle, *arguments], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.mark.parametrize("name", ["protocol.test.js", "resampler.test.js", "sealing.test.js"])
def test_the_javascript_tests_pass(node, name):
    assert "pass 0" not in node(name)


def test_the_speech_detector_agrees_with_pythons(node, tmp_path):
    voice = decoded(DEMO / "owner-1.ogg")
    paused = np.concatenate(
        [np.pad(decoded(clip), 20000) for clip in sorted(DEMO.glob("*.ogg"))[:3]]
    )
    signals = {
        **{name: make() for name, make in NOT_SPEECH.items()},
        **{name: spoil(voice) for name, spoil in HARD_CONDITIONS.items()},
        "silence": np.zeros(32000),
        "one hop": voice[9000:9400],
        "short": voice[:20000],
        "several windows": paused,
    }
    paths = [tmp_path / f"{number}.f32" for number in range(len(signals))]
    for path, samples in zip(paths, signals.values(), strict=True):
        np.float32(samples).tofile(path)
    results = json.loads(node("speech.js", GRAPH, *paths))

    for (name, samples), path, result in zip(signals.items(), paths, results, strict=True):
        try:
            speech = read_speech((np.float32(samples), 16000))
        except UnusableAudioError as error:
            assert result == error.reason, name  # noqa: PT017
        else:
            assert result == pytest.approx(speech.seconds), name
            assert np.fromfile(path, np.float32) == pytest.approx(speech.samples, abs=1e-4), name


def test_a_recording_ends_where_pythons_does(node, tmp_path):
    voice, block = decoded(DEMO / "owner-1.ogg"), 6400
    recordings = {
        "enough": np.pad(np.tile(voice, 2), (3 * block, 0)),
        "a pause": voice[:44000],
        "too little": voice[:16000],
    }
    ends = []
    for name, samples in recordings.items():
        padded, endpointer = np.pad(np.float32(samples), (0, 50 * block)), Endpointer(4, 1.5)
        padded.tofile(tmp_path / name)
        starts = range(0, len(padded), block)
        ends.append(
            1 + next(at for at in starts if endpointer.add(padded[at : at + block])) // block
        )
    assert len(set(ends)) == len(ends)
    printed = node("endpoint.js", GRAPH, str(block), *(tmp_path / name for name in recordings))
    assert [int(line) for line in printed.split()] == ends


def test_two_people_are_told_from_one_as_python_tells_them(node, model, site, folder, tmp_path):
    """The made-up voices are as alike as to fall on both sides of the limit."""
    rng, cohort, cases, expected = np.random.default_rng(0), model.cohort, [], []
    spoken = unit(cohort.speech.ravel())
    for length in rng.integers(80_000, 480_000, 150).tolist():
        ramp = np.arange(length, dtype=np.float32)
        starts = [int(piece[0]) for piece in np.array_split(ramp, length // 24000)]
        shared, *people = rng.normal(0, 0.05, (3, 192))
        shared += rng.choice(cohort.raw_means) + 0.1 * spoken
        own = np.array(people)[(rng.random(len(starts)) < rng.random()).astype(int)]
        vectors = unit(shared + rng.uniform(0.6, 1.8) * own + rng.normal(0, 0.04, own.shape))
        vectors[rng.random(len(starts)) < 0.1] = -spoken  # not a voice
        embeddings = dict(zip(starts, vectors.round(5).tolist(), strict=True))
        cases.append({"length": length, "embeddings": embeddings})

        stand_in = copy.copy(model)
        stand_in.embed = lambda piece, by=embeddings: np.float32(by[int(piece.samples[0])])
        try:
            require_one_speaker(stand_in, [Recording("it", Speech(ramp, 10), vectors[0])])
            expected.append("one")
        except UnusableAudioError as error:
            expected.append(error.reason)
    assert 30 < expected.count("one") < 120
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    (backend,) = folder.glob("backend-*.onnx")
    assert node("speakers.js", backend, tmp_path / "cases.json").split() == expected


def test_npm_packs_a_typed_package_that_loads_without_a_page(tmp_path):
    require_node()
    subprocess.run(["npm", "pack", "--silent", "--pack-destination", tmp_path], cwd=WEB, check=True)
    with tarfile.open(next(tmp_path.glob("*.tgz"))) as archive:
        archive.extractall(tmp_path / "node_modules", filter="data")
    package = (tmp_path / "node_modules/package").rename(tmp_path / "node_modules/voxveil")
    script = "console.log(Object.keys(await import('voxveil')).join())"
    exported = subprocess.check_output(["node", "--input-type=module", "-e", script], cwd=tmp_path)
    assert (
        exported.strip()
        == b"VoxveilError,VoxveilLogin,WORDS,enroll,passkeysAvailable,preload,verify"
    )
    assert "verify" in (package / "dist/types/index.d.ts").read_text()
    assert "voxveil-login" in (package / "react.d.ts").read_text()
    ours = [package / f"dist/assets/{name}.js" for name in ("voxveil", "worker", "recorder")]
    assert sum(path.stat().st_size for path in ours) < 100_000


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (WEB / "package-lock.json").read_text()
