"""Credentials and galleries that hold CAM++'s plain means, and any later change of model."""

import io
from types import SimpleNamespace

import jwt
import numpy as np
import pytest

from support.environment import SHARED, run_voxveil
from support.signals import DEMO
from voxveil import Client
from voxveil.audio.speech import read_speech
from voxveil.cards import CAMPPLUS_PLAIN
from voxveil.models.loading import load_model

OWNER = sorted(DEMO.glob("owner-?.ogg"))


@pytest.fixture
def telephone(speech_folder, model_folder):
    folder = SHARED / "cases/telephone"
    return sorted(folder.glob("owner*")), next(folder.glob("stranger*"))


def enroll_plain(client, name, files):
    models = client._device.models
    models._loaded["campplus"] = models.load("campplus", CAMPPLUS_PLAIN.identity)
    client.enroll(name, files)
    models._loaded.clear()


def test_a_stranger_on_the_owners_line_is_rejected(telephone):
    owner, stranger = telephone
    with Client() as client:
        client.enroll("new", owner)
        enroll_plain(client, "old", owner)
        for name in ("new", "old"):
            assert client.verify(name, stranger).outcome == "rejected"
            verdict = client.verify(name, owner[0])
            assert (verdict.outcome, verdict.reenroll) == ("accepted", name == "old")
    assert [
        line.split()[0] for line in run_voxveil("list").stdout.splitlines() if "again" in line
    ] == ["old"]
    assert "Enrol again" in run_voxveil("verify", "old", owner[0]).stdout
    run_voxveil("enroll", "old", *owner, "--replace")
    assert "again" not in run_voxveil("list").stdout


def test_a_stream_serves_each_credential_that_is_tried(model_folder, tmp_path):
    with Client() as own, Client(database=f"sqlite:///{tmp_path}/other.db") as other:
        enroll_plain(own, "ada", OWNER)
        other.enroll("ada", OWNER)
        wallet = own._device.wallet("ada")
        # As after an enrolment that never reached the store: it comes first, and is refused.
        wallet.put_first(wallet.read()[0].model_copy(update={"held_at": frozenset({""})}))
        pipe = SimpleNamespace(read=io.BytesIO(OWNER[0].read_bytes()).read)
        verdict = own.verify("ada", pipe)
    assert (verdict.outcome, verdict.reenroll) == ("accepted", True)


def test_an_operator_can_mark_any_model_as_outdated(serve, model_folder):
    server = serve("--outdated-model", "ivector")
    with Client(server.url, api_key=server.api_key) as client:
        for model, outdated in ("ivector", True), ("campplus", False):
            assert bool(client.enroll("ada", OWNER, model=model, replace=True).caveat) == outdated
            verdict = client.verify("ada", OWNER[0])
            claims = jwt.decode(verdict.token, options={"verify_signature": False})
            (device,) = client.export("ada").devices
            assert [verdict.reenroll, claims["reenroll"], device.reenroll] == [outdated] * 3
            assert ("weak" in (verdict.caveat or "")) == (model == "ivector")


@pytest.mark.parametrize("scheme", ["bgv", "agree"])
def test_a_gallery_is_safe_before_its_upgrade_and_like_a_new_one_after(telephone, voices, scheme):
    (owner, stranger), model = telephone, load_model("campplus")
    mean = model.template([model.probe(read_speech(file)) for file in owner])
    others = np.random.default_rng(0).standard_normal((40, 192))
    assert mean @ model.probe(read_speech(stranger)) > 0.5
    with Client() as client:
        old, new = (client.gallery(name, scheme=scheme) for name in ("old", "new"))
        old.add_embeddings(["owner", *map(str, range(40))], np.vstack([mean, others]))
        old.remove(*map(str, range(3, 36)))
        new.add("owner", owner)
        for gallery in old, new:
            gallery.add("reader", voices[5][:3])
        assert (old.describe().outdated, new.describe().outdated) == (True, False)
        assert old.search(mean)[0].score == pytest.approx(1, abs=0.01)
        assert [old.identify(file).speaker for file in (owner[0], stranger)] == ["owner", None]

        names = old.names()
        assert "gallery upgrade" in run_voxveil("gallery", "list", "--gallery", "old").stderr
        run_voxveil("gallery", "upgrade", "--gallery", "old")
        assert (old.names(), old.describe().outdated, old.upgrade()) == (names, False, False)
        for file in owner[0], voices[5][-1]:
            after, fresh = old.identify(file), new.identify(file)
            assert after.speaker == fresh.speaker is not None
            assert after.score == pytest.approx(fresh.score, abs=0.01)
        assert not old.identify(stranger)
