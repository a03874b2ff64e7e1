"""Telling voices apart, on made-up embeddings whose speakers are known."""

from types import SimpleNamespace

import numpy as np
import pytest

from voxveil.audio.phrases import Pause, Window
from voxveil.device.gallery.clusters import MAX_VOICES, SAME, Clusters, Sample
from voxveil.device.gallery.diarizer import Diarizer
from voxveil.device.gallery.hindsight import Heard, segments_of
from voxveil.models.lda import unit

MODEL = SimpleNamespace(card=SimpleNamespace(threshold=SAME))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def people(rng, count, likeness=0.2):
    room, *own = unit(rng.standard_normal((1 + count, 192)))
    return unit(np.sqrt(likeness) * room + np.sqrt(1 - likeness) * np.array(own))


def embedding(rng, voice, seconds=1):
    return unit(voice + unit(rng.standard_normal(192)) * np.sqrt(1.2 / seconds))


def phrase(rng, start, voices, channel=None):
    """A window for each of the voices."""
    starts = start + 35 * np.arange(len(voices))
    pairs = zip(starts.tolist(), voices, strict=True)
    return [Heard(channel, at, at + 50, embedding(rng, voice)) for at, voice in pairs]


def pairs_of(truth, segments):
    return set(zip(truth, (segment.voice for segment in segments), strict=True))


@pytest.mark.parametrize("phrases", [12, 1000])
@pytest.mark.parametrize("count", [1, 4])
def test_a_recording_of_any_length_has_as_many_voices_as_people(rng, count, phrases):
    voices, truth = people(rng, count, 0.4), np.arange(phrases) % count
    heard = [w for n, who in enumerate(truth) for w in phrase(rng, 200 * n, [voices[who]] * 4)]
    found = pairs_of(truth, segments_of(heard, MODEL))
    assert len(found) == len({voice for _, voice in found}) == count


def test_somebody_who_speaks_once_in_an_hour_keeps_their_own_voice(rng):
    voices, truth = people(rng, 3), [0, 1] * 250 + [2] * 2 + [0, 1] * 250
    heard = [w for n, who in enumerate(truth) for w in phrase(rng, 200 * n, [voices[who]] * 4)]
    found = pairs_of(truth, segments_of(heard, MODEL))
    assert len(found) == len({voice for _, voice in found}) == 3


def test_a_change_without_a_pause_is_found(rng):
    first, second = segments_of(phrase(rng, 0, people(rng, 2).repeat(10, axis=0)), MODEL)
    assert first.voice is not second.voice
    assert first.end == second.start == pytest.approx(357, abs=10)


def test_like_voices_on_two_channels_stay_apart(rng):
    voices = people(rng, 2, 0.8)
    heard = [w for side in (0, 1) for w in phrase(rng, 0, [voices[side]] * 40, side)]
    first, second = segments_of(sorted(heard, key=lambda window: window.start), MODEL)
    assert first.voice is not second.voice


@pytest.mark.parametrize("count", [1, 2, 3, 50])
def test_one_window_or_many_copies_of_it(rng, count):
    (voice,) = people(rng, 1)
    segments = segments_of([Heard(None, 99 * n, 99 * n + 10, voice) for n in range(count)], MODEL)
    assert len(segments) == count
    assert len({segment.voice for segment in segments}) == 1


@pytest.mark.parametrize(("likeness", "count"), [(0.45, 2), (1, 1)])
def test_a_stream_divides_a_voice_only_if_it_is_two_people(rng, likeness, count):
    voices, clusters = people(rng, 2, likeness), Clusters(MODEL)
    for turn in range(8):
        sample = Sample(embedding(rng, voices[turn % 2], 3), 3)
        clusters.learn(sample, None, clusters.closest(sample, None).voice)
    closest = {clusters.closest(Sample(each, 30), None).voice for each in voices}
    assert len(closest) == count


def test_scraps_do_not_crowd_out_somebody_who_has_been_silent(rng):
    clusters, (first, *others) = Clusters(MODEL), people(rng, 3 * MAX_VOICES, 0)
    voice = clusters.learn(Sample(first, 20), None, None)
    for other in others:
        clusters.learn(Sample(other, 1), None, None)
    assert voice in clusters
    assert len(list(clusters)) == MAX_VOICES


def test_a_newcomer_who_is_a_little_like_an_earlier_voice_is_not_judged_by_its_speech(rng):
    earlier, other, *chance = np.linalg.qr(rng.standard_normal((192, 25)))[0].T
    newcomer, voices = 0.5 * earlier + np.sqrt(0.75) * other, Clusters(MODEL)
    known = voices.learn(Sample(earlier, 60), None, None)
    diarizer = Diarizer(voices, None)
    for number in range(10):
        noise = unit(sum(chance[2 * number : 2 * number + 5]))  # windows overlap, and so does this
        window = Window(20 * number, np.zeros((50, 1)))
        assert diarizer.add(window, unit(newcomer + np.sqrt(1.2) * noise)) is None
        assert number or diarizer.segment.voice is known
    assert diarizer.add(Pause(230), None).voice is not known
