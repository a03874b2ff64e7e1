import shutil
import subprocess
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from support.environment import SHARED, require
from support.signals import (
    DEMO,
    HARD_CONDITIONS,
    NOT_SPEECH,
    RATE,
    decoded,
    noise,
    tone,
    with_noise,
)
from voxveil.audio import speech
from voxveil.audio.detector import AHEAD, BEHIND, HOP, speech_probabilities
from voxveil.audio.speech import LEVEL, SpeechCollector, read_speech
from voxveil.errors import UnusableAudioError

VOICE = decoded(DEMO / "stranger.ogg")
SECONDS = read_speech((VOICE, RATE)).seconds


def refusal(samples, **options):
    with pytest.raises(UnusableAudioError) as caught:
        read_speech((samples, RATE), **options)
    return caught.value


@pytest.mark.parametrize(
    "samples", [[], [0.5], np.zeros(5 * RATE), np.full(5 * RATE, 0.3), 1e-5 * noise(5)]
)
def test_silence(samples):
    assert refusal(samples).reason == "silence"


@pytest.mark.parametrize("sound", NOT_SPEECH)
def test_other_sounds_are_refused_however_long(sound):
    samples = NOT_SPEECH[sound]()
    samples = 0.3 * samples / np.abs(samples).max()
    assert refusal(samples).reason == "no_speech"
    for changed in (np.tile(samples, 5), with_noise(np.pad(samples, RATE), noise(8, seed=1), 30)):
        assert refusal(changed).reason in {"no_speech", "too_short"}


def heard(path):
    collector = SpeechCollector()
    collector.add(decoded(path))
    return collector.seconds


def test_everyday_sounds_are_refused():
    paths = list((SHARED / "sounds/eval").glob("*/*.ogg"))
    require(paths, "real sounds in VOXVEIL_TEST_DATA")
    assert sum(heard(path) >= speech.MIN_SECONDS for path in paths) <= 2


@pytest.mark.parametrize("corpus", ["office", "learners"])
def test_short_phrases_children_and_accents_are_heard(corpus, speech_folder):
    assert min(map(heard, (speech_folder / corpus / "eval").glob("*/*.ogg"))) > 0.2


@pytest.mark.parametrize("background", [0, 0.003])
def test_a_second_of_speech_is_too_short(background):
    error = refusal(np.pad(VOICE[RATE : 2 * RATE], 3 * RATE) + background * noise(7, 1))
    assert error.reason == "too_short"
    assert "At least 1.5 s" in str(error)


@pytest.mark.parametrize("condition", HARD_CONDITIONS)
def test_real_speech_passes(condition, voices):
    for recordings in voices[::3]:
        samples = decoded(max(recordings, key=lambda path: path.stat().st_size))[: 6 * RATE]
        assert read_speech((HARD_CONDITIONS[condition](samples), RATE)).seconds >= 2


@pytest.mark.parametrize("gap", [0, 0.3, 1.5])
def test_spoken_digits_pass(gap, speech_folder):
    for speaker in (speech_folder / "digits").iterdir():
        words = [decoded(path) for path in sorted(speaker.iterdir())[::30]]
        samples = np.concatenate([np.pad(word, (0, int(gap * RATE))) for word in words])
        assert read_speech((samples, RATE)).seconds > 0.5 * sum(map(len, words)) / RATE


@pytest.mark.parametrize("voice", ["pl+f3", "it+m2", "yue", "fi+f2"])
def test_other_languages_pass(voice):
    require(shutil.which("espeak-ng"), "espeak-ng")
    wav = subprocess.check_output(["espeak-ng", "-v", voice, "--stdout", "14 296 583 70 1001"])
    assert read_speech(wav).seconds > 2


@pytest.mark.parametrize(
    "background",
    [lambda: np.zeros(RATE), lambda: 0.005 * noise(7, 1), lambda: 0.03 * tone(50, 1, harmonics=6)],
    ids=["silence", "noise", "hum"],
)
def test_speech_within_minutes_of_something_else(background):
    samples = np.resize(background(), 150 * RATE)
    samples[80 * RATE : 80 * RATE + len(VOICE)] += VOICE
    found = read_speech((samples, RATE))
    assert found.seconds == pytest.approx(SECONDS, rel=0.2)
    assert len(found.samples) < len(VOICE) + RATE


