"""A trained FMPM model: the chosen window and columns, and a classifier of their frames."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from voxveil.errors import ModelError, UnusableAudioError
from voxveil.models.channel_penalty import ChannelPenalty
from voxveil.models.parameters import read_parameters
from voxveil.research.fmpm_caes.classifiers import COLUMNS, MIN_FRAMES, WINDOWS, read_classifier
from voxveil.research.fmpm_caes.cohort import NetworkCohort
from voxveil.research.fmpm_caes.features.fused import Fused

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil.audio.speech import Speech
    from voxveil.modelfile import ModelFile


@dataclass(frozen=True, eq=False)
class Selection:
    """The sender's settings: a window, the columns to keep, and their centre and scale."""

    window: int
    columns: tuple[int, ...]
    centre: Floats
    scale: Floats
    centred: bool = True
    """Only the reproduction may keep each recording's mean. A model file cannot."""

    def frames(self, fused: Fused) -> Floats:
        kept = fused.windowed(self.window, self.centred).take(self.columns, axis=1)
        return (kept - self.centre) / self.scale

    def arrays(self) -> dict[str, Floats]:
        return {
            "window": np.array(float(self.window)),
            "columns": np.array(self.columns, float),
            "centre": self.centre,
            "scale": self.scale,
        }

    @classmethod
    def read(cls, file: ModelFile) -> Selection:
        shapes = {"window": "", "columns": "D", "centre": "D", "scale": "D"}
        window, columns, centre, scale = read_parameters(file.arrays, shapes, D=file.card.dimension)
        if window not in WINDOWS or not set(columns) <= set(range(COLUMNS)) or scale.min() < 1e-6:
            raise ModelError("The model is damaged: its window, columns or scale are out of range.")
        return cls(
            int(window),
            tuple(map(int, columns)),
            centre.astype(np.float32),
            scale.astype(np.float32),
        )


class FmpmModel:
    """A probe is standardised frames of the chosen columns.

    A template is a trained classifier, and then what is deducted from its scores.
    """

    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self.card = file.card
        self.classifier = read_classifier(file)
        self.selection = Selection.read(file)
        self._penalty = ChannelPenalty.read(file.arrays, file.card.dimension)
        self._cohort = NetworkCohort.read(file.arrays, file.card.dimension)

    def probe(self, speech: Speech) -> Floats:
        frames = self.selection.frames(Fused.of(speech.samples))
        if len(frames) < MIN_FRAMES:
            raise UnusableAudioError("too_short", "Less than half a second is loud enough to use.")
        return frames

    def template(self, probes: Sequence[Floats]) -> Floats:
        frames = np.concatenate(probes, dtype=np.float32)
        deduction = self._penalty.of(frames) if self._penalty else 0
        template = self.classifier.enroll([frames])
        if self._cohort:
            deduction += self._cohort.deduction(self.classifier, template)
        return np.append(template, np.float32(deduction))

    def score(self, template: Floats, probe: Floats) -> float:
        return float(self.classifier.scores(template[:-1], [probe]).item() - template[-1].item())
