"""CAM++'s back end: its arithmetic, and the strangers and sounds that it must keep out."""

import csv

import numpy as np
import onnxruntime
import pytest

from support.environment import SHARED
from voxveil.audio.decode import SAMPLE_RATE, blocks
from voxveil.audio.speech import LEVEL, Speech, read_speech
from voxveil.cards import CAMPPLUS, CAMPPLUS_PLAIN
from voxveil.errors import UnusableAudioError
from voxveil.lab.channels import Line, Room, gsm
from voxveil.lab.leaks.chosen_probes import chosen_probe_scores
from voxveil.models.campplus.backend import backend_for, fitted_cohort
from voxveil.models.lda import unit
from voxveil.models.loading import load_model
from voxveil.models.tracing import traced

ROWS = unit(np.random.default_rng(0).standard_normal((50, 192))).astype(np.float32)


@pytest.fixture(scope="module")
def model(model_folder):
    return load_model("campplus")


def sides():
    backend, plain = (backend_for(card.identity) for card in (CAMPPLUS, CAMPPLUS_PLAIN))
    return {"template": backend.templates, "probe": backend.probes, "plain": plain.probes}


def test_no_side_of_a_score_is_longer_than_the_protocol_allows():
    crowded = np.vstack([ROWS, unit(fitted_cohort().centres)])
    for side in sides().values():
        assert np.linalg.norm(side(crowded), axis=1).max() <= 1 + 1e-5
        assert np.allclose(side(crowded)[3], side(crowded[3]), atol=1e-5)


def test_the_browsers_graph_computes_the_same():
    functions = sides() | {"speech": fitted_cohort().speech_score}
    session = onnxruntime.InferenceSession(traced(functions, "embedding", 192))
    for row in ROWS:
        outputs = session.run(list(functions), {"embedding": row})
        for output, function in zip(outputs, functions.values(), strict=True):
            assert np.allclose(output, function(row), atol=1e-4)


def children(speech_folder):
    with (speech_folder / "learners/speakers.tsv").open() as file:
        rows = csv.DictReader(file, delimiter="\t")
        young = [r["speaker"] for r in rows if r["folder"] == "eval" and int(r["age"]) <= 9]
    return [sorted((speech_folder / "learners/eval" / name).iterdir()) for name in young]


def probes_of(model, people, channel=lambda samples, rng: samples):
    heard = ([np.concatenate(list(blocks(file))) for file in files[:5]] for files in people)
    return [
        [model.probe(read_speech((channel(x, None), SAMPLE_RATE), min_seconds=0.6)) for x in own]
        for own in heard
    ]


def accepted(probes, model, score, threshold):
    """The shares of owners and of strangers who get in."""
    templates = [model.template(own[:3]) for own in probes]
    passes = [[[score(t, p) >= threshold for p in own[3:]] for own in probes] for t in templates]
    is_owner = np.eye(len(probes), dtype=bool)
    return np.array(passes)[is_owner].mean(), np.array(passes)[~is_owner].mean()


@pytest.mark.parametrize("who", ["children", "callers"])
def test_strangers_who_are_like_the_owner_stay_out(model, speech_folder, voices, who):
    if who == "children":
        probes = probes_of(model, children(speech_folder))
    else:
        probes = probes_of(model, voices[::2], Line(gsm))
    assert accepted(probes, model, np.dot, 0.5)[1] > 0.02
    for scorer in model, model.for_plain_templates():
        owners, strangers = accepted(probes, model, scorer.score, scorer.card.threshold)
        assert owners > 0.7
        assert strangers < 0.01


def test_averages_of_other_children_open_next_to_no_account(model, speech_folder):
    enrollments = [own[:3] for own in probes_of(model, children(speech_folder))]
    assert (chosen_probe_scores(model, enrollments) >= CAMPPLUS.threshold).sum() <= 1
    assert (chosen_probe_scores(model.for_plain_templates(), enrollments) >= 0.5).mean() > 0.5


def test_a_sound_that_slips_through_the_gate_gets_no_embedding(model, speech_folder):
    clips, scored = sorted((SHARED / "sounds/eval").glob("*/*"))[::3], 0
    for clip in clips:
        samples = np.concatenate(list(blocks(clip)))
        samples = samples[np.abs(samples) > 1e-5]
        try:
            model.probe(Speech(samples * (LEVEL / samples.std()), len(samples) / SAMPLE_RATE))
            scored += 1
        except UnusableAudioError:
            pass
    assert len(clips) > 20
    assert scored <= 0.1 * len(clips)


def test_more_is_asked_of_children_in_a_room_and_of_nobody_else(model, speech_folder, voices):
    rng = np.random.default_rng(1)
    room = Room.simulated(rng, 0.3, 15, direct_db=-6)

    def length(people, channel):
        probes = np.vstack(probes_of(model, [files[:2] for files in people], channel))
        return np.median(np.linalg.norm(model.backend.probes(probes), axis=1))

    echoing, plain = (lambda samples, _: room(samples, rng)), (lambda samples, _: samples)
    young = children(speech_folder)
    assert length(young, echoing) < 0.93 * length(young, plain)
    assert length(voices[:8], echoing) > 0.97 * length(voices[:8], plain)
