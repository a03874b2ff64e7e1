"""Training a design: briefly, to judge a candidate, or in full, for the winner."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.lab.metrics import eer
from voxveil.models.gmm import fit_gmm
from voxveil.research.fmpm_caes.classifiers import Classifier, DnnClassifier, GmmClassifier
from voxveil.research.fmpm_caes.dnn import Network, parameter_count
from voxveil.research.fmpm_caes.features.fused import Fused
from voxveil.research.fmpm_caes.model import Selection
from voxveil.research.fmpm_caes.training.design import Design, DnnSettings, GmmSettings
from voxveil.research.fmpm_caes.training.split import SpeakerSplit

_TRIAL_BACKGROUND_FRAMES, _TRIAL_ENROLLMENT_FRAMES, _TRIAL_TEST_FRAMES = 4096, 640, 40
_TRIAL_EM_STEPS, _TRIAL_NETWORK_STEPS = 2, 150
_EM_FRAMES, _EM_STEPS, _STORED_FRAMES = 60_000, 15, 16_384
_ENROLLMENT_STEPS = 1000


@dataclass(frozen=True, eq=False)
class Sample:
    """The frames on which candidates are judged, with all 96 columns at one window."""

    background: Floats
    enrollments: list[Floats]
    tests: list[Floats]


class Fitter:
    def __init__(self, split: SpeakerSplit) -> None:
        self.split = split
        self._samples: dict[tuple[int, bool], Sample] = {}

    def train(
        self, design: Design, seed: int, weights: Floats | None = None
    ) -> tuple[Selection, Classifier]:
        """The design, ready to enrol speakers. Without `weights`, a network starts at random."""
        recordings = list(chain(*self.split.background))
        frames = _joined(recordings, design).take(design.columns, axis=1)
        centre, scale = _centre_and_scale(frames)
        selection = Selection(design.window, design.columns, centre, scale, design.centred)
        frames = (frames - centre) / scale
        settings = design.settings
        if isinstance(settings, GmmSettings):
            return selection, _mixture(_spaced(frames, _EM_FRAMES), settings, _EM_STEPS, seed)
        start = self._starting_network(design, settings, seed, weights)
        # Scattered and shuffled, the frames that the model file keeps make up no utterance.
        stored = np.random.default_rng(seed).permutation(_spaced(frames, _STORED_FRAMES))
        stored = stored.astype(np.float16).astype(np.float32)
        return selection, DnnClassifier(
            start, stored, settings.learning_rate, settings.loss, _ENROLLMENT_STEPS
        )

    def validation_eer(self, design: Design, seed: int) -> float:
        """After a short training on a sample of frames."""
        sample, columns, settings = self.sample(design), np.array(design.columns), design.settings
        background = sample.background.take(columns, axis=1)
        classifier: Classifier
        if isinstance(settings, GmmSettings):
            classifier = _mixture(background, settings, _TRIAL_EM_STEPS, seed)
        else:
            start = self._starting_network(design, settings, seed, None)
            classifier = DnnClassifier(
                start, background, settings.learning_rate, settings.loss, _TRIAL_NETWORK_STEPS
            )
        template = classifier.enroll(
            [frames.take(columns, axis=1) for frames in sample.enrollments]
        )
        scores = classifier.scores(template, [test.take(columns, axis=1) for test in sample.tests])
        return eer(*self.split.validation.targets_and_impostors(scores))

    def sample(self, design: Design) -> Sample:
        key = design.window, design.centred
        if key not in self._samples:
            speakers, validation = self.split.background, self.split.validation
            share = -(-_TRIAL_BACKGROUND_FRAMES // len(speakers))
            background = np.concatenate([_spaced(_joined(own, design), share) for own in speakers])
            centre, scale = _centre_and_scale(background)

            def standard(recordings: Sequence[Fused], count: int) -> Floats:
                return (_spaced(_joined(recordings, design), count) - centre) / scale

            self._samples[key] = Sample(
                (background - centre) / scale,
                [standard(each, _TRIAL_ENROLLMENT_FRAMES) for each in validation.enrollments],
                [standard([test], _TRIAL_TEST_FRAMES) for test in validation.tests],
            )
        return self._samples[key]

    def network_sizes(self, design: Design, settings: DnnSettings) -> tuple[int, ...]:
        return settings.sizes(len(design.columns), len(self.split.validation.enrollments))

    def _starting_network(
        self, design: Design, settings: DnnSettings, seed: int, weights: Floats | None
    ) -> Network:
        sizes = self.network_sizes(design, settings)
        if weights is None:
            weights = np.random.default_rng(seed).random(parameter_count(sizes), np.float32)
        return Network.from_position(sizes, weights)


def _mixture(frames: Floats, settings: GmmSettings, steps: int, seed: int) -> GmmClassifier:
    ubm = fit_gmm(
        frames, min(settings.components, len(frames)), iterations=steps, floor=0.01, seed=seed
    )
    return GmmClassifier(ubm, settings.relevance)


def _joined(recordings: Sequence[Fused], design: Design) -> Floats:
    return np.concatenate([each.windowed(design.window, design.centred) for each in recordings])


def _spaced(frames: Floats, count: int) -> Floats:
    """At most `count` frames, evenly spaced."""
    count = min(count, len(frames))
    return frames[(2 * np.arange(count) + 1) * len(frames) // (2 * count)]


def _centre_and_scale(frames: Floats) -> tuple[Floats, Floats]:
    centre, scale = frames.mean(axis=0, dtype=float), frames.std(axis=0, dtype=float)
    return centre.astype(np.float32), np.maximum(scale, 1e-4).astype(np.float32)
