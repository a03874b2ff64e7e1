"""Live audio, pushed in frames."""

import asyncio
import gc
import threading
import tracemalloc
import weakref
from itertools import groupby

import numpy as np
import pytest
from scipy.signal import resample_poly

from support.conversations import decoded, trimmed
from support.galleries import Meddler
from voxveil.api.galleries import SEARCH
from voxveil.audio.decode import SAMPLE_RATE
from voxveil.device.gallery import clusters
from voxveil.device.gallery.clusters import Clusters
from voxveil.errors import InvalidInputError, NotFoundError, UnavailableError, UnusableAudioError


def pause(seconds):
    return np.zeros(round(seconds * SAMPLE_RATE), np.float32)


def frames(samples, size=320):
    return (samples[at : at + size] for at in range(0, len(samples), size))


def turns_of(live, pieces):
    return [turn for frame in pieces for turn in live.feed(frame)] + live.finish()


def order(turns):
    return [who for who, _ in groupby(t.speaker or t.guest for t in turns) if who]


@pytest.fixture
def said(voices):
    def said(person, seconds=4, clip=3):
        speech = np.concatenate(
            [trimmed(decoded(path)) for path in voices[person][clip : clip + 3]]
        )
        return trimmed(speech[: round(seconds * SAMPLE_RATE)])

    return said


@pytest.fixture
def household(device, voices, model_folder):
    gallery = device().gallery()
    gallery.import_speakers({"alice": voices[0][:3], "bob": voices[1][:3]})
    return gallery


def test_members_and_guests_at_8_khz(household, said):
    parts = [said(0), said(2), pause(0.5), said(1), pause(0.3), said(3), pause(1), said(2, clip=5)]
    narrow = resample_poly(np.concatenate(parts), 1, 2)
    pcm = (narrow * 20_000).astype("<i2").tobytes()
    with household.stream(rate=8000) as live:
        turns = turns_of(live, frames(pcm, 333))
    assert order(turns) == ["alice", 1, "bob", 2, 1]
    assert all(turn.speaker is None for turn in turns if turn.guest)


def test_the_name_comes_early_and_the_turn_soon_after_its_end(household, said):
    speech, names, reports = said(0), [], []
    with household.stream(rate=SAMPLE_RATE) as live:
        for number, frame in enumerate(frames(np.r_[speech, pause(2)], 1600), 1):
            reports += [number / 10 - turn.end for turn in live.feed(frame)]
            names.append(live.speaker)
    assert "alice" in names[:15]
    assert set(names) == {"alice", None}
    assert names[-1] is None
    assert 0 < max(reports) < 1


def test_a_name_outlasts_its_speech_only_until_the_next_sound(household, said):
    with household.stream(SAMPLE_RATE) as live:
        live.feed(np.r_[said(0), pause(0.6)])
        assert live.speaker == "alice"
        live.feed(said(2)[SAMPLE_RATE:][:960])
        assert live.speaker is None


def test_the_turns_do_not_depend_on_the_frames(device, said, model_folder):
    gallery, samples = device().gallery(), np.r_[said(0), said(1), pause(0.4), said(0, clip=5)]
    cuts = np.sort(np.random.default_rng(0).integers(len(samples), size=300))
    with gallery.stream(SAMPLE_RATE) as whole, gallery.stream(SAMPLE_RATE) as cut:
        turns = turns_of(whole, [samples])
        assert turns_of(cut, np.split(samples, cuts)) == turns
    assert order(turns) == [1, 2, 1]


