"""Open-set answers: the rule, and real speech."""

import numpy as np
import pytest

from support.galleries import across_chapters, numbered, random_vectors, save_plda
from voxveil.audio.speech import read_speech
from voxveil.cards import CAMPPLUS
from voxveil.device.gallery.decision import Rule
from voxveil.device.gallery.scoring import CosineScoring
from voxveil.errors import ConflictError, ModelError, UnusableAudioError
from voxveil.models.campplus.backend import backend_for
from voxveil.models.plda import Plda
from voxveil.schemes.search.version import Candidate

SILENCE = np.zeros(48_000, np.float32), 16_000


@pytest.mark.parametrize(
    ("scores", "speaker", "reason"),
    [
        ([], None, "empty_gallery"),
        ([0.5], "a", None),
        ([0.499, 0.1], None, "no_match"),
        ([float("nan")], None, "no_match"),
        ([0.8, 0.7], "a", None),
        ([0.8, 0.76], None, "ambiguous"),
        ([0.51, 0.49], None, "ambiguous"),
    ],
)
def test_the_decision(scores, speaker, reason):
    answer = Rule(0.5, 0.05).decide(list(map(Candidate, "ab", scores)))
    assert (answer.speaker, answer.reason, bool(answer)) == (speaker, reason, bool(speaker))
    assert answer.outcome == ("identified" if speaker else "unknown")


@pytest.mark.parametrize("voices", [10, 100, 1000])
def test_the_rule_holds_strangers_to_one_percent_under_its_own_model(voices):
    spread = np.arctanh(0.5) / 3.0902  # one impostor in a thousand reaches 0.5
    rng = np.random.default_rng(voices)
    best = np.tanh(spread * rng.standard_normal((10_000, voices), np.float32).max(axis=1))
    assert np.mean(best >= CosineScoring().rule(0.5, voices).threshold) == pytest.approx(
        0.01, abs=0.003
    )


@pytest.fixture
def household(device, voices, model_folder):
    gallery = device().gallery()
    gallery.add("alice", voices[0][:3])
    gallery.add("bob", voices[1][:3])
    return gallery


def test_members_are_named_and_strangers_are_not(household, voices):
    assert [household.identify(voice[-1]).speaker for voice in voices[:4]] == [
        "alice", "bob", None, None,
    ]  # fmt: skip
    assert household.identify(voices[2][-1]).reason == "no_match"
    assert household.identify(voices[0][-1], threshold=0.99).reason == "no_match"
    household.remove("alice")
    assert not household.identify(voices[0][-1])


def test_one_voice_under_two_names_is_ambiguous(household, voices):
    household.add("alice again", voices[0][:3], allow_duplicate=True)
    assert household.identify(voices[0][-1]).reason == "ambiguous"


def test_unusable_audio_is_its_own_outcome_and_is_never_added(household, voices):
    answer = household.identify(SILENCE)
    assert (answer.outcome, answer.score) == ("unusable_audio", None)
    with pytest.raises(UnusableAudioError):
        household.add("carol", [SILENCE])
    with pytest.raises(ConflictError):
        household.add("alice", [SILENCE])
    assert household.names() == ["alice", "bob"]


def test_the_threshold_rises_with_the_gallery(device, household, voices):
    score = household.identify(voices[0][-1]).score
    device().set_threshold(CAMPPLUS, score - 0.02)
    assert household.identify(voices[0][-1])
    household.add_embeddings(numbered(100), random_vectors(100, 192))
    assert household.identify(voices[0][-1]).reason == "no_match"


def test_a_calibration_is_heeded_but_a_remote_one_cannot_lower_the_threshold(
    device, household, voices, monkeypatch
):
    household.remove("bob")
    stranger = next(v[0] for v in voices[2:] if household.identify(v[0]).score > 0.05)
    client = device()
    client.set_threshold(CAMPPLUS, 0.05)
    assert client.gallery().identify(stranger).speaker == "alice"

    gallery = client.gallery()
    monkeypatch.setattr(client._device.link, "server_name", "voice.example.com")
    assert gallery.identify(stranger).reason == "no_match"
    client.set_threshold(CAMPPLUS, 0.99)
    assert gallery.identify(voices[0][-1]).reason == "no_match"


