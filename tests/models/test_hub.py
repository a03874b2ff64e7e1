import hashlib
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from support.caps import capped
from support.environment import run_voxveil
from support.networks import tiny_network
from voxveil.cards import RESNET34
from voxveil.cli.app import app
from voxveil.errors import ModelUnavailableError
from voxveil.models import hub
from voxveil.models.loading import load_model

NETWORK = tiny_network(dimension=256)
ADDRESS = (
    "/Wespeaker/wespeaker-voxceleb-resnet34-LM/resolve/f0c48c298fd835726c27956a5d617bad7115627e"
    "/voxceleb_resnet34_LM.onnx"
)


class StandIn(BaseHTTPRequestHandler):
    """Like the hub, it sends a client on to where the file is stored."""

    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        server.bearers.append(self.headers["Authorization"])
        if server.fault == "hangs":
            server.done.wait()
        elif self.path == ADDRESS:
            self.send_response(403 if server.fault == "refuses" else 302)
            self.send_header("Location", f"http://localhost:{server.server_port}/stored")
            self.end_headers()
        else:
            self.send_response(200)
            self.send_header("Content-Length", len(NETWORK))
            self.end_headers()
            bodies = {"forges": NETWORK[::-1], "drops": NETWORK[:99], "stalls": NETWORK[:99]}
            self.wfile.write(bodies.get(server.fault, NETWORK))
            if server.fault == "stalls":
                server.done.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    pinned = replace(hub.HUB_FILES["resnet34"], sha256=hashlib.sha256(NETWORK).hexdigest())
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.requests, server.fault, server.done = [], None, threading.Event()
        server.bearers = []
        monkeypatch.delenv("HF_TOKEN", raising=False)
        monkeypatch.setitem(hub.HUB_FILES, "resnet34", pinned)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.done.set()
        server.shutdown()


def test_a_model_is_downloaded_once(server):
    reports = []
    assert load_model("resnet34", progress=lambda *report: reports.append(report)).card == RESNET34
    assert reports[-1] == ("Downloading resnet34", len(NETWORK), len(NETWORK))
    assert load_model("resnet34").card == RESNET34
    assert server.requests == [ADDRESS, "/stored"]


def test_the_token_goes_to_the_hub_alone(server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret\n")
    hub.fetch("resnet34")
    assert server.bearers == ["Bearer hf_secret", None]


def test_a_malformed_token_is_named_but_not_quoted(server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_sec\nret")
    with pytest.raises(ModelUnavailableError, match="HF_TOKEN") as refusal:
        hub.fetch("resnet34")
    assert "hf_sec" not in str(refusal.value)


def test_a_failure_advises_no_weaker_model(server):
    server.fault = "refuses"
    with pytest.raises(ModelUnavailableError) as refusal:
        hub.fetch("resnet34")
    assert "--model" not in str(refusal.value)


def test_the_folder_comes_before_the_hub(server, tmp_path):
    (tmp_path / "resnet34.onnx").write_bytes(NETWORK)
    assert load_model("resnet34", folder=tmp_path).card == RESNET34
    assert not server.requests


def test_a_damaged_download_is_replaced(server):
    hub.fetch("resnet34").write_bytes(NETWORK[:99])
    assert hub.fetch("resnet34").read_bytes() == NETWORK


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("refuses", "status 403"),
        ("forges", "pinned hash"),
        ("drops", "connection failed"),
        ("hangs", "silent"),
        ("stalls", "silent"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_nothing(server, fault, cause, monkeypatch):
    server.fault = fault
    if cause == "silent":
        monkeypatch.setattr(hub, "TIMEOUT_SECONDS", 0.3)
    with pytest.raises(ModelUnavailableError, match=rf"(?s){cause}.*HF_ENDPOINT.*VOXVEIL_MODELS"):
        load_model("resnet34")
    assert not list(hub.cache_folder().glob("*"))


def test_an_endless_file_is_cut_off(server, monkeypatch):
    monkeypatch.setattr(hub, "MAX_DOWNLOAD_BYTES", 1000)
    with pytest.raises(ModelUnavailableError, match="more than"):
        load_model("resnet34")


def test_a_cache_that_cannot_be_written_is_named(server, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    with pytest.raises(ModelUnavailableError, match="Cannot create"):
        load_model("resnet34")


@pytest.mark.parametrize(
    ("name", "value"), [("ALL_PROXY", "gopher://127.0.0.1:1"), ("SSL_CERT_FILE", "missing.pem")]
)
def test_a_broken_network_setting_is_explained(server, name, value, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv(name.lower() if "PROXY" in name else name, value)
    with pytest.raises(ModelUnavailableError, match="proxy and certificate"):
        load_model("resnet34")


def test_ctrl_c_leaves_nothing_and_the_next_try_works(server, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", interrupt)
        for progress in (interrupt, lambda *_: None):
            with pytest.raises(KeyboardInterrupt):
                load_model("resnet34", progress=progress)
            assert not list(hub.cache_folder().glob("*"))
    assert load_model("resnet34").card == RESNET34


def test_a_full_disk_is_named_and_leaves_nothing(server):
    full = capped(file_bytes=1000)
    result = run_voxveil("models", "download", "resnet34", status=2, preexec_fn=full)
    assert "Cannot write" in result.stderr
    assert not list(hub.cache_folder().glob("*"))


def test_several_downloads_at_once_leave_one_whole_file(server):
    with ThreadPoolExecutor(4) as pool:
        assert all(model.card == RESNET34 for model in pool.map(load_model, ["resnet34"] * 4))
    assert [path.read_bytes() for path in hub.cache_folder().iterdir()] == [NETWORK]


def test_offline_means_no_request(server, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelUnavailableError, match="HF_HUB_OFFLINE"):
        load_model("resnet34")
    assert not server.requests


def test_the_command_downloads(server):
    result = CliRunner().invoke(app, ["models", "download", "resnet34", "--json"])
    assert json.loads(result.stdout)["path"] == str(hub.downloaded_path("resnet34"))
    assert "Downloading resnet34" in result.stderr