def test_speech_after_music_leaves_the_music_out():
    music = np.tile(NOT_SPEECH["melody"](), 7) / 20
    assert read_speech((np.r_[music, VOICE], RATE)).seconds == pytest.approx(SECONDS, abs=1)


@pytest.mark.parametrize("gain", [0.01, 1, 32768])
def test_the_level_is_removed(gain):
    found = read_speech((gain * (VOICE + 0.1), RATE))
    assert found.seconds == pytest.approx(SECONDS, rel=0.15)
    assert found.samples.dtype == np.float32
    assert (found.samples.mean(), found.samples.std()) == pytest.approx((0, LEVEL), abs=1e-4)


@settings(max_examples=8)
@given(st.lists(st.integers(0, 3 * len(VOICE)), max_size=12))
def test_a_stream_gives_the_same_however_it_is_cut(cuts):
    samples, collector = np.tile(VOICE, 2), SpeechCollector()
    for block in np.split(samples, sorted(cuts)):
        collector.add(block)
        assert collector.seconds <= 30
    whole = read_speech((samples, RATE))
    np.testing.assert_array_equal(collector.speech().samples, whole.samples)
    assert whole.seconds == pytest.approx(2 * SECONDS, rel=0.1)


def test_a_verdict_depends_only_on_the_stated_reach():
    whole = speech_probabilities(VOICE)
    for at in range(BEHIND, len(whole) - AHEAD, 7):
        part = speech_probabilities(VOICE[(at - BEHIND) * HOP : (at + AHEAD + 1) * HOP])
        assert part[BEHIND] == pytest.approx(whole[at], abs=1e-5)


@pytest.mark.parametrize("gain", [0.03, 32768])
def test_the_detector_ignores_the_level(gain):
    samples = VOICE + 0.002 * np.resize(noise(9), len(VOICE))
    found, usual = speech_probabilities(gain * samples), speech_probabilities(samples)
    np.testing.assert_allclose(found, usual, atol=1e-3)


def test_a_live_stream_is_not_judged_again_from_its_start(monkeypatch):
    lengths, collector, buffer = [], SpeechCollector(), np.zeros(160, np.float32)
    monkeypatch.setattr(
        speech, "speech_probabilities", lambda x: lengths.append(len(x)) or speech_probabilities(x)
    )
    for frame in VOICE[: len(VOICE) // 160 * 160].reshape(-1, 160):
        buffer[:] = frame  # a sound card fills the same memory again
        collector.add(buffer)
        assert collector.seconds <= len(lengths) * HOP / RATE
    assert len(lengths) == len(VOICE) // HOP
    assert max(lengths) < 3 * RATE
    monkeypatch.undo()
    np.testing.assert_array_equal(collector.speech().samples, read_speech((VOICE, RATE)).samples)


def test_only_the_first_speech_is_read():
    samples = np.r_[np.tile(VOICE, 12), np.nan]
    found = read_speech((samples, RATE))
    assert found.seconds == 30
    assert len(found.samples) < 35 * RATE
    assert read_speech((samples, RATE), max_seconds=2).seconds == 2


def test_reading_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(speech, "MAX_READ_SECONDS", 60)
    assert "first 1 minutes" in str(refusal(np.r_[np.zeros(61 * RATE), VOICE]))


def test_memory_is_flat(tmp_path):
    peaks = []
    for minutes in (0.5, 5):
        soundfile.write(tmp_path / "long.wav", np.r_[0.003 * noise(60 * minutes), VOICE], RATE)
        tracemalloc.start()
        read_speech(tmp_path / "long.wav")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_samples_stay_out_of_logs():
    assert repr(read_speech((VOICE, RATE))) == f"Speech(seconds={SECONDS})"
