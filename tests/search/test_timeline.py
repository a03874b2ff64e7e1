"""Who spoke when."""

import io
from collections import Counter
from itertools import groupby

import numpy as np
import pytest
import soundfile

from support.conversations import conversation, decoded, guest_counts, in_a_room, meeting
from support.docs import run_page
from support.environment import run_voxveil
from support.galleries import Meddler
from support.microphones import playing
from voxveil.api.galleries import SEARCH
from voxveil.audio.decode import SAMPLE_RATE, blocks
from voxveil.audio.microphone import BLOCKS_PER_SECOND, Microphone
from voxveil.device.gallery.turns import Turn


def test_rttm_keeps_a_name_in_one_field():
    line = Turn(1, 3.5, "Ada  Lovelace").rttm("my call")
    assert line == "SPEAKER my_call 1 1.00 2.50 <NA> <NA> Ada_Lovelace <NA> <NA>"
    assert Turn(0, 1, None).rttm("a").split()[7] == "<unknown>"
    assert Turn(0, 1, None, 3, 2).rttm("a") == "SPEAKER a 2 0.00 1.00 <NA> <NA> <guest_3> <NA> <NA>"


@pytest.mark.parametrize("name", ["guest 1", "(guest 1)", "<guest 1>", "<guest_1>", "(unknown)"])
def test_no_name_passes_for_a_guest(name):
    for other in (Turn(0, 1, None, 1), Turn(0, 1, None)):
        assert Turn(0, 1, name).label != other.label
        assert Turn(0, 1, name).rttm("a") != other.rttm("a")


def test_a_conversation(device, voices, model_folder):
    gallery = device().gallery()
    gallery.import_speakers({"alice": voices[0][:3], "bob": voices[1][:3]})
    pause = np.zeros(3 * SAMPLE_RATE, np.float32)
    clips = [np.concatenate(list(blocks(voices[n][-1]))) for n in (0, 1, 3)]
    parts = [clips[0], clips[1], pause, clips[2], clips[0]]
    ends = np.cumsum([len(part) / SAMPLE_RATE for part in parts])

    turns = list(gallery.timeline((np.concatenate(parts), SAMPLE_RATE)))
    spans = {"alice": [(0, ends[0]), ends[3:]], "bob": [ends[:2]], None: [ends[2:4]]}
    for turn in turns:
        assert any(a - 1 <= turn.start < turn.end <= b + 1 for a, b in spans[turn.speaker])
    assert [speaker for speaker, _ in groupby(t.speaker for t in turns)] == [
        "alice", "bob", None, "alice",
    ]  # fmt: skip
    assert sum(turn.seconds for turn in turns) > 0.8 * (ends[-1] - 3)


def test_without_a_gallery_everybody_is_a_guest(device, voices, model_folder):
    people = {str(person): voices[person] for person in range(4)}
    talk = conversation(people, np.random.default_rng(0), 60)
    turns = list(device().gallery().timeline((talk.samples, SAMPLE_RATE)))
    counts = guest_counts(talk, turns)
    assert counts["paired"] > 0.92 * counts["alone"]
    assert {turn.speaker for turn in turns} == {None}
    assert [turn.start for turn in turns] == sorted(turn.start for turn in turns)


def test_meetings_at_a_far_microphone(device, speech_folder, model_folder):
    takes = (sorted(each.iterdir()) for each in sorted((speech_folder / "background").iterdir()))
    voices, gallery = [paths for paths in takes if len(paths) > 20], device().gallery()
    rng, counts = np.random.default_rng(0), Counter()
    for group in np.arange(12).reshape(3, 4):
        talk = meeting({str(person): voices[person][:12] for person in group}, rng, 80)
        turns = list(gallery.timeline((in_a_room(talk.samples, rng), SAMPLE_RATE)))
        counts.update(guest_counts(talk, turns))
    assert counts["paired"] > 0.88 * counts["alone"]


def test_only_a_long_recording_reports_progress(device, model_folder, tmp_path):
    reports = []
    gallery = device(progress=lambda task, done, total: reports.append(done / total)).gallery()
    for seconds in (30, 200):
        assert not reports
        soundfile.write(tmp_path / "quiet.wav", np.zeros(seconds * 8000), 8000)
        assert list(gallery.timeline(tmp_path / "quiet.wav")) == []
    assert reports == sorted(reports)
    assert reports[0] < 0.7 < 0.99 < reports[-1] <= 1


class Pipe(io.BytesIO):
    """Interrupted, as by Ctrl-C, where it would end."""

    def seekable(self):
        return False

    def read(self, size):
        if not (data := super().read(size)):
            raise KeyboardInterrupt
        return data


def test_ctrl_c_in_a_pipe_still_gives_the_turns_under_way(device, voices, model_folder):
    wav, turns = io.BytesIO(), []
    soundfile.write(wav, np.tile(decoded(voices[0][0]), 3), SAMPLE_RATE, format="WAV")
    with pytest.raises(KeyboardInterrupt):
        turns.extend(device().gallery().timeline(Pipe(wav.getvalue()[: 32_000 * 8])))
    assert turns[-1].end > 5
    assert turns[0].guest == 1


def test_the_microphone(device, voices, model_folder):
    gallery = device().gallery()
    clips = [np.concatenate(list(blocks(file))) for file in voices[0][:4]]
    with playing(np.concatenate(clips[:3])):
        gallery.add("alice")
    with playing(clips[3]) as card:
        assert gallery.identify().speaker == "alice"
        turns = gallery.timeline()
        assert next(turns).speaker == "alice"
        assert card.is_open
        turns.close()
        assert not card.is_open


def test_identification_stops_listening_at_a_pause_and_listens_once(device, voices, model_folder):
    device().gallery().add("alice", voices[0][:3])
    meddler = Meddler(client := device())
    clip = np.concatenate(list(blocks(voices[0][3])))[: 3 * SAMPLE_RATE]
    heard = []

    def overtake(request, send):
        device().gallery().add("bob", voices[1][:3])
        return send(request)

    meddler.once(SEARCH, overtake)
    with playing(clip):
        assert client.gallery().identify(Microphone(on_level=heard.append)).speaker == "alice"
    assert [operation for operation, _ in meddler.calls].count(SEARCH) == 2
    assert 3 < len(heard) / BLOCKS_PER_SECOND < 5


def test_the_page_on_live_audio(voices, model_folder, tmp_path):
    run_voxveil("gallery", "add", "alice", *voices[0][:3])
    clips = [decoded(path) for path in (voices[0][3], *voices[1][:3])]
    soundfile.write(tmp_path / "meeting.wav", np.concatenate(clips), SAMPLE_RATE)
    (tmp_path / "meeting.srt").write_text("1\n00:00:10,000 --> 00:00:14,000\nHello.\n")
    printed = run_page("docs/live.md", tmp_path)
    for expected in (" alice None\n", " None 1\n", "(guest 1)\n", "carol: Hello."):
        assert expected in printed


def test_a_model_without_a_cohort(device, voices):
    gallery = device().gallery(model="ivector")
    gallery.add("alice", voices[0][:3])
    turns = list(gallery.timeline(voices[0][0]))
    assert max(turns, key=lambda turn: turn.seconds).speaker == "alice"
