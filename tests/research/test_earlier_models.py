"""Enrolments that release 0.1.0 made with its built-in models. Their keys protect nothing."""

import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from support.signals import DEMO
from voxveil import Client
from voxveil.api.bearers import EMBEDDED_APPLICATION_ID
from voxveil.modelfile import earlier_models
from voxveil.models.loading import load_model
from voxveil.server.core import Server
from voxveil.server.policy import Policy


@pytest.fixture
def places(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parent / "samples/built-in-models-0.1.0.zip", tmp_path)
    with closing(sqlite3.connect(tmp_path / "home/voxveil.db")) as database:
        (made,) = database.execute("SELECT max(time) FROM events").fetchone()
    monkeypatch.setattr(time, "time", lambda: made + 60)  # before the credentials expire
    return {"home": tmp_path / "home", "keys": tmp_path / "keys"}


@pytest.mark.parametrize("user", ["ada", "ivy"], ids=["gmm", "ivector"])
def test_the_credential_still_logs_in(places, user):
    with Client(**places) as client:
        assert client.verify(user, DEMO / "owner-login.ogg").outcome == "accepted"
        assert client.verify(user, DEMO / "stranger.ogg").outcome == "rejected"


@pytest.mark.parametrize("way", ["models", "outdated"])
def test_a_server_that_allows_gmm_allows_each_of_its_files(places, way):
    with closing(Server.open(**places, policy=Policy(**{way: ("gmm",)}))) as server:
        allowed = {card.identity for card in server.catalogue.cards(EMBEDDED_APPLICATION_ID)}
    (earlier,) = (key for key, model in earlier_models().items() if model.card.name == "gmm")
    assert {earlier, load_model("gmm").card.identity} <= allowed
    assert earlier != load_model("gmm").card.identity
