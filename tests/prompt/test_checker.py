import json
import shutil

import numpy as np
import pytest
import soundfile

from support.environment import run_voxveil
from support.prompts import spoken, synthesised
from support.signals import DEMO, decoded, noise
from voxveil.audio.speech import read_speech
from voxveil.errors import InvalidInputError, ModelError, ModelUnavailableError, UnusableAudioError
from voxveil.lab.prompt import Count, measure_checker, measure_replays, transcribed
from voxveil.models.loading import list_models, load_model
from voxveil.prompt import Listener, load_checker, prompt_graph, was_read

PROMPT = "407219583"


@pytest.fixture(scope="module")
def reading(speech_folder):
    return spoken(speech_folder, PROMPT)


@pytest.fixture(scope="module")
def other_voice():
    return read_speech(DEMO / "owner-1.ogg").samples


def checked(checker, samples, digits=PROMPT):
    return checker.check(digits, (samples, 16000))


def listened(checker, samples, block=320):
    """The listener, and the second at which it had heard enough."""
    listener, starts = Listener(checker, PROMPT), range(0, len(samples), block)
    end = next(at + block for at in starts if listener.add(samples[at : at + block]))
    return listener, end / 16000


@pytest.mark.parametrize("speaker", ["george", "jackson", "lucas", "theo"])
def test_only_the_digits_that_were_read_pass(prompt_models, speech_folder, speaker):
    audio = spoken(speech_folder, PROMPT, speaker), 16000
    assert was_read(PROMPT, audio) is True
    for wrong in ("607219583", "407269583", "407219587", "407129583", "40729583", "4072195831"):
        assert was_read(wrong, audio) is False, wrong


def test_other_sounds_are_not_a_reading(prompt_models):
    for audio in (DEMO / "owner-1.ogg", (np.zeros(16000), 16000), (noise(3), 16000)):
        assert not was_read("1234", audio)
    with pytest.raises(UnusableAudioError, match="damaged"):
        was_read("1234", b"not audio at all")


def test_oh_counts_as_zero(prompt_models):
    assert was_read("5082", (synthesised(["five,", "oh,", "eight,", "two"]), 16000))


@pytest.mark.parametrize("digits", ["", "123", "12 34", "1234\n", "١٢٣٤", "1" * 65, 1234, None])
def test_a_bad_prompt_is_named(digits):
    with pytest.raises(InvalidInputError, match="4 to 64 digits"):
        was_read(digits, DEMO / "owner-1.ogg")


def test_a_voice_played_around_the_digits_is_left_out(checker, reading, other_voice, model_folder):
    model, around = load_model("campplus"), np.concatenate([other_voice, reading, other_voice])
    template = model.template([model.probe(read_speech(DEMO / f"owner-{n}.ogg")) for n in (2, 3)])
    whole, digits = read_speech((around, 16000)), checked(checker, around)
    assert model.score(template, model.probe(whole)) > model.card.threshold
    assert model.score(template, model.probe(digits)) < model.card.threshold
    assert digits.seconds == pytest.approx(checked(checker, reading).seconds, abs=0.3)


def test_a_voice_played_during_the_digits_is_refused(checker, reading, other_voice):
    reasons = []
    for gain in (2, 1, 0.5, 0.25, 0.15):
        with pytest.raises(UnusableAudioError) as refusal:
            checked(checker, reading + gain * np.resize(other_voice, len(reading)))
        reasons.append(refusal.value.reason)
    assert set(reasons) == {"misread", "two_voices"}


def test_too_little_of_the_voice_is_refused(checker, reading):
    with pytest.raises(UnusableAudioError, match="more slowly"):
        checker.check(PROMPT[:4], (reading, 16000), min_seconds=3)


@pytest.mark.parametrize("block", [320, 1601])
def test_a_recording_ends_soon_after_the_last_digit(checker, reading, block):
    samples = np.pad(reading, (16000, 80000))
    listener, end = listened(checker, samples + 1e-3 * np.float32(noise(20)[: len(samples)]), block)
    assert -0.4 < end - 1 - len(reading) / 16000 < 0.5
    assert listener.finish().seconds > 2


def test_a_recording_waits_through_a_slip_and_a_pause(checker, speech_folder, reading):
    slip = np.pad(spoken(speech_folder, "4078"), (0, 24000))
    listener, _ = listened(checker, np.concatenate([slip, reading, np.zeros(16000, np.float32)]))
    assert listener.finish().seconds > 2


def test_a_recording_without_the_digits_ends_too(checker, other_voice):
    for samples, seconds, reason in (
        (np.zeros(400_000, np.float32), 8, "silence"),
        (np.pad(other_voice, (0, 400_000)), len(other_voice) / 16000 + 2.5, "misread"),
        (np.resize(other_voice, 400_000), 20, "misread"),
    ):
        listener, end = listened(checker, samples, 3200)
        assert end == pytest.approx(seconds, abs=0.4)
        with pytest.raises(UnusableAudioError) as refusal:
            listener.finish()
        assert refusal.value.reason == reason


def test_the_encoder_is_found_in_a_folder_and_checked(prompt_models, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    with pytest.raises(ModelUnavailableError, match="voxveil models download moonshine"):
        load_checker(tmp_path)
    copy = shutil.copy(prompt_models / "moonshine.onnx", tmp_path)
    printed = run_voxveil("models", "download", "moonshine", "--models", tmp_path, "--json").stdout
    assert json.loads(printed)["path"] == copy
    assert "moonshine" not in [listing.name for listing in list_models(tmp_path)]
    (tmp_path / "moonshine.onnx").write_bytes(b"another network")
    with pytest.raises(ModelError, match="is not the encoder"):
        load_checker(tmp_path)


def test_the_graph_carries_the_encoders_licence(prompt_models):
    assert b"Copyright (c) 2024 Useful Sensors\n\nPermission is hereby granted" in prompt_graph()


def test_the_lab_counts_refusals_and_replays(
    checker, speech_folder, voices, model_folder, tmp_path
):
    rows = [
        ("reader/right.wav", "Four oh 7 2-1-9 five, eight three."),
        ("reader/wrong.wav", "1111"),
    ]
    for folder in ("reader", "owner"):
        (tmp_path / folder).mkdir()
    for name, _ in rows:
        soundfile.write(tmp_path / name, spoken(speech_folder, PROMPT), 16000)
    for number, clip in enumerate(voices[0][:6]):
        soundfile.write(tmp_path / f"owner/{number}.wav", decoded(clip)[:64000], 16000)
        rows.append((f"owner/{number}.wav", "SOME WORDS"))
    with pytest.raises(InvalidInputError, match=r"no transcripts\.tsv"):
        transcribed(tmp_path)
    (tmp_path / "transcripts.tsv").write_text("\r\n".join(map("\t".join, rows)), "utf-8-sig")
    utterances = transcribed(tmp_path)
    counts = measure_checker(checker, utterances, tries=3)
    assert counts["right_reading_refused"] == Count(1, 2)
    assert counts["other_speech_accepted"] == Count(0, 18)
    attempts = measure_replays(checker, load_model("campplus"), utterances)
    assert attempts.pop("recording_without_prompt") == Count(1, 1)
    assert list(attempts.values()) == [Count(0, 1)] * 10
