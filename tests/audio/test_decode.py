import io
import os
import socket
import threading
from contextlib import suppress

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from support.signals import DEMO, RATE, decoded, encoded, noise
from voxveil.audio.decode import blocks
from voxveil.errors import InvalidInputError, UnusableAudioError

VOICE = decoded(DEMO / "owner-1.ogg")[: 3 * RATE]


def written(samples, rate=RATE, container="WAV", subtype=None):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, subtype, format=container)
    return buffer.getvalue()


def assert_is_voice(samples, likeness=0.97):
    """Codecs add a delay and some padding, so the best alignment counts."""
    assert samples.dtype == np.float32
    assert len(samples) == pytest.approx(len(VOICE), abs=0.15 * RATE)
    best = np.abs(signal.correlate(samples, VOICE)).max()
    assert best / np.linalg.norm(samples) / np.linalg.norm(VOICE) > likeness


def refusal(source):
    with pytest.raises(UnusableAudioError) as caught:
        decoded(source)
    return caught.value.reason


@pytest.mark.parametrize("container", ["WAV", "WAVEX"])
@pytest.mark.parametrize(
    "subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"]
)
def test_wav_of_every_depth(container, subtype):
    samples = decoded(written(VOICE, RATE, container, subtype))
    np.testing.assert_allclose(samples, VOICE, atol=0.02)


@pytest.mark.parametrize(
    ("container", "codec", "rate", "layout"),
    [
        ("flac", "flac", 96000, "stereo"),
        ("mp3", "libmp3lame", 44100, "stereo"),
        ("ogg", "libopus", 48000, "mono"),
        ("ipod", "aac", 44100, "mono"),
        ("adts", "aac", 48000, "5.1"),
        ("wav", "pcm_s16le", 8000, "mono"),
        ("wav", "pcm_s24le", 192000, "7.1"),
    ],
)
def test_formats_are_told_by_content(container, codec, rate, layout, tmp_path):
    path = tmp_path / "http: über 100%d.txt"
    path.write_bytes(encoded(VOICE, container, codec, rate, layout))
    assert_is_voice(decoded(path), 0.93)


def test_browser_webm_without_a_duration_through_a_pipe():
    data = encoded(VOICE, "webm", "libopus", 48000, options={"live": "1"})
    reading, writing = os.pipe()

    def write():
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(data)

    threading.Thread(target=write).start()
    with os.fdopen(reading, "rb") as pipe:
        assert_is_voice(decoded(pipe))


@pytest.mark.parametrize(
    "gains", [(1, 1), (1, 0), (0, 1), (1, -1), (-0.5, 1), (0, 0, 1, -1), (1, -1) * 6]
)
def test_dead_and_inverted_channels(gains):
    channels = np.outer(VOICE, gains) + 1e-4 * noise(3 * len(gains)).reshape(-1, len(gains))
    assert_is_voice(decoded(written(channels)), 0.999)
    assert_is_voice(decoded((channels.T, RATE)), 0.999)


def test_two_people_on_two_channels_are_both_kept():
    other = decoded(DEMO / "stranger.ogg")[: len(VOICE)]
    mixed = decoded((np.column_stack([VOICE, other]), RATE))
    np.testing.assert_allclose(mixed, (VOICE + other) / 2, atol=1e-6)


@pytest.mark.parametrize(
    "samples",
    [
        np.float64(VOICE),
        VOICE.tolist(),
        VOICE[None],
        np.int16(VOICE * 2**15),
        np.int16(VOICE * 2**15).tolist(),
        np.int32(VOICE * 2**31),
        np.uint8(VOICE * 128 + 128.5),
    ],
    ids=["float64", "floats", "row", "int16", "integers", "int32", "uint8"],
)
def test_raw_samples(samples):
    np.testing.assert_allclose(decoded((samples, RATE)), VOICE, atol=0.005)


def test_resampling_agrees_with_scipy():
    high = signal.resample_poly(VOICE, 441, 160)
    assert_is_voice(decoded((high, 44100)), 0.999)


def test_an_open_file_can_be_read_twice():
    file = io.BytesIO(written(VOICE))
    np.testing.assert_array_equal(decoded(file), decoded(file))


