import itertools

import numpy as np
import pytest

from voxveil.audio.decode import blocks
from voxveil.audio.frames import FrameConverter
from voxveil.errors import InvalidInputError, UnusableAudioError


def converted(frames, rate, channels=1):
    converter = FrameConverter(rate, channels)
    return np.concatenate([*map(converter.add, frames), converter.finish()])


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
def test_bytes_cut_anywhere_give_what_the_whole_recording_does(rate, channels):
    rng = np.random.default_rng(rate)
    samples = rng.integers(-9000, 9000, (rate, 1), np.int16).repeat(channels, axis=1)
    data = samples.tobytes()
    cuts = [0, 0, 1, 2, 3, *sorted(rng.integers(3, len(data), 200)), len(data)]
    frames = [data[start:end] for start, end in itertools.pairwise(cuts)]
    whole = np.concatenate(list(blocks((samples, rate))))
    np.testing.assert_allclose(converted(frames, rate, channels), whole, atol=1e-6)


def test_arrays_of_any_layout_agree():
    columns = np.random.default_rng(0).integers(-9000, 9000, (800, 2), np.int16)
    expected = converted([columns.tobytes()], 8000, 2)
    for frame in (columns, columns.T, columns.ravel(), columns / 32768, columns.tolist()):
        np.testing.assert_allclose(converted([frame], 8000, 2), expected, atol=1e-6)


def test_a_reused_buffer_does_not_change_earlier_samples():
    buffer = np.ones(320, np.float32)
    block = FrameConverter(16000).add(buffer)
    buffer[:] = 0
    assert block.all()


@pytest.mark.parametrize("rate", [0, 16, None, "8000", float("nan"), 10**6])
def test_a_bad_rate_is_named(rate):
    with pytest.raises(UnusableAudioError, match="sample rate must be"):
        FrameConverter(rate)


@pytest.mark.parametrize("channels", [0, 1.5, "2"])
def test_a_bad_channel_count_is_named(channels):
    with pytest.raises(InvalidInputError, match="channels"):
        FrameConverter(8000, channels)


@pytest.mark.parametrize("frame", ["call.wav", None, 7, [[1], [1, 2]], np.zeros((160, 2)), [1j]])
def test_a_bad_frame_is_named(frame):
    with pytest.raises(InvalidInputError, match="frame"):
        FrameConverter(8000).add(frame)


def test_nan_is_refused_and_the_stream_goes_on():
    converter = FrameConverter(8000)
    with pytest.raises(UnusableAudioError, match="NaN"):
        converter.add(np.full(160, np.nan))
    assert np.isfinite(converter.add(np.ones(1600))).all()
