"""What every speaker model provides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil.audio.speech import Speech
    from voxveil.cards import ModelCard
    from voxveil.modelfile import ModelFile


class SpeakerModel(Protocol):
    """Turns speech into arrays that can be compared. Threads may share one.

    For the kind `embedding`, probes and templates are unit vectors. The score is their cosine,
    unless the model has a `backend`. For the other kinds a probe is a matrix with one row a frame.
    """

    @property
    def card(self) -> ModelCard: ...

    @property
    def file(self) -> ModelFile:
        """What a server needs to know of the model."""

    def probe(self, speech: Speech) -> Floats:
        """What one recording says about its speaker."""

    def template(self, probes: Sequence[Floats]) -> Floats:
        """One speaker's enrolment, from one or more recordings."""

    def score(self, template: Floats, probe: Floats) -> float:
        """The unprotected score, on the scale of the card's threshold."""


class Backend:
    """Turns unit embeddings, one or one a row, into the two sides of a score's inner product.

    Neither side is longer than 1. This one leaves them as they are, so the score is the cosine.
    """

    def templates(self, embeddings: Floats) -> Floats:
        return embeddings

    def resized(self, directions: Floats) -> Floats:
        """The template that points along each unit vector."""
        return directions

    def probes(self, embeddings: Floats) -> Floats:
        return embeddings


def backend_of(model: SpeakerModel) -> Backend:
    return getattr(model, "backend", None) or Backend()
