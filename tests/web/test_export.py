import gzip
import hashlib
import json
import os

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

from support.caps import capped
from support.environment import run_voxveil
from support.signals import DEMO
from voxveil.audio.speech import read_speech
from voxveil.errors import StorageError
from voxveil.models.loading import load_model
from voxveil.models.web_export import export_web


def small_network(path, version):
    """Takes WeSpeaker's front end, and gives each band's highest value."""
    features = helper.make_tensor_value_info("feats", onnx.TensorProto.FLOAT, [1, "frames", 80])
    vector = helper.make_tensor_value_info("embedding", onnx.TensorProto.FLOAT, [1, 80])
    nodes = [
        helper.make_node("Transpose", ["feats"], ["mean"], perm=[0, 2, 1]),
        helper.make_node("GlobalMaxPool", ["mean"], ["peaks"]),
        helper.make_node("Flatten", ["peaks"], ["embedding"]),
    ]
    graph = helper.make_graph(nodes, "small", [features], [vector])
    operators = [helper.make_opsetid("", version)]
    onnx.save(helper.make_model(graph, opset_imports=operators, ir_version=8), path)
    return path


@pytest.mark.parametrize("version", [11, 18])
def test_any_networks_export_has_its_front_end(tmp_path, version):
    model, speech = (
        load_model(small_network(tmp_path / "a.onnx", version)),
        read_speech(DEMO / "owner-1.ogg"),
    )
    graph, copy, *_, manifest = export_web(model, tmp_path / "out")
    assert gzip.decompress(copy.read_bytes()) == graph.read_bytes()
    (embedding,) = onnxruntime.InferenceSession(graph).run(None, {"samples": speech.samples})
    assert np.allclose(embedding, model.probe(speech), atol=1e-4)
    facts = json.loads(manifest.read_bytes())
    assert facts["notice"] == model.card.notes
    assert facts["graph"]["sha256"] == hashlib.sha256(graph.read_bytes()).hexdigest()
    assert (facts["format"], facts["identity"], facts["dimension"]) == (2, model.card.identity, 80)
    with pytest.raises(StorageError, match="Cannot write"):
        export_web(model, manifest)


def test_a_failed_export_leaves_the_site_working(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    network, out = small_network(tmp_path / "a.onnx", 18), tmp_path / "out"
    before = {path: path.read_bytes() for path in export_web(load_model(network), out)}
    assert all(path.stat().st_mode & 0o044 == 0o044 for path in before)
    full = capped(file_bytes=1000)
    result = run_voxveil("models", "export-web", network, "--out", out, status=2, preexec_fn=full)
    assert "Cannot write" in result.stderr
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        export_web(load_model(network), out)
    assert {path: path.read_bytes() for path in out.iterdir()} == before


def test_an_export_without_the_prompts_encoder_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    network = small_network(tmp_path / "a.onnx", 18)
    result = run_voxveil("models", "export-web", network, "--out", tmp_path / "out")
    assert "cannot ask for digits" in " ".join(result.stderr.split())
    assert "prompt" not in json.loads((tmp_path / "out/model.json").read_bytes())


def test_a_model_that_is_not_onnx_is_refused(tmp_path):
    result = run_voxveil("models", "export-web", "gmm", "--out", tmp_path / "out", status=2)
    assert "only ONNX models" in result.stderr
