"""Recordings at each limit and past it, read by a process with little memory and time."""

import io
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from support.caps import capped
from support.signals import DEMO, RATE, decoded, encoded
from voxveil.audio import byte_source
from voxveil.audio.decode import MAX_CHANGES
from voxveil.errors import UnusableAudioError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's caps")

VOICE = decoded(DEMO / "owner-1.ogg")[: 3 * RATE]
READ = """
import sys
from voxveil.audio.speech import read_speech
from voxveil.errors import UnusableAudioError
try:
    print("heard", read_speech(sys.argv[1], min_seconds=0.5).seconds)
except UnusableAudioError as error:
    print(error.reason, error)
"""


def read_capped(path):
    return subprocess.check_output(
        [sys.executable, "-c", READ, path],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=capped(megabytes=600, cpu_seconds=20),
        text=True,
    )


@pytest.mark.parametrize(
    ("rate", "channels", "said"),
    [
        (96_000, 64, "heard 0."),
        (384_000, 16, "heard 0."),
        (16_000, 65, "up to 64 channels"),
        (384_000, 17, "up to 16 channels"),
        (384_001, 1, "sample_rate"),
        (7_999, 1, "sample_rate"),
        (16_000, 1000, "undecodable"),
    ],
)
def test_rates_and_channels(rate, channels, said, tmp_path):
    second = VOICE[RATE : RATE * 19 // 10].repeat(max(1, rate // RATE))[: 6_144_000 // channels]
    soundfile.write(tmp_path / "a.wav", np.tile(second[:, None], channels), rate)
    assert said in read_capped(tmp_path / "a.wav")


def test_a_day_of_silence_is_given_up_after_an_hour(tmp_path):
    header = encoded(VOICE[:1], "wav", "pcm_s16le", RATE).split(b"data")[0]
    (tmp_path / "day.wav").write_bytes(header + b"data\xff\xff\xff\xff")
    os.truncate(tmp_path / "day.wav", 2 * RATE * 86400)
    assert "first 60 minutes" in read_capped(tmp_path / "day.wav")


@pytest.mark.parametrize(("container", "codec"), [("mp3", "libmp3lame"), ("flac", "flac")])
def test_an_unfinished_download_that_ends_in_gigabytes_of_zeros(container, codec, tmp_path):
    (tmp_path / "part").write_bytes(encoded(VOICE, container, codec, RATE))
    os.truncate(tmp_path / "part", 4 << 30)
    assert read_capped(tmp_path / "part").startswith(("heard 2.", "heard 3.0"))


def test_the_gap_counts_from_the_last_packet(monkeypatch):
    monkeypatch.setattr(byte_source, "MAX_GAP_BYTES", 100_000)
    assert len(decoded(encoded(np.tile(VOICE, 9), "wav", "pcm_s16le", RATE))) == 9 * len(VOICE)


def test_a_file_that_keeps_changing_its_rate():
    first, second = (encoded(VOICE[:300], "adts", "aac", rate) for rate in (22050, 48000))
    assert len(decoded((first + second) * 20))
    with pytest.raises(UnusableAudioError, match="changes its format"):
        decoded((first + second) * (MAX_CHANGES // 2 + 1))


@pytest.mark.parametrize("reads", [0, 2, 5])
@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError])
def test_a_failed_read_is_never_taken_for_the_end_of_the_file(reads, fault):
    class Failing(io.BytesIO):
        def read(self, size):
            if next(turns, None) is None:
                raise fault
            return super().read(size)

    turns = iter(range(reads))
    with pytest.raises(UnusableAudioError if fault is OSError else fault):
        decoded(Failing(encoded(np.tile(VOICE, 9), "wav", "pcm_s16le", RATE)))


def test_ctrl_c_stops_a_read_from_a_pipe():
    data = encoded(np.tile(VOICE, 3), "wav", "pcm_s16le", RATE)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + READ
    with subprocess.Popen([sys.executable, "-c", code, "/dev/stdin"], **pipes) as reader:
        reader.stdin.write(data[:-1000])  # more than a pipe holds, so the reader has begun
        reader.stdin.flush()
        reader.send_signal(signal.SIGINT)
        printed, errors = reader.communicate()
    assert (reader.returncode, printed) == (-signal.SIGINT, b"")
    assert b"ignored" not in errors
