"""Unprotected scores for many trials at once."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil._util.progress import Progress, no_progress
from voxveil.cards import ModelCard
from voxveil.errors import ModelError
from voxveil.lab.trials import Side
from voxveil.modelfile import ModelFile
from voxveil.models.campplus.backend import backend_for
from voxveil.models.contract import SpeakerModel, backend_of
from voxveil.models.lda import unit

if TYPE_CHECKING:
    from voxveil.audio.speech import Speech

# Few enough rows to stay in the processor's cache between being gathered and multiplied.
_ROWS_AT_ONCE = 256


class Scorer(Protocol):
    """Both methods take positions among the sides that the scorer was made for."""

    def pairs(self, enroll: Integers, test: Integers) -> Floats: ...

    def table(self, enroll: Integers, test: Integers) -> Floats:
        """A row for each enrolment and a column for each test."""


def scorer_for(
    model: SpeakerModel, sides: Sequence[Side], progress: Progress = no_progress
) -> "InnerProducts | ModelScores":
    if model.card.kind == "embedding":
        return InnerProducts(model, sides)
    return ModelScores(model, sides, progress)


class InnerProducts:
    """For embeddings, each as its model's back end makes it on either side of a score."""

    def __init__(self, model: SpeakerModel, sides: Sequence[Side]) -> None:
        self.probes = np.array([side.probes[0] for side in sides], np.float32)
        self.templates = np.empty_like(self.probes)
        for row, side in zip(self.templates, sides, strict=True):
            row[:] = model.template(side.probes)
        self.backend = backend = backend_of(model)
        for start in range(0, len(sides), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            self.templates[part] = backend.templates(self.templates[part])
            self.probes[part] = backend.probes(self.probes[part])

    def pairs(self, enroll: Integers, test: Integers) -> Floats:
        scores = np.empty(len(enroll), np.float32)
        for start in range(0, len(scores), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            templates, probes = (
                self.templates.take(enroll[part], 0),
                self.probes.take(test[part], 0),
            )
            np.vecdot(templates, probes, scores[part])
        return scores

    def table(self, enroll: Integers, test: Integers) -> Floats:
        # Each test's scores lie together in memory, where the best is quickest to find.
        return (self.probes[test] @ self.templates[enroll].T).T


class ModelScores:
    """For models that score frame by frame. Each template is made once and then let go."""

    def __init__(self, model: SpeakerModel, sides: Sequence[Side], progress: Progress) -> None:
        self._model, self._sides, self._progress = model, sides, progress

    def pairs(self, enroll: Integers, test: Integers) -> Floats:
        scores = np.empty(len(enroll))
        order = np.argsort(enroll, kind="stable")
        done = 0
        for run in filter(len, np.split(order, np.flatnonzero(np.diff(enroll[order])) + 1)):
            template = self._model.template(self._sides[enroll[run[0]]].probes)
            scores[run] = [self._model.score(template, self._sides[i].probes[0]) for i in test[run]]
            self._progress("Scoring", done := done + len(run), len(scores))
        return scores

    def table(self, enroll: Integers, test: Integers) -> Floats:
        scores = self.pairs(enroll.repeat(len(test)), np.tile(test, len(enroll)))
        return scores.reshape(len(enroll), len(test))


class ReadyEmbeddings:
    """Stands in for the model that made a file of embeddings."""

    def __init__(self, card: ModelCard) -> None:
        self.card, self.file, self.backend = card, ModelFile(card), backend_for(card.identity)

    def probe(self, speech: "Speech") -> Floats:
        raise ModelError("Audio cannot be mixed with ready embeddings. Give embeddings for both.")

    def template(self, probes: Sequence[Floats]) -> Floats:
        return unit(np.mean(probes, axis=0))

    def score(self, template: Floats, probe: Floats) -> float:
        return float(self.backend.templates(template) @ self.backend.probes(probe))


def unknown_card(dimension: int) -> ModelCard:
    """For embeddings whose model was not named."""
    unknown = {"name": "embeddings", "weights": "unknown", "front_end": "unknown"}
    return ModelCard.model_validate({"kind": "embedding", "dimension": dimension, **unknown})
