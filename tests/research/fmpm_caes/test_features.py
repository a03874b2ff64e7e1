import numpy as np
import pytest
from scipy import linalg, signal
from spafe.features import pncc as spafe_pncc
from spafe.utils.preprocessing import SlidingWindow

from voxveil.audio.speech import read_speech
from voxveil.features.mfcc import Mfcc
from voxveil.research.fmpm_caes.features import fdlp, mhec, pncc
from voxveil.research.fmpm_caes.features.cepstra import emphasised
from voxveil.research.fmpm_caes.features.fused import FEATURES, Fused, columns_of

RATE = 16000
TIME = np.arange(2 * RATE) / RATE
NOISE = np.random.default_rng(0).normal(0, 0.05, len(TIME))
FRAME_CENTRES = np.arange(1, 200) / 100


@pytest.fixture(scope="module")
def speech(voices):
    """With dither, since digital silence turns all that spafe gives into NaN."""
    return read_speech(voices[0][0]).samples[: 3 * RATE] + np.resize(NOISE, 3 * RATE) / 1000


@pytest.mark.parametrize(("module", "centres"), [(fdlp, fdlp.EDGES[1:-1]), (mhec, mhec.CENTRES)])
@pytest.mark.parametrize("band", [3, 12, 24])
def test_the_band_of_a_modulated_tone_follows_its_power(module, centres, band):
    def amplitude(time):
        return 1 + 0.8 * np.sin(2 * np.pi * 2.3 * time)

    tone = amplitude(TIME) * np.sin(2 * np.pi * centres[band] * TIME)
    powers = module.band_powers(tone)
    assert powers.mean(axis=0).argmax() == band
    assert np.corrcoef(powers[:, band], amplitude(FRAME_CENTRES) ** 2)[0, 1] > 0.98


def test_fdlp_places_a_click_in_time():
    click = 1e-3 * NOISE
    click[round(1.37 * RATE)] = 1
    assert FRAME_CENTRES[fdlp.band_powers(click).argmax(axis=0)[4:]] == pytest.approx(1.37)


def test_levinson_solves_the_normal_equations():
    lags = signal.correlate(*[signal.lfilter([1], [1, -0.9, 0.4], NOISE)] * 2)[len(NOISE) - 1 :][:9]
    predictor, error = fdlp.levinson(lags[None])
    assert predictor[0, 1:] == pytest.approx(-linalg.solve_toeplitz(lags[:-1], lags[1:]))
    assert error[0] == pytest.approx(predictor[0] @ lags)


@pytest.mark.parametrize("band", [2, 15, 28])
def test_mhec_equals_filtering_in_time_with_scipy(speech, band):
    taps, _ = signal.gammatone(mhec.CENTRES[band], "fir", numtaps=1601, fs=RATE)
    gains = np.abs(np.fft.rfft(taps, 2 * len(speech)))
    filtered = np.fft.irfft(np.fft.rfft(emphasised(speech), 2 * len(speech)) * gains)
    pole = np.exp(-2 * np.pi * 20 / RATE)
    envelope = signal.lfilter([1 - pole], [1, -pole], np.abs(signal.hilbert(filtered)) ** 2)
    frames = np.lib.stride_tricks.sliding_window_view(envelope[: len(speech)], 320)[::160]
    expected = np.average(frames, axis=1, weights=np.hamming(320))
    assert np.median(np.abs(np.log(mhec.band_powers(speech)[:, band] / expected))) < 0.05


def test_pncc_follows_spafe_given_the_same_filters(speech):
    window = SlidingWindow(0.02, 0.01, "hamming")
    theirs = spafe_pncc.pncc(speech, nfilts=40, window=window, fbanks=pncc.filter_bank())[:, 1:]
    # spafe starts its running means from other values, so the first second is left out.
    pairs = zip(pncc.pncc(speech)[100:].T, theirs[100:].T, strict=True)
    assert min(np.corrcoef(*pair)[0, 1] for pair in pairs) > 0.9


def test_noise_moves_pncc_less_than_mfcc(speech):
    noisy = speech + np.resize(NOISE, len(speech)) * speech.std() / NOISE.std() / 3

    def movement(feature):
        clean = feature(speech)
        return np.mean((feature(noisy) - clean) ** 2 / clean.var(axis=0))

    assert movement(pncc.pncc) < 0.85 * movement(lambda samples: Mfcc().analyse(samples)[0])


def test_the_level_changes_nothing():
    assert Fused.of(NOISE / 30).cepstra == pytest.approx(Fused.of(NOISE).cepstra, abs=2e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(RATE),
        np.r_[np.zeros(2 * RATE), NOISE],
        np.r_[NOISE, np.zeros(20 * RATE), NOISE],
        np.eye(1, RATE, 700)[0],
        np.ones(RATE),
        np.sign(np.sin(900 * TIME)),
        NOISE[:321],
    ],
    ids=["silence", "leading", "gap", "click", "constant", "square", "one frame"],
)
def test_odd_signals_give_finite_frames(samples):
    for window in (3, 41):
        frames = Fused.of(samples).windowed(window)
        assert frames.shape[1] == 96
        assert len(frames)
        assert np.isfinite(frames).all()


def test_fusion_keeps_each_feature_in_its_columns():
    frames = Fused.of(NOISE).windowed(5)
    alone = (fdlp.fdlp(NOISE), mhec.mhec(NOISE), pncc.pncc(NOISE), Mfcc()(NOISE))
    for name, cepstra in zip(FEATURES, alone, strict=True):
        own = frames[:, columns_of(name)]
        assert own[:, :12] == pytest.approx(cepstra[:198] - cepstra[:198].mean(axis=0), abs=1e-4)
        deviations = cepstra[48:53].std(axis=0)
        assert np.exp(own[50, 12:]) == pytest.approx(deviations, abs=1e-3)


def test_centring_takes_out_a_microphones_colour():
    plain, coloured = Fused.of(NOISE), Fused.of(signal.lfilter([1, 0.7], [1], NOISE))
    moved = [
        np.abs(plain.windowed(5, on) - coloured.windowed(5, on))[:, 0].mean()
        for on in (True, False)
    ]
    assert moved[0] < moved[1] / 10


def test_quiet_frames_are_dropped_but_a_bang_silences_nothing():
    samples = np.r_[NOISE, NOISE / 1000]
    samples[5000] = 300
    assert Fused.of(samples).loud.tolist() == [True] * 200 + [False] * 198
