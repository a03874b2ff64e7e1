import numpy as np
import pytest
from scipy import fft, signal

from support.signals import noise, tone
from voxveil.errors import UnusableAudioError
from voxveil.features.mfcc import Mfcc, cosine_basis, deltas, loud_frames, mel_filters
from voxveil.models.ivector_streams import STREAMS, stream_frames


def test_cepstra_match_a_frame_by_frame_computation():
    samples = noise(6, slope=1)
    emphasised = signal.lfilter([1, -0.97], 1, samples)[1:]
    cepstra, _ = Mfcc().analyse(samples)
    for at in (0, 511, 512, len(cepstra) - 1):
        frame = emphasised[160 * at :][:320] * signal.get_window("hamming", 320, fftbins=False)
        bands = np.abs(fft.rfft(frame, 512)) ** 2 @ mel_filters(26, 0, 8000)
        assert cepstra[at] == pytest.approx(fft.dct(np.log(bands), norm="ortho")[1:13], abs=1e-3)


def test_a_tone_peaks_in_the_band_around_it():
    bands, _ = Mfcc().log_bands(tone(1000, 1))
    band_of_1000_mel = round(1000 / (2840 / 27)) - 1
    assert abs(bands.mean(axis=0).argmax() - band_of_1000_mel) <= 1


def test_the_cosine_basis_is_orthonormal():
    assert cosine_basis(26, 13).T @ cosine_basis(26, 13) == pytest.approx(np.eye(13), abs=1e-6)


def test_the_level_changes_nothing():
    samples = noise(1) * np.hanning(16000)
    assert Mfcc()(samples * 1e-3) == pytest.approx(Mfcc()(samples), abs=1e-3)
    for quiet, loud in zip(stream_frames(samples * 1e-3), stream_frames(samples), strict=True):
        assert quiet == pytest.approx(loud, abs=1e-3)


def test_frames_more_than_30_db_down_are_dropped():
    assert loud_frames(np.array([1, 0.0011, 0.0009, 0])).tolist() == [True, True, False, False]


def test_deltas_are_slopes():
    assert deltas(np.outer(np.arange(9.0), [1, -2]))[2:-2] == pytest.approx(
        np.tile([1, -2], (5, 1))
    )


@pytest.mark.parametrize("samples", [np.zeros(8000), np.ones(8000), tone(100, 0.5), noise(0.03)])
def test_odd_signals_still_give_finite_frames(samples):
    for stream, frames in zip(STREAMS, stream_frames(samples), strict=True):
        assert frames.shape[1] == stream.width
        assert len(frames)
        assert np.isfinite(frames).all()


def test_less_than_a_frame_is_refused():
    with pytest.raises(UnusableAudioError, match="shorter than one frame"):
        Mfcc()(np.ones(100))


def test_a_bang_does_not_turn_the_speech_into_silence():
    energies = np.tile([1e-5, 0.1, 0.5, 1], 100)
    energies[0] = 1e5
    assert loud_frames(energies).sum() == 301
