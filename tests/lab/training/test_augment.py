import numpy as np
import pytest

from support.signals import DEMO, decoded, tone
from voxveil.lab.training.augment import TRAINING_CODECS, UNSEEN_CODECS, TrainingChannel, at_speed


@pytest.mark.parametrize("speed", [0.88, 1.12])
def test_speed_moves_pitch_and_length(speed):
    played = at_speed(tone(500, 1).astype(np.float32), speed)
    assert len(played) == pytest.approx(16000 / speed, abs=2)
    assert np.abs(np.fft.rfft(played, 16000)).argmax() == pytest.approx(500 * speed, abs=1)


def test_a_channel_adds_noise_at_its_stated_level():
    click, samples = np.ones(1, np.float32), tone(500, 20).astype(np.float32)
    added = TrainingChannel(click, click, 20, None)(samples, np.random.default_rng(0))
    gain = added @ samples / (samples @ samples)
    assert 10 * np.log10(samples.var() / (added / gain - samples).var()) == pytest.approx(20, abs=1)


@pytest.mark.parametrize("codec", [None, UNSEEN_CODECS[0]])
def test_a_channel_keeps_the_level(codec):
    rng, samples = np.random.default_rng(0), decoded(DEMO / "stranger.ogg")
    assert TrainingChannel.random(rng, codec)(samples, rng).std() == pytest.approx(
        samples.std(), rel=1e-3
    )


@pytest.mark.parametrize("codec", TRAINING_CODECS + UNSEEN_CODECS)
def test_a_codec_changes_the_samples_but_keeps_the_speech(codec):
    samples = decoded(DEMO / "stranger.ogg")[:32_000]
    coded = codec(samples)[:32_000]
    loudness = [np.abs(signal).reshape(-1, 800).mean(axis=1) for signal in (samples, coded)]
    assert np.corrcoef(*loudness)[0, 1] > 0.9
    assert np.corrcoef(samples, coded)[0, 1] < 0.9999