@pytest.mark.parametrize(
    ("container", "codec"),
    [("wav", "pcm_s16le"), ("flac", "flac"), ("mp3", "libmp3lame"), ("webm", "libopus")],
)
def test_a_file_that_was_cut_short_gives_what_it_has(container, codec):
    data = encoded(VOICE, container, codec, 48000)
    assert 1.5 * RATE < len(decoded(data[: len(data) * 3 // 4 | 1])) < 2.8 * RATE


def test_joined_files_may_change_their_rate():
    parts = [encoded(VOICE, "adts", "aac", rate) for rate in (22050, 48000)]
    assert len(decoded(b"".join(parts))) == pytest.approx(2 * len(VOICE), abs=0.3 * RATE)


@pytest.mark.parametrize("data", [b"", b"not audio\n" * 99, b"RIFF\0\0\0\0WAVEfmt "])
def test_bytes_that_are_not_audio(data):
    assert refusal(data) == "undecodable"


def test_a_codec_that_is_unknown():
    data = written(VOICE)
    assert refusal(data[:20] + b"\x34\x12" + data[22:]) == "undecodable"


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_samples_that_are_not_numbers(value):
    samples = VOICE.copy()
    samples[20_000] = value
    assert refusal((samples, RATE)) == "invalid_samples"
    assert refusal(written(samples, 48000, subtype="FLOAT")) == "invalid_samples"


@pytest.mark.parametrize("rate", [0, -1, 16, 10**9, np.nan, "16000", None])
def test_impossible_rates(rate):
    assert refusal((VOICE, rate)) == "sample_rate"


@pytest.mark.parametrize(
    "source", [VOICE, 7, io.StringIO("x"), (["a"], RATE), ([[1], [1, 2]], RATE), "nul\0.wav"]
)
def test_arguments_that_are_not_audio(source):
    with pytest.raises(InvalidInputError):
        decoded(source)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InvalidInputError, match=r"gone\.wav: No such file"):
        decoded(tmp_path / "gone.wav")
    with pytest.raises(InvalidInputError, match="directory"):
        decoded(tmp_path)


def test_playlists_open_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.wav").write_bytes(written(VOICE))
    hls = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n"
    with socket.create_server(("127.0.0.1", 0)) as server:
        for name, text in {
            "list.ffconcat": "ffconcat version 1.0\nfile other.wav\n",
            "local.m3u8": hls.format("other.wav"),
            "remote.m3u8": hls.format(f"http://127.0.0.1:{server.getsockname()[1]}/a.wav"),
        }.items():
            (tmp_path / name).write_text(text)
            assert refusal(name) == "undecodable"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


SMALL_FILES = [
    encoded(VOICE[:8000], container, codec, 16000)
    for container, codec in [
        ("wav", "pcm_s16le"), ("flac", "flac"), ("mp3", "libmp3lame"), ("ogg", "libopus"),
        ("webm", "libopus"), ("ipod", "aac"),
    ]
]  # fmt: skip


@pytest.mark.parametrize("original", SMALL_FILES, ids=range(len(SMALL_FILES)))
@given(damage=st.dictionaries(st.integers(-900, 300), st.integers(0, 255), max_size=12))
def test_damage_gives_samples_or_a_refusal(original, damage):
    data = bytearray(original)
    for place, value in damage.items():
        data[place % len(data)] = value
    with suppress(UnusableAudioError):
        assert all(np.isfinite(block).all() for block in blocks(data))


def big_endian(samples, subtype):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, RATE, subtype, "BIG", "WAV")
    assert buffer.getvalue().startswith(b"RIFX")
    return buffer.getvalue()


@pytest.mark.parametrize("channels", [1, 2, 5])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_big_endian_wav(subtype, channels):
    data = big_endian(np.tile(VOICE[:, None], channels), subtype)
    np.testing.assert_allclose(decoded(data), VOICE, atol=0.02)


@pytest.mark.parametrize("subtype", ["ULAW", "ALAW", "IMA_ADPCM", "GSM610"])
def test_other_big_endian_wav_is_named(subtype):
    with pytest.raises(UnusableAudioError, match="big-endian"):
        decoded(big_endian(VOICE, subtype))
