"""What an enrolment takes, skips and refuses."""

import io
from itertools import pairwise

import numpy as np
import pytest
import soundfile

from support.environment import SHARED
from support.signals import DEMO
from voxveil.audio.channels import ChannelCollector
from voxveil.audio.decode import blocks
from voxveil.audio.speech import Speech, read_speech
from voxveil.device.recordings import hear_voice
from voxveil.errors import UnusableAudioError
from voxveil.lab.channels import MU_LAW, Line, Room
from voxveil.models import enrollment
from voxveil.models.loading import load_model
from voxveil.models.repeats import RepeatFilter

RATE = 16000
OWNER = [DEMO / f"owner-{take}.ogg" for take in (1, 2, 3)]
STRANGER = DEMO / "stranger.ogg"
RNG = np.random.default_rng


@pytest.fixture(scope="module")
def model(model_folder):
    return load_model()


@pytest.fixture(scope="module")
def built_in():
    return load_model("ivector")


def samples_of(*files):
    return np.concatenate([block for file in files for block in blocks(file)])


def encoded(samples, container):
    soundfile.write(file := io.BytesIO(), samples, RATE, format=container)
    return file.getvalue()


def stereo(left, right):
    length = min(len(left), len(right))
    return np.column_stack([left[:length], right[:length]])


def refusal(model, recordings):
    with pytest.raises(UnusableAudioError) as caught:
        hear_voice(model, recordings)
    return caught.value


@pytest.mark.parametrize(("seconds", "missing"), [([3, 2.5], 2.5), ([7.98], 0.1)])
def test_it_says_how_much_is_missing(built_in, seconds, missing):
    pairs = zip(OWNER, seconds, strict=False)
    error = refusal(built_in, [Speech(read_speech(file).samples, each) for file, each in pairs])
    assert error.reason == "too_short"
    assert f"{missing} s is missing" in str(error)


def test_the_built_in_model_tells_the_demo_voices_apart(built_in):
    voice = hear_voice(built_in, OWNER)
    assert (len(voice.probes), voice.notes) == (3, ())
    assert refusal(built_in, [*OWNER, STRANGER]).reason == "different_speakers"


def test_short_and_unusable_clips_are_skipped_and_named(built_in):
    short, silent = samples_of(STRANGER)[RATE : round(2.3 * RATE)], np.zeros(RATE)
    voice = hear_voice(built_in, [*OWNER, (short, RATE), (silent, RATE), b"not audio"])
    assert voice.seconds == hear_voice(built_in, OWNER).seconds
    assert sorted(note.split(":")[0] for note in voice.notes) == [
        f"Skipped recording {number}" for number in (4, 5, 6)
    ]
    assert refusal(built_in, [(silent, RATE)] * 2).reason == "silence"


def test_many_short_clips_are_joined(model, voices):
    clips = np.split(samples_of(*voices[0][:4])[: 14 * RATE], 14)
    voice = hear_voice(model, [(clip, RATE) for clip in clips])
    assert voice.seconds > 10
    assert voice.notes[0].startswith("Joined recording 1 + recording 2")


def test_a_clip_counts_once_in_any_container_at_any_level(built_in):
    clip = samples_of(OWNER[0])[: 5 * RATE]
    copies = [encoded(clip / 9, "FLAC"), encoded(clip, "MP3"), (clip[777:], RATE)]
    copies.append((Line(MU_LAW)(clip, RNG(0)), RATE))
    error = refusal(built_in, [(clip, RATE), *copies])
    assert (error.reason, str(error).count("repeats")) == ("too_short", 4)
    voice = hear_voice(built_in, [*OWNER, *copies])
    assert (voice.seconds, len(voice.notes)) == (hear_voice(built_in, OWNER).seconds, 4)


def test_a_clip_looped_in_one_file_counts_once(built_in):
    looped = np.tile(samples_of(OWNER[0])[: 3 * RATE + 55], 4)
    assert refusal(built_in, (looped, RATE)).reason == "too_short"


def test_the_same_words_said_again_all_count(built_in, speech_folder):
    takes = [sorted(speech_folder.glob(f"digits/jackson/?_jackson_{n}.flac")) for n in range(4)]
    assert hear_voice(built_in, [(samples_of(*take), RATE) for take in takes]).notes == ()


@pytest.mark.parametrize("person", ["learners/train/1419", "office/train/fkai"])
def test_a_phrase_said_twice_in_one_recording_counts_twice(speech_folder, person):
    files = sorted((speech_folder / person).iterdir())
    samples = np.concatenate([block for file in files for block in blocks(file)])
    speech = read_speech((samples, 16_000), max_seconds=10)
    assert RepeatFilter().new_part(speech) is speech


def test_recordings_past_ample_speech_are_not_read(built_in, monkeypatch):
    monkeypatch.setattr(enrollment, "AMPLE_SECONDS", 8)
    (note,) = hear_voice(built_in, [*OWNER, "no such file", "nor this"]).notes
    assert "ample" in note


@pytest.mark.parametrize(
    ("order", "named"),
    [
        ("as", "recording 2 against recording 1."),
        ("sabc", "recording 1 against recording 2, recording 3, recording 4."),
        ("asbt", "recording 2, recording 4 against recording 1, recording 3."),
    ],
)
def test_the_odd_recordings_are_named(model, voices, order, named):
    files = dict(zip("abcst", [*voices[0][:3], *voices[3][:2]], strict=True))
    assert named in str(refusal(model, [files[letter].read_bytes() for letter in order]))


@pytest.mark.parametrize(
    "channel",
    [lambda samples, rng: samples, Line(MU_LAW), Room.simulated(RNG(0), 0.6, 15)],
    ids=["wideband", "telephone", "room"],
)
def test_people_enrol_across_sessions_but_not_together(model, voices, channel):
    def heard(*files):
        return channel(samples_of(*files), RNG(0)), RATE

    def is_refused(recordings):
        try:
            hear_voice(model, recordings)
        except UnusableAudioError as error:
            return "different people" in str(error)
        return False

    in_files = in_one_file = 0
    for own, other in pairwise(voices[:5]):
        clips = [heard(own[take]) for take in (0, 10, 19)]
        assert len(hear_voice(model, clips).probes) == 3
        in_files += is_refused([clips[0], heard(own[1]), heard(other[0])])
        in_one_file += is_refused(heard(own[0], other[0]))
    assert in_files >= 3  # about one pair in ten is missed on the poorer channels
    assert in_one_file == 4


def test_a_call_with_a_person_on_each_channel_is_refused(model, voices):
    assert refusal(model, SHARED / "cases/two-on-a-call/call.flac").reason == "different_speakers"
    at_once = stereo(samples_of(*voices[0][:3]), samples_of(*voices[3][:3]))
    assert "on the channels" in str(refusal(model, encoded(at_once, "WAV")))


def test_one_person_in_stereo_is_one_signal(model, voices):
    voice = samples_of(*voices[0][:3])
    near, far = (Room.simulated(RNG(seed), 0.4, 25)(voice, RNG(seed)) for seed in (1, 2))
    for right in voice / 3, -voice, np.roll(voice, 20):
        channels = ChannelCollector(6)
        read_speech((stereo(voice, right), RATE), tap=channels.add)
        assert channels.speeches() == []
    in_turn = np.arange(len(voice)) < 5 * RATE
    for pair in (near, far), (voice, 0 * voice), (voice * in_turn, voice * ~in_turn):
        assert len(hear_voice(model, (stereo(*pair), RATE)).probes) == 1
