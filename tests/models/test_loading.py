import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

from support.environment import run_voxveil
from support.networks import tiny_network
from support.signals import DEMO
from voxveil.audio.speech import read_speech
from voxveil.cards import CAMPPLUS, RESNET34
from voxveil.errors import ModelError, ModelUnavailableError
from voxveil.modelfile import built_in_models
from voxveil.models.loading import load_model


def test_any_onnx_file_loads_without_a_threshold(tmp_path):
    (tmp_path / "mine.onnx").write_bytes(tiny_network(dimension=48))
    model = load_model(tmp_path / "mine.onnx")
    assert (model.card.name, model.card.dimension, model.card.threshold) == ("mine", 48, None)
    assert model.card == model.file.card == load_model("mine", folder=tmp_path).card
    probes = [model.probe(read_speech(DEMO / f"owner-{take}.ogg")) for take in (1, 2)]
    template = model.template(probes)
    assert np.linalg.norm([*probes, template], axis=1) == pytest.approx(1)
    assert model.score(template, probes[0]) == pytest.approx(model.score(template, probes[1]))


def test_identity_follows_content_and_front_end(tmp_path):
    files = {"a": {}, "copy": {}, "other": {"seed": 1}, "wespeaker": {"source": "feats"}}
    for name, options in files.items():
        (tmp_path / f"{name}.onnx").write_bytes(tiny_network(**options))
    a, copy, other, wespeaker = (load_model(name, folder=tmp_path).card for name in files)
    assert a.identity == copy.identity != other.identity
    assert (a.front_end, wespeaker.front_end) == (CAMPPLUS.front_end, RESNET34.front_end)


def test_a_borrowed_name_brings_no_threshold(tmp_path):
    (tmp_path / "campplus.onnx").write_bytes(tiny_network(dimension=192))
    card = load_model("campplus", folder=tmp_path).card
    assert (card.name, card.threshold) == ("campplus.onnx", None)
    assert load_model(card.name, folder=tmp_path).card == card


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "damaged"),
        (b"<html>Sign in</html>", "damaged"),
        (b"PK\3\4", "damaged"),
        (tiny_network()[:900], "damaged"),
        (tiny_network(bands=40), "not a speaker model"),
    ],
    ids=["empty", "web page", "broken archive", "cut short", "other features"],
)
def test_a_file_that_is_no_model(data, message, tmp_path):
    (tmp_path / "bad.onnx").write_bytes(data)
    with pytest.raises(ModelError, match=rf"bad\.onnx is {message}"):
        load_model(tmp_path / "bad.onnx")


def test_a_huge_file_is_refused_unread(tmp_path):
    (tmp_path / "huge.onnx").write_bytes(tiny_network())
    os.truncate(tmp_path / "huge.onnx", (1 << 30) + 1)
    with pytest.raises(ModelError, match="over 1 GB"):
        load_model(tmp_path / "huge.onnx")


def test_weights_in_another_file_are_refused_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.load_from_string(tiny_network()), "split.onnx", save_as_external_data=True)
    with pytest.raises(ModelError, match=r"onnx\.save\(onnx\.load\('split.onnx'\), 'whole.onnx'"):
        load_model("split.onnx")
    onnx.save(onnx.load("split.onnx"), "whole.onnx")
    assert load_model("whole.onnx").card.dimension == 32


@pytest.mark.parametrize("name", ["camplus", "gone.onnx", "", "nul\0", "x" * 5000], ids=range(5))
def test_an_unknown_name_lists_the_known(name):
    with pytest.raises(ModelUnavailableError, match=r"campplus.*resnet34"):
        load_model(name)


def test_trained_models_load_by_name_and_by_path(tmp_path):
    for name, path in built_in_models().items():
        copy = shutil.copy(path, tmp_path / "no-suffix")
        assert load_model(name).card == load_model(copy).card


def test_onnxruntime_keeps_no_identifier_for_telemetry(tmp_path):
    (tmp_path / "mine.onnx").write_bytes(tiny_network())
    home = tmp_path / "home"
    home.mkdir()
    code = "from voxveil.models.loading import load_model; load_model('mine.onnx')"
    kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=kept | {"HOME": home}, check=True
    )
    assert not list(home.iterdir())


def test_the_command_lists_what_is_here_and_what_is_not(tmp_path):
    (tmp_path / "mine.onnx").write_bytes(tiny_network())
    (tmp_path / "bad.onnx").write_bytes(b"bad")
    printed = run_voxveil("models", "list", "--models", tmp_path, "--json").stdout
    models = {model["name"]: model for model in json.loads(printed)["models"]}
    present = {name for name, model in models.items() if model["present"]}
    assert present == {"mine", *built_in_models()}
    assert (models["campplus"]["threshold"], models["resnet34"]["threshold"]) == (0.35, None)
    text = run_voxveil("models", "--models", tmp_path).stdout
    assert "not downloaded" in text
    assert "damaged" in text
    assert "after 'list'" in run_voxveil("models", "--models", tmp_path, "list", status=2).stderr


def test_the_command_explains_a_failed_download():
    result = run_voxveil("models", "download", "resnet34", "--json", status=2)
    assert json.loads(result.stdout)["error"] == "model_unavailable"
    assert "VOXVEIL_MODELS" in result.stderr
