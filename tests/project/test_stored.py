"""What each release stored must still open. The keys in these archives protect nothing."""

import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import jwt
import pytest

from voxveil import Client
from voxveil.api.bearers import EMBEDDED_APPLICATION_ID, Access, Bearer
from voxveil.cards import CAMPPLUS, CAMPPLUS_PLAIN
from voxveil.modelfile import BUILT_IN_FOLDER
from voxveil.server.core import Server
from voxveil.server.policy import Policy

ARCHIVES = sorted(Path(__file__).with_name("samples").glob("*.zip"))
WITH_GALLERIES = [path for path in ARCHIVES if path.stem != "0.1.0"]
LOGIN, STRANGER = (BUILT_IN_FOLDER / f"demo/{name}.ogg" for name in ("owner-login", "stranger"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.stem)
def archive(request):
    return request.param


@pytest.fixture
def outdated(archive):
    """Whether its voices are of the model without a cohort."""
    return archive.stem.startswith("0.1.0")


@pytest.fixture
def places(archive, tmp_path, monkeypatch):
    shutil.unpack_archive(archive, tmp_path)
    with closing(sqlite3.connect(tmp_path / "home/voxveil.db")) as database:
        (made,) = database.execute("SELECT max(time) FROM events").fetchone()
    monkeypatch.setattr(time, "time", lambda: made + 60)  # before the credential expires
    return {"home": tmp_path / "home", "keys": tmp_path / "keys"}


def test_the_records_and_keys_open(places, outdated, tmp_path):
    with Client(**places) as client:
        user = client.export("Zoë")
    (device,) = user.devices
    assert (device.label, device.consent.purpose, user.failures) == ("laptop", "sample", 1)
    assert [event.event for event in user.events][:3] == ["enrolled", "attempted", "rejected"]

    with closing(Server.open(**places, policy=Policy(issuer="test"))) as server:
        key = Bearer.parse((tmp_path / "api-key.txt").read_text())
        caller = server.authenticate(key, Access.KEY)
        assert server.applications.origins()[caller.application_id] == ["https://shop.example"]
        cards = server.catalogue.cards(EMBEDDED_APPLICATION_ID)
        thresholds = {card.identity: card.threshold for card in cards}
        carried = {CAMPPLUS_PLAIN.identity: 0.55, CAMPPLUS.identity: 0.385}
        assert thresholds.items() >= (carried if outdated else {CAMPPLUS.identity: 0.55}).items()
        (public,) = server.signer.jwks()["keys"]
        token = server.signer.current()({"sub": "Zoë"})
        assert jwt.decode(
            token, jwt.PyJWK(public), options={"verify_exp": False, "verify_iat": False}
        )


def test_the_credential_still_logs_in(places, outdated, model_folder):
    with Client(**places) as client:
        verdict = client.verify("Zoë", LOGIN)
        assert (verdict.outcome, verdict.reenroll) == ("accepted", outdated)
        assert client.verify("Zoë", STRANGER).outcome == "rejected"


@pytest.mark.parametrize("archive", WITH_GALLERIES, ids=lambda path: path.stem)
def test_the_gallery_and_its_exported_key_still_serve(places, outdated, tmp_path, model_folder):
    elsewhere = {"home": tmp_path / "other", "database": f"sqlite:///{places['home']}/voxveil.db"}
    with Client(**places) as client, Client(**places | elsewhere) as other:
        gallery, imported = client.gallery(), other.gallery()
        assert [gallery.identify(clip).speaker for clip in (LOGIN, STRANGER)] == ["Zoë", None]
        imported.import_key((tmp_path / "gallery.key").read_bytes(), "a sample passphrase")
        imported.rename("Zoë", "Ada")
        gallery.rekey()
        assert gallery.upgrade() == outdated
        assert gallery.identify(LOGIN).speaker == "Ada"
