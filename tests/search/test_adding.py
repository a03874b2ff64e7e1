"""One voice under two names, and more speech for a name that is there."""

import json
from itertools import permutations

import numpy as np
import pytest

from support.environment import run_voxveil
from support.galleries import Meddler, numbered, random_vectors
from support.signals import RATE, decoded, noise, reverberant, with_noise
from voxveil.api import galleries as api
from voxveil.audio.speech import read_speech
from voxveil.cards import CAMPPLUS
from voxveil.device.gallery import duplicates
from voxveil.device.gallery.scoring import CosineScoring
from voxveil.device.recordings import hear_voice
from voxveil.errors import (
    DuplicateVoiceError,
    InvalidInputError,
    NotFoundError,
    UnusableAudioError,
)
from voxveil.models.campplus.backend import backend_for
from voxveil.models.loading import load_model

pytestmark = pytest.mark.usefixtures("model_folder")


def mean_of(files):
    model = load_model()
    return model.template(hear_voice(model, files).probes)


@pytest.mark.parametrize("options", [{}, {"scoring": "plda"}, {"scheme": "agree"}])
def test_a_voice_gets_a_second_name_only_if_that_is_meant(device, voices, options):
    gallery, ada = device().gallery(**options), voices[0]
    gallery.add("ada", ada[:3])
    assert gallery.add("bob", voices[1][:3]).duplicate_of is None
    for name, replace in ("eve", False), ("bob", True):
        with pytest.raises(DuplicateVoiceError, match="'ada'") as caught:
            gallery.add(name, ada[3:6], replace=replace)
        assert caught.value.speaker == "ada"
    assert gallery.describe().version == 2
    gallery.add("ada", ada[3:6], replace=True)
    assert gallery.add("eve", ada[:3], allow_duplicate=True).duplicate_of == "ada"

    result = gallery.import_speakers(
        {"rob": voices[1][3:6], "cy": voices[2][:3], "di": voices[3][:3], "si": voices[2][3:6]}
    )
    assert (result.added, result.duplicates) == (4, [("bob", "rob"), ("cy", "si")])


def test_a_duplicate_that_another_device_has_just_added_is_seen(device, voices, cheap_passphrases):
    client = device()
    first, second = client.gallery(), device("second").gallery()
    first.add("bob", voices[1][:3])
    second.import_key(first.export_key("a long passphrase"), "a long passphrase")

    def overtake(request, send):
        second.add("ada", voices[0][:3])
        return send(request)

    Meddler(client).once(api.COMMIT, overtake)
    with pytest.raises(DuplicateVoiceError):
        first.add("eve", voices[0][3:6])
    assert first.names() == ["ada", "bob"]


@pytest.mark.parametrize(
    ("limit", "compared", "pairs"),
    [(30, "gallery", [("a", "b"), ("c", "voice 7")]), (4, "import", [("a", "b")]), (3, "none", [])],
)
def test_an_import_says_how_far_it_looked(
    gallery, vectors, tmp_path, monkeypatch, limit, compared, pairs
):
    monkeypatch.setattr(duplicates, "MAX_COMPARED", limit)
    rows = vectors[[50, 50, 7, 51]] + 0.1 * vectors[60:64]
    np.savez(file := tmp_path / "voices.npz", names=list("abcd"), vectors=rows)
    result = gallery.import_embeddings(file)
    assert (result.added, result.compared, result.duplicates) == (4, compared, pairs)


def test_the_server_is_asked_the_same_whatever_an_import_finds(device, vectors, tmp_path):
    asked = []
    for name, rows in ("distinct", [0, 1, 2]), ("alike", [0, 0, 0]):
        np.savez(file := tmp_path / "voices.npz", names=numbered(3), vectors=vectors[rows])
        meddler = Meddler(client := device(name))
        assert bool(client.gallery(name).import_embeddings(file).duplicates) == (name == "alike")
        asked.append([operation for operation, _ in meddler.calls])
    assert asked[0] == asked[1]