def test_a_short_word_keeps_the_name_only_of_its_own_speaker(device, voices, said, model_folder):
    gallery, own, others = device().gallery(), [], []
    gallery.import_speakers({str(person): voices[person][:3] for person in range(6)})
    for person in range(6):
        for names, speaker in ((own, person), (others, person + 6)):
            word = said(speaker, 1.5, clip=4)[-SAMPLE_RATE // 2 :]
            assert gallery.identify((word, SAMPLE_RATE)).reason == "too_short"
            with gallery.stream(SAMPLE_RATE) as live:
                turns = turns_of(live, [said(person), pause(1.5), word])
            names.append(any(turn.speaker == str(person) for turn in turns if turn.start > 5))
    assert sum(own) >= 5
    assert not any(others)


@pytest.mark.parametrize("turns", [True, False])
def test_one_answer_for_a_command_is_that_for_its_file(household, said, turns):
    command = np.r_[pause(0.3), said(1, 1.3), pause(0.7)]
    with household.stream(SAMPLE_RATE, turns=turns) as live:
        assert live.identify().reason == "silence"
        for frame in frames(command):
            live.feed(frame)
        answer = live.identify()
    assert answer.speaker == "bob"
    assert answer.score == pytest.approx(household.identify((command, SAMPLE_RATE)).score, abs=0.03)


def test_a_command_is_searched_for_once_in_its_closing_pause(household, device, said):
    meddler, searched = Meddler(client := device()), threading.Event()
    meddler.once(SEARCH, lambda request, send: (send(request), searched.set())[0])
    with client.gallery().stream(SAMPLE_RATE, turns=False) as live:
        live.feed(np.r_[said(1, 1.3), pause(0.7)])
        assert searched.wait(30)
        assert live.identify().speaker == "bob"
    assert [operation for operation, _ in meddler.calls].count(SEARCH) == 1


def test_the_searches_are_the_same_whoever_speaks(household, device, said):
    samples = np.r_[said(0), said(2), said(1)]

    def searches(threshold):
        meddler, counts = Meddler(client := device()), []
        with client.gallery().stream(SAMPLE_RATE, threshold=threshold) as live:
            for frame in frames(samples, 8000):
                live.feed(frame)
                live._searches.wait(None)
                counts.append([operation for operation, _ in meddler.calls].count(SEARCH))
        return counts

    usual = searches(None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Clusters, "likeness", lambda *samples: 1.0)  # nobody is heard to change
        assert searches(0.99) == usual
    assert usual[-1] > 15


def test_a_stalled_server_holds_up_neither_the_frames_nor_the_event_loop(household, device, said):
    meddler, release = Meddler(client := device()), threading.Event()
    meddler.once(SEARCH, lambda request, send: release.wait(60) and send(request))

    async def call():
        async with client.gallery().stream(SAMPLE_RATE) as live:
            for frame in frames(np.r_[said(0, 1.5), pause(0.6)], 3200):
                assert await live.afeed(frame) == []
            finishing = asyncio.create_task(live.afinish())
            await asyncio.sleep(0.05)
            assert not finishing.done()
            release.set()
            return await finishing

    assert order(asyncio.run(call())) == ["alice"]


def test_a_failed_search_is_raised_once_and_loses_no_turn(household, device, said):
    def fail(request, send):
        raise UnavailableError("The server is away.")

    Meddler(client := device()).once(SEARCH, fail)
    with client.gallery().stream(SAMPLE_RATE) as live:
        with pytest.raises(UnavailableError):
            live.feed(np.r_[said(0), pause(1)])
        assert order(live.finish()) == ["alice"]


def test_a_guest_is_enrolled_only_when_asked(device, said, voices, model_folder):
    gallery = device().gallery()
    with gallery.stream(SAMPLE_RATE) as live:
        live.feed(np.r_[said(0, 3), pause(0.5), said(1, 16, clip=0), pause(0.5)])
        assert (live.speaker, live.guest) == (None, 2)
        with pytest.raises(UnusableAudioError, match="missing"):
            live.enroll(1, "alice")
        with pytest.raises(NotFoundError, match="no guest 3"):
            live.enroll(3, "carol")
        with pytest.raises(NotFoundError):
            gallery.names()
        live.enroll(2, "bob")
        assert order(turns_of(live, [said(1)])) == ["bob"]
    assert gallery.identify(voices[1][4]).speaker == "bob"


def test_closing_forgets_the_voices_and_ends_the_thread(household, said):
    threads = threading.active_count()
    with household.stream(SAMPLE_RATE) as live:
        live.feed(np.r_[said(2), pause(1), said(0)])
        heard = [weakref.ref(voice.sample) for voice in live._follower._voices]
    gc.collect()
    assert heard
    assert not any(sample() for sample in heard)
    assert threading.active_count() == threads
    with pytest.raises(InvalidInputError, match="closed"):
        live.feed(b"")


def test_memory_is_flat(household, said, monkeypatch):
    monkeypatch.setattr(clusters, "_MAX_PARTS", 3)  # so that each voice is soon full
    talk, sizes = np.r_[said(0, 6), pause(0.5), said(1, 6), pause(0.5)], []
    with household.stream(SAMPLE_RATE) as live:
        live.feed(talk)
        tracemalloc.start()
        try:
            for _ in range(6):
                live.feed(talk)
                gc.collect()
                sizes.append(tracemalloc.get_traced_memory()[0])
        finally:
            tracemalloc.stop()
    assert sizes[-1] - sizes[1] < 50_000


def spans(turns, name):
    return sum(turn.seconds for turn in turns if turn.speaker == name)


@pytest.mark.parametrize("echo", [0, 0.1])
def test_crosstalk_on_two_channels_keeps_both_names(household, said, echo):
    alice, bob = np.zeros((2, 9 * SAMPLE_RATE), np.float32)
    for track, speech, start in ((alice, said(0, 6), 0), (bob, said(1, 6), 3 * SAMPLE_RATE)):
        track[start : start + len(speech)] = 0.05 * speech / speech.std()
    call = np.c_[alice + echo * np.roll(bob, 1600), bob + echo * alice]
    with household.stream(SAMPLE_RATE, channels=2) as live:
        streamed = turns_of(live, frames(call))
    for turns in (streamed, list(household.timeline((call, SAMPLE_RATE)))):
        assert {(t.speaker, t.channel) for t in turns if t.speaker and t.channel} == {
            ("alice", 1), ("bob", 2),
        }  # fmt: skip
        assert 5 < spans(turns, "alice") < 6.5
        assert 5 < spans(turns, "bob") < 6.5


def test_ordinary_stereo_is_one_signal(household, said):
    mono = np.r_[said(0), pause(0.5), said(1)]
    with household.stream(SAMPLE_RATE, channels=2) as live:
        turns = turns_of(live, frames(np.c_[mono, 0.6 * np.roll(mono, 9)]))
    assert order(turns) == ["alice", "bob"]
    assert {turn.channel for turn in turns} == {None}
