import kaldi_native_fbank as knf
import numpy as np
import pytest

from support.signals import DEMO, decoded
from voxveil.cards import CAMPPLUS, RESNET34
from voxveil.features.fbank import FRONT_ENDS


def kaldi_features(samples, window):
    options = knf.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, window
    options.mel_opts.num_bins = 80
    fbank = knf.OnlineFbank(options)
    fbank.accept_waveform(16000, samples)
    fbank.input_finished()
    return np.array([fbank.get_frame(index) for index in range(fbank.num_frames_ready)])


@pytest.mark.parametrize(
    ("card", "window", "scale"), [(CAMPPLUS, "povey", 1), (RESNET34, "hamming", 32768)]
)
def test_features_equal_kaldis(card, window, scale):
    samples = np.pad(decoded(DEMO / "stranger.ogg") + 0.02, 1000)
    expected = kaldi_features(samples * scale, window)
    front_end = FRONT_ENDS[card.front_end]
    errors = np.abs(front_end.log_mel(samples) - expected)
    # Both round in single precision, which shows in the very weakest bands.
    assert errors.mean() < 1e-4
    assert errors.max() < 0.02
    np.testing.assert_allclose(front_end(samples), expected - expected.mean(axis=0), atol=0.02)


@pytest.mark.parametrize(("samples", "frames"), [(0, 0), (399, 0), (400, 1), (559, 1), (560, 2)])
def test_only_whole_frames_count(samples, frames):
    assert FRONT_ENDS[CAMPPLUS.front_end].log_mel(np.ones(samples)).shape == (frames, 80)
