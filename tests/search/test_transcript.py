"""Names on a transcript that the user already has."""

import json
import os
import random
import re
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
import soundfile

from support.caps import capped
from support.conversations import decoded
from support.environment import ROOT, run_voxveil
from voxveil import Transcript
from voxveil.device.gallery.turns import Turn
from voxveil.errors import InvalidInputError

TURNS = [Turn(0, 2.2, "Zoë"), Turn(2.4, 5, None, 1), Turn(6, 7, None), Turn(3600, 3602, "Zoë")]
SRT = """1
00:00:00,100 --> 00:00:02,600
<i>Olá</i> --> there
again

2
00:00:02,600 --> 00:00:04,000 X1:40
42

3
00:00:04,000 --> 00:00:05,000

4
00:00:06,000 --> 00:00:07,000
Hm.

5
01:00:00,000 --> 01:00:01,000
Bye"""
NAMED_SRT = SRT.replace("<i>", "Zoë: <i>").replace("42", "(guest 1): 42").replace("Bye", "Zoë: Bye")
VTT = "WEBVTT\n\nNOTE a\n\nintro\n00:00.100 --> 00:02.000 align:start\n<v Speaker 1>Hi &amp; bye"
WORDS = [{"word": "Olá", "start": 1, "end": 1}, {"word": "42"}, {"start": 2.5, "end": 2.6}]
WHISPER = json.dumps({"text": "…", "segments": [{"start": 0, "end": 2.6, "words": WORDS}]})


def named(text, turns=TURNS):
    return Transcript(text.encode()).named(turns)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_srt_however_it_is_saved(newline, encoding):
    assert Transcript(SRT.replace("\n", newline).encode(encoding)).named(TURNS) == NAMED_SRT


def test_webvtt_gets_voice_tags_in_place_of_its_own():
    assert named(VTT) == VTT.replace("Speaker 1", "Zoë")
    assert named(VTT, []) == VTT
    for spaced in (VTT.replace(" ", "\xa0"), VTT.replace("<v", " <v")):
        assert named(spaced) == re.sub(r"<v\sSpeaker\s1>", "<v Zoë>", spaced)


def test_json_gets_fields_on_segments_and_words():
    (segment,) = json.loads(named(WHISPER))["segments"]
    found = [(e.get("speaker"), e.get("guest")) for e in (segment, *segment["words"])]
    assert found == [("Zoë", None), ("Zoë", None), (None, None), (None, 1)]
    from_cpp = json.dumps({"transcription": [{"offsets": {"from": 2500, "to": 4000}}]})
    assert json.loads(named(from_cpp))["transcription"][0]["guest"] == 1


def test_a_name_stays_text():
    turns = [Turn(0, 2, r"a<b>{\an8} --> &")]
    assert not set(named(SRT, turns).splitlines()[2].split(": ")[0]) & set("<>{}\\&")
    assert r"<v a&lt;b&gt;{\an8} --&gt; &amp;>Hi" in named(VTT, turns)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (SRT.encode("cp1252"), "not UTF-8"),
        (b"Just the words.", "no cues"),
        (SRT.replace("06,000 -->", "06,000 ->").encode(), "Line 14"),
        (WHISPER[:-1].encode(), "not valid JSON"),
        (b'{"text": "hi"}', "no list of `segments`"),
        (b'[{"start": "0:01", "end": 2}]', "numbers of seconds"),
        (b'[{"start": NaN, "end": 2}]', "numbers of seconds"),
        (b"[" * 40 + b"]" * 40, "nested"),
        (b"[" * 10**6, "nested"),
    ],
    ids=range(9),
)
def test_a_bad_transcript_is_refused_with_its_cause(data, cause):
    with pytest.raises(InvalidInputError, match=cause):
        Transcript(data)


def test_each_limit_holds_at_its_real_value_in_little_memory():
    cap = capped(megabytes=500, cpu_seconds=60)
    command = [sys.executable, "-m", "support.largest_transcripts"]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each core would add to the memory
    subprocess.run(command, cwd=ROOT / "tests", env=environment, preexec_fn=cap, check=True)


def test_any_edit_is_refused_or_keeps_the_text():
    rng, accepted = random.Random(0), 0
    scraps = [*'0189:,.-> \n"[]{}<é', "-->", "null", "1e999", "true", ""]
    for _ in range(3000):
        text = rng.choice([SRT, WHISPER])
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(scraps) + text[at + rng.randint(0, 3) :]
        with suppress(InvalidInputError):
            result, accepted = named(text), accepted + 1
            if text.lstrip().startswith(("{", "[")):
                assert json.loads(result, object_hook=without_names) == json.loads(text)
            else:
                assert result.replace("Zoë: ", "").replace("(guest 1): ", "") == text.rstrip()
    assert accepted > 500


def without_names(entry):
    return {key: value for key, value in entry.items() if key not in ("speaker", "guest")}


def test_from_no_gallery_to_a_named_transcript(voices, model_folder, tmp_path):
    first, second = (np.concatenate([decoded(path) for path in voices[n][:3]]) for n in (0, 1))
    soundfile.write(meeting := tmp_path / "meeting.wav", np.r_[first, second], 16000)
    change = len(first) / 16000
    cues = json.dumps([{"start": 1, "end": 4}, {"start": change + 1, "end": change + 4}])

    enrolled = run_voxveil("identify", meeting, "--enroll-guest", 2, "bob")
    assert "everybody is a guest" in enrolled.stderr
    assert "(guest 1)" in enrolled.stdout
    labelled = json.loads(run_voxveil("identify", meeting, "--transcript", "-", input=cues).stdout)
    assert [(cue["speaker"], cue["guest"]) for cue in labelled] == [(None, 1), ("bob", None)]
    with voices[1][4].open("rb") as file:
        assert (
            json.loads(run_voxveil("identify", "-", "--json", stdin=file).stdout)["speaker"]
            == "bob"
        )
