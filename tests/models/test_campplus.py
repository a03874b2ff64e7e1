import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support.caps import capped, unprivileged
from support.environment import run_voxveil
from support.signals import DEMO, HARD_CONDITIONS, RATE, decoded
from voxveil.audio.speech import Speech, read_speech
from voxveil.cards import CAMPPLUS
from voxveil.models import hub
from voxveil.models.campplus import int8
from voxveil.models.loading import load_model

SPEECH = read_speech(DEMO / "owner-login.ogg")


@pytest.fixture(scope="module")
def quick(model_folder):
    return load_model()


@pytest.fixture(scope="module")
def exact(model_folder):
    return load_model(exact=True)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return hub.cache_folder()


def test_both_builds_are_one_model(quick, exact):
    assert (quick.quantised, exact.quantised) == (True, False)
    assert quick.card == exact.card == CAMPPLUS


def test_8_bits_agree_with_floats(quick, exact, voices):
    for recordings, change in zip(voices, HARD_CONDITIONS.values(), strict=False):
        speech = read_speech((change(decoded(recordings[0])), RATE), min_seconds=0.5)
        assert quick.probe(speech) @ exact.probe(speech) > 0.98


@pytest.mark.parametrize("frames", [50, 199, 200, 201, 203, 400, 777, 3000])
def test_they_agree_on_each_side_of_a_segment_boundary(quick, exact, frames):
    speech = Speech(np.resize(SPEECH.samples, 240 + 160 * frames), frames / 100)
    assert quick.probe(speech) @ exact.probe(speech) > 0.98


def test_real_speakers_are_told_apart_whichever_build_enrolled_them(quick, exact, voices):
    people = voices[::4]
    templates = [exact.template([exact.probe(read_speech(f)) for f in own[:3]]) for own in people]
    probes = [quick.probe(read_speech(own[-1])) for own in people]
    accepted = np.array(
        [[quick.score(t, p) >= CAMPPLUS.threshold for p in probes] for t in templates]
    )
    np.testing.assert_array_equal(accepted, np.eye(len(people)))


def test_threads_share_a_model(quick):
    speeches = [Speech(SPEECH.samples[: RATE + 4000 * step], 1) for step in range(8)]
    with ThreadPoolExecutor(4) as pool:
        shared = list(pool.map(quick.probe, speeches))
    np.testing.assert_array_equal(shared, [quick.probe(speech) for speech in speeches])


def exported_otherwise(model):
    """Local branches first, and every bias as a normalisation that was not folded in."""
    graph, nodes = model.graph, []
    constants = {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    constants |= {tensor.name: tensor for tensor in graph.initializer}
    nodes += [node for node in graph.node if node.op_type == "Constant"]
    for node in (node for node in graph.node if node.op_type != "Constant"):
        if node.op_type == "Conv" and tuple(constants[node.input[1]].dims) == (32, 128, 3):
            producer = next(i for i, n in enumerate(nodes) if n.output[0] == node.input[0])
            nodes.insert(producer + 1, node)
        elif node.op_type == "Conv" and len(node.input) == 3:
            bias, result = node.input.pop(), node.output[0]
            node.output[0] += "/raw"
            for name, value in (("gain", 2), ("mean", 0), ("variance", 4)):
                array = np.full(constants[bias].dims, value, np.float32)
                graph.initializer.append(numpy_helper.from_array(array, f"{result}/{name}"))
            inputs = [
                node.output[0],
                f"{result}/gain",
                bias,
                f"{result}/mean",
                f"{result}/variance",
            ]
            nodes += [node, helper.make_node("BatchNormalization", inputs, [result])]
        else:
            nodes.append(node)
    graph = helper.make_graph(nodes, "other", graph.input, graph.output, graph.initializer)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def test_another_export_under_any_name_is_the_same_model(quick, tmp_path):
    onnx.save(exported_otherwise(onnx.load(quick.path)), tmp_path / "mine.onnx")
    other = load_model(tmp_path / "mine.onnx")
    assert (other.card, other.quantised) == (CAMPPLUS, True)
    assert other.probe(SPEECH) @ quick.probe(SPEECH) > 0.99


def test_slightly_different_weights_are_another_model(quick, tmp_path):
    model = onnx.load(quick.path)
    last = next(tensor for tensor in model.graph.initializer if tensor.dims == [192, 1024, 1])
    weights = numpy_helper.to_array(last)
    jitter = np.random.default_rng(0).normal(0, 0.05 * weights.std(), weights.shape)
    last.CopyFrom(numpy_helper.from_array(np.float32(weights + jitter), last.name))
    onnx.save(model, tmp_path / "campplus.onnx")
    card = load_model(folder=tmp_path).card
    assert card.threshold is None
    assert card.identity != CAMPPLUS.identity


def test_the_build_is_cached_and_repaired(quick, cache, monkeypatch):
    load_model()
    (file,) = cache.iterdir()
    whole = file.read_bytes()
    file.write_bytes(whole[:5000])
    np.testing.assert_array_equal(load_model().probe(SPEECH), quick.probe(SPEECH))
    assert file.read_bytes() == whole
    monkeypatch.delattr(int8, "rebuild")
    assert load_model().quantised


def test_a_cache_that_cannot_be_written_changes_nothing(quick, cache):
    cache.parent.parent.write_text("a file, where the folder should be")
    np.testing.assert_array_equal(load_model().probe(SPEECH), quick.probe(SPEECH))


@pytest.mark.parametrize("poverty", [capped(file_bytes=100_000), unprivileged])
def test_a_full_or_read_only_cache_is_left_empty(model_folder, cache, poverty):
    cache.mkdir(parents=True)
    cache.chmod(0o500 if poverty is unprivileged else 0o700)
    assert "is ready" in run_voxveil("models", "download", "campplus", preexec_fn=poverty).stdout
    assert not list(cache.iterdir())


def test_ctrl_c_while_caching_leaves_nothing(model_folder, cache, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        load_model()
    assert not list(cache.iterdir())


def test_two_processes_may_build_at_once(model_folder, cache, monkeypatch):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: run_voxveil("models", "download", name), ["campplus"] * 2))
    assert len(list(cache.iterdir())) == 1
    monkeypatch.delattr(int8, "rebuild")
    assert load_model().quantised


def test_no_residual_sum_falls_where_processors_round_differently():
    assert np.abs(np.arange(129) * int8.BRANCH_RANGE % 1 - 0.5).min() > 0.05


def test_a_build_that_computes_wrongly_is_not_used(exact, cache, monkeypatch):
    monkeypatch.setattr(int8, "FEATURE_PEAK", 1)
    np.testing.assert_array_equal(load_model().probe(SPEECH), exact.probe(SPEECH))
    assert not cache.exists()