@pytest.mark.parametrize("kind", ["bgv", "agree", "bare"])
def test_more_speech_moves_a_voice_towards_it_and_a_strangers_is_refused(device, voices, kind):
    gallery, ada = device().gallery(scheme="agree" if kind == "agree" else "bgv"), voices[0]
    if kind == "bare":
        gallery.add_embeddings(["ada"], [mean_of(ada[:3])])
    else:
        gallery.add("ada", ada[:3])
    gallery.add("bob", voices[1][:3])
    before, others = gallery.identify(ada[-1]), gallery.identify(voices[1][4])
    with pytest.raises(UnusableAudioError, match="does not sound like 'ada'"):
        gallery.add_more("ada", voices[3][:3])
    with pytest.raises(DuplicateVoiceError, match="'bob'"):
        gallery.add_more("ada", voices[1][3:6])
    assert gallery.identify(ada[-1]).score == pytest.approx(before.score, abs=1e-4)

    assert gallery.add_more("ada", ada[-4:-1]).speech_seconds > 8
    assert gallery.identify(ada[-1]).score > before.score + 0.01
    assert gallery.identify(ada[3]).speaker == "ada"
    assert gallery.identify(voices[1][4]).score == pytest.approx(others.score, abs=1e-4)
    assert (gallery.names(), gallery.describe().outdated) == (["ada", "bob"], kind == "bare")


def test_a_blend_is_shortened_as_a_new_template_is():
    scoring = CosineScoring(backend_for(CAMPPLUS.identity))
    embeddings = scoring.backend.cohort.means + 0.01 * random_vectors(1, 192)
    templates = scoring.templates(embeddings).vectors
    assert np.linalg.norm(templates, axis=1).min() < 0.9
    for template, embedding in zip(templates, embeddings, strict=True):
        assert scoring.blended(template, embedding).vectors[0] == pytest.approx(template)


def test_more_is_refused_with_its_cause_before_anybody_speaks(device, voices):
    gallery = device().gallery(scoring="plda")
    gallery.add("ada", voices[0][:3])
    with pytest.raises(NotFoundError, match="without --more"):
        gallery.add_more("bob", "never read")
    with pytest.raises(InvalidInputError, match="PLDA"):
        gallery.add_more("ada", "never read")


def test_the_commands_say_what_they_left_out(voices, tmp_path):
    ada = voices[0]
    for command in ["enroll"], ["gallery", "add"]:
        done = run_voxveil(*command, "ada", *ada[:3], ada[0], "--json")
        (note,) = json.loads(done.stdout)["notes"]
        assert note.startswith(f"Skipped {ada[0]}")
        assert note in done.stderr
    assert "to ada" in run_voxveil("gallery", "add", "ada", *ada[3:6], "--more").stdout
    again = "gallery", "add", "eve", *ada[6:9], "--json"
    assert json.loads(run_voxveil(*again, status=2).stdout)["error"] == "duplicate_voice"
    assert json.loads(run_voxveil(*again, "--allow-duplicate").stdout)["duplicate_of"] == "ada"

    (folder := tmp_path / "people/zed").mkdir(parents=True)
    for number, file in enumerate([*voices[0][:3], ada[0]]):
        (folder / f"{number}{file.suffix}").write_bytes(file.read_bytes())
    done = run_voxveil("gallery", "import", folder.parent, "--json")
    assert json.loads(done.stdout)["duplicates"] == [["ada", "zed"]]
    assert "repeats" in done.stderr
    assert "ada and zed sound like one person" in done.stderr


def test_two_people_whom_one_room_makes_alike_can_both_be_added(device, voices):
    gallery = device().gallery()
    model = gallery.model

    def in_room(file):
        samples = reverberant(decoded(file)[: 4 * RATE], 0.3)
        return read_speech((with_noise(samples, noise(4, 1), 15), RATE))

    heard = [[in_room(file) for file in files[:3]] for files in voices[:20]]
    means = [model.template([model.probe(speech) for speech in own]) for own in heard]
    pairs = {(a, b): model.score(means[a], means[b]) for a, b in permutations(range(20), 2)}
    first, second = next(pair for pair, score in pairs.items() if 0.355 < score < 0.395)
    gallery.add("ada", heard[first])
    assert gallery.add("bob", heard[second]).duplicate_of is None
    with pytest.raises(DuplicateVoiceError):
        gallery.add("eve", [in_room(file) for file in voices[first][3:6]])
