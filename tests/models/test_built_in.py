import itertools
import subprocess
import sys

import numpy as np
import pytest

from support.signals import DEMO
from voxveil.audio.speech import read_speech
from voxveil.lab.corpus import session_of
from voxveil.lab.inputs.sessions import largest_and_rest
from voxveil.lab.metrics import eer
from voxveil.modelfile import built_in_models
from voxveil.models.loading import load_model
from voxveil.models.plda import load_plda


@pytest.mark.parametrize("name", ["gmm", "ivector"])
def test_a_built_in_model_is_small_and_credited(name):
    assert built_in_models()[name].stat().st_size < 5_000_000
    card = load_model(name).card
    assert card.threshold > 0
    assert all(words in card.notes for words in ("LibriSpeech", "CC BY 4.0", "Fit for"))


def test_the_built_in_models_need_no_optional_library():
    script = f"""
import sys
from voxveil.audio.speech import read_speech
from voxveil.models.loading import load_model
for name in ("gmm", "ivector"):
    load_model(name).probe(read_speech({str(DEMO / "stranger.ogg")!r}))
sys.exit(" ".join({{"scipy", "sklearn"}} & set(sys.modules)) or None)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_ivector_tells_the_owner_of_the_demo_from_its_stranger():
    model = load_model("ivector")
    probes = {path.stem: model.probe(read_speech(path)) for path in DEMO.glob("*.ogg")}
    template = model.template([probes[f"owner-{take}"] for take in (1, 2, 3)])
    owner, stranger = (model.score(template, probes[name]) for name in ("owner-login", "stranger"))
    assert stranger < model.card.threshold < owner


def test_the_plda_for_campplus_tells_them_apart_too(model_folder):
    model = load_model("campplus")
    plda = load_plda(model)
    clips = (DEMO / f"{name}.ogg" for name in ("owner-1", "owner-login", "stranger"))
    enrolled, *queries = (plda.project(model.probe(read_speech(clip))) for clip in clips)
    owner, stranger = plda.scores(enrolled, np.array(queries))
    assert stranger < plda.threshold < owner


def test_ivector_on_speakers_it_never_heard(voices):
    model, paths = load_model("ivector"), [path for voice in voices for path in voice[::3]]
    vectors = np.array([model.probe(read_speech(path)) for path in paths])
    speakers = np.array([path.parent.name for path in paths])
    chapters = np.array([session_of(path.name) for path in paths])
    scores, same = vectors @ vectors.T, speakers[:, None] == speakers
    assert eer(scores[same & (chapters[:, None] != chapters)], scores[~same]) < 0.08
    assert np.mean(scores[~same] >= model.card.threshold) < 0.001

    for name in set(speakers):
        template = model.template(vectors[speakers == name][:3])
        average_voice = model.template(vectors[speakers != name])
        assert model.score(template, average_voice) < model.card.threshold


def accepted(model, speakers):
    """The shares of owners in the enrolment's session, of owners in another, and of strangers."""
    probes = [[[model.probe(read_speech(p)) for p in part] for part in parts] for parts in speakers]
    verdicts = [], [], []
    for owner in probes:
        template = model.template(owner[0])
        for speaker, part in itertools.product(probes, (1, 2)):
            verdicts[part - 1 if speaker is owner else 2].extend(
                model.score(template, probe) >= model.card.threshold for probe in speaker[part]
            )
    return [np.mean(each) for each in verdicts]


@pytest.mark.parametrize(
    ("name", "same_day", "another_day", "strangers"),
    [("gmm", 0.9, 0.65, 0.02), ("ivector", 0.85, 0.4, 0.001)],
)
def test_owners_get_in_and_strangers_do_not(name, same_day, another_day, strangers, voices):
    sessions = [largest_and_rest(voice, lambda path: session_of(path.name)) for voice in voices]
    speakers = [(own[:3], own[3:5], others[::3]) for own, others in sessions]
    found = accepted(load_model(name), speakers)
    assert found[0] >= same_day
    assert found[1] >= another_day
    assert found[2] <= strangers
