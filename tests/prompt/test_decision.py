import itertools
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.browser import WEB, require_node
from support.prompts import spoken
from voxveil.audio.detector import GRAPH
from voxveil.errors import UnusableAudioError
from voxveil.prompt import Listener, decision, prompt_graph
from voxveil.prompt.alignment import align
from voxveil.prompt.decision import decide
from voxveil.prompt.phones import BLANK, PHONES, PRONUNCIATIONS

CASES = json.loads(Path(__file__).with_name("vectors.json").read_bytes())["cases"]


def frames_of(text):
    frames = text.split()
    costs = np.full((len(frames), len(PHONES)), 12, np.float32)
    for row, frame in zip(costs, frames, strict=True):
        best, *others = frame.lstrip("+").split("/")
        for phone, cost in [(best, 0), *(other.split(":") for other in others)]:
            row[PHONES.index(phone)] = cost
    return costs, np.float32([frame[0] == "+" for frame in frames])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_vectors(case):
    result = decide(case["digits"], *frames_of(case["frames"]))
    assert (result.fault, result.kept.sum()) == (case["fault"], case["kept"])


@pytest.mark.parametrize("seed", range(5))
def test_the_alignment_is_the_cheapest_of_all_paths(seed):
    costs = np.random.default_rng(seed).uniform(0, 9, (6, len(PHONES))).astype(np.float32)
    least = min(
        costs[range(start, end), path].sum()
        for start, end in itertools.combinations(range(7), 2)
        for path in itertools.product([BLANK, 1, 2], repeat=end - start)
        if [unit for unit, _ in itertools.groupby(path) if unit] == [1, 2, 2]
    )
    assert align(costs, [[[1, 2]], [[2]]]).cost == pytest.approx(least)


@pytest.fixture
def node(tmp_path):
    require_node()

    def run(job):
        runtime = (WEB / "node_modules/onnxruntime-web/dist/ort.wasm.bundle.min.mjs").as_uri()
        bundle, source = tmp_path / "bundle.mjs", Path(__file__).with_name("browser.js")
        options = "--bundle", "--platform=node", "--format=esm", "--external:onnxruntime-web/wasm"
        script = subprocess.check_output([WEB / "node_modules/.bin/esbuild", source, *options])
        bundle.write_bytes(script.replace(b"onnxruntime-web/wasm", runtime.encode()))
        job = json.dumps(
            job, default=lambda x: str(x) if isinstance(x, Path) else x.ravel().tolist()
        )
        return json.loads(subprocess.check_output(["node", bundle], input=job.encode()))

    return run


def random_case(rng):
    digits = "".join(rng.choice(list(PRONUNCIATIONS), rng.integers(4, 10)))
    said = [PRONUNCIATIONS[digit][0] + [BLANK] * rng.integers(1, 12) for digit in digits]
    units = [*rng.integers(len(PHONES), size=9), *itertools.chain(*said)]
    costs = rng.uniform(0, 25, (len(units), len(PHONES)))
    costs[range(len(units)), units] = rng.exponential(rng.uniform(0, 1), len(units))
    # Whole numbers make ties, which both languages must break the same way.
    return digits, np.float32(costs.round()), np.float32(rng.random(len(units)) * rng.random())


def test_the_browser_decides_as_python_does(node):
    rng = np.random.default_rng(0)
    cases = [(case["digits"], *frames_of(case["frames"])) for case in CASES]
    cases += [random_case(rng) for _ in range(100)]
    answer, expected = node({"frames": cases}), [decide(*case) for case in cases]
    assert {each.fault for each in expected[len(CASES) :]} == {None, "misread", "two_voices"}
    assert answer["decisions"] == [
        [each.fault, np.flatnonzero(each.kept).tolist()] for each in expected
    ]
    limits = decision.MAX_COST, decision.MAX_MARGIN, decision.MAX_OVERLAP, decision.REACH
    assert tuple(answer["limits"].values()) == limits


def test_the_browser_hears_a_reading_as_python_does(node, checker, speech_folder, tmp_path):
    (graph := tmp_path / "prompt.onnx").write_bytes(prompt_graph())
    assert graph.stat().st_size < 10_000_000
    samples = np.pad(spoken(speech_folder, "407219583"), (8000, 64000))
    job = {
        "runtime": WEB / "node_modules/onnxruntime-web/dist/ort-wasm-simd-threaded.wasm",
        "graph": graph,
        "detector": GRAPH,
        "samples": samples,
        "prompts": ["407219583", "407269583"],
    }
    (right, wrong), listeners = (
        node(job)["readings"],
        [Listener(checker, p) for p in job["prompts"]],
    )
    for answer, listener in zip((right, wrong), listeners, strict=True):
        starts = range(0, len(samples), 1600)
        assert answer["ended"] == next(at for at in starts if listener.add(samples[at : at + 1600]))
    # The two runtimes round differently, which may move a phone by a frame.
    assert right["seconds"] == pytest.approx(listeners[0].finish().seconds, abs=0.1)
    assert right["level"] == pytest.approx(listeners[0].finish().samples.std(), rel=1e-3)
    with pytest.raises(UnusableAudioError) as refusal:
        listeners[1].finish()
    assert (wrong["reason"], wrong["message"]) == (refusal.value.reason, str(refusal.value))