def test_a_gallery_keeps_to_its_model(device, household, voices):
    for job in (lambda g: g.identify(voices[0][0]), lambda g: g.add("carol", voices[2][:3])):
        with pytest.raises(ModelError, match="voices of the model campplus"):
            job(device().gallery(model="ivector"))
    with pytest.raises(ModelError, match="needs embeddings"):
        device().gallery("other", model="gmm").add("carol", voices[2][:3])

    device().gallery("other", model="ivector").add("carol", voices[2][:3])
    assert device().gallery("other").identify(voices[2][0]).speaker == "carol"


def test_bare_embeddings_take_the_model_of_the_first_voice(device, voices, model_folder):
    gallery, wide = device().gallery(), device().gallery("wide")
    gallery.add_embeddings(numbered(3), random_vectors(3, 192))
    assert gallery.describe().model is None
    gallery.add("alice", voices[0][:3])
    assert gallery.describe().model == "campplus"

    wide.add_embeddings(numbered(3), random_vectors(3, 256))
    with pytest.raises(ModelError, match="256 values"):
        wide.identify(voices[0][0])


def test_plda_names_members_and_not_strangers(device, voices, model_folder, tmp_path):
    # This PLDA scores 100 times the cosine, less 40.
    plda = Plda(np.zeros(192), np.eye(192), np.full(192, -20.0), np.full(192, 50.0), threshold=10)
    gallery = device().gallery(plda=save_plda(plda, tmp_path / "plda.npz"))
    gallery.add("alice", voices[0][:3])
    gallery.add("bob", voices[1][:3])
    answers = [gallery.identify(voice[-1]) for voice in voices[:3]]
    assert [answer.speaker for answer in answers] == ["alice", "bob", None]
    assert answers[2].score < 10 < answers[0].score < 60


def test_twenty_members_and_twenty_strangers_across_chapters(device, voices, model_folder):
    """Every fourth test recording. The benchmarks take them all."""
    gallery, strangers = device().gallery(), voices[1::2]
    enrollment, tests = across_chapters(voices[::2])
    assert gallery.import_speakers(enrollment).added == 20
    tests = tests[::4]
    named = [gallery.identify(file).speaker for file in tests]
    right = [name == file.parent.name for name, file in zip(named, tests, strict=True) if name]
    assert all(right)
    assert len(right) >= 0.93 * len(tests)
    assert sum(bool(gallery.identify(f)) for voice in strangers for f in voice[::7]) <= 1


@pytest.mark.parametrize(
    ("scores", "named"),
    [
        ([0.31, 0.02, 0.0, -0.03, 0.01], True),
        ([0.28, -0.2, -0.2, -0.2, -0.2], False),
        ([0.41, 0.25, 0.2, 0.2, 0.2], False),
        ([0.46, 0.25, 0.2, 0.2, 0.2], True),
        ([0.34], False),
    ],
)
def test_in_a_household_the_threshold_follows_the_other_scores(scores, named):
    rule = CosineScoring(backend_for(CAMPPLUS.identity)).rule(0.35, len(scores))
    answer = rule.decide(list(map(Candidate, "abcde", scores)), seconds=1.5)
    assert (bool(answer), answer.reason) == (named, None if named else "no_match")
    assert rule.names(np.array([scores[::-1], scores]).T, 1.5).tolist() == [named, named]
    assert rule.names(np.array(scores), 4) == (named and scores[0] >= 0.35)


def test_six_tenths_of_a_second_are_enough(household, voices):
    speech = read_speech(voices[0][3]).samples[16_000:]
    assert household.identify((speech[:20_000], 16_000)).speaker == "alice"
    assert household.identify((speech[:12_000], 16_000)).score is not None
    assert household.identify((speech[:8000], 16_000)).reason == "too_short"
