"""Gaussian PLDA for any model's embeddings, in the form that private search needs.

An enrolment e and a query a, each projected to η, score

    V = η_eᵀQη_e + η_aᵀQη_a + 2η_aᵀΛη_e,

which is twice the log likelihood ratio, less a constant. Only the last term needs both sides.
The axes diagonalise both of PLDA's covariances, so Q is diagonal like Λ.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np

from voxveil.cards import ModelCard
from voxveil.errors import InvalidInputError, ModelError
from voxveil.modelfile import BUILT_IN_FOLDER, Arrays, ModelFile, weights_label
from voxveil.models.lda import Discriminants, unit
from voxveil.models.parameters import read_parameters

if TYPE_CHECKING:
    from pathlib import Path

    from numpy.typing import ArrayLike

    from voxveil._util.arrays import Floats
    from voxveil.models.contract import SpeakerModel

SHRINKAGE = 0.7
FRONT_END_PREFIX = "plda-of:"
_SHAPES = {"centre": "D", "axes": "DN", "quadratic": "N", "cross": "N", "threshold": ""}


@dataclass(frozen=True, eq=False, repr=False)
class Plda:
    centre: Floats
    axes: Floats
    quadratic: Floats
    """The diagonal of Q."""
    cross: Floats
    """The diagonal of Λ."""
    threshold: float = 0.0
    """The V at which a pair is accepted. `fit` leaves it at even odds; training measures it."""

    @classmethod
    def fit(
        cls,
        embeddings: Floats,
        speakers: ArrayLike,
        dimensions: int | None = None,
        shrinkage: float = SHRINKAGE,
    ) -> Plda:
        """Fit to one embedding a row, keeping the `dimensions` that best tell speakers apart."""
        found = Discriminants.fit(unit(embeddings.astype(float)), speakers, shrinkage)
        # On whitened axes, this is the correlation of two vectors of one speaker.
        shared = (found.between / (1 + found.between))[:dimensions]
        cross = shared / (1 - shared**2)
        even_odds = float(np.log1p(-(shared**2)).sum())
        return cls(found.centre, found.whitening(dimensions), -shared * cross, cross, even_odds)

    @property
    def dimension(self) -> int:
        """The length of η."""
        return len(self.cross)

    @property
    def identity(self) -> str:
        """Equal for two models exactly when they are the same."""
        return weights_label(self.arrays())

    def project(self, embeddings: Floats) -> Floats:
        """η of a probe or a template, or of each row."""
        if embeddings.shape[-1] != len(self.centre):
            raise InvalidInputError(
                f"This PLDA takes {len(self.centre)} dimensions, not {embeddings.shape[-1]}."
            )
        return (unit(embeddings.astype(float)) - self.centre) @ self.axes

    def own_terms(self, etas: Floats) -> Floats:
        """ηᵀQη of a vector, or of each row."""
        return np.square(etas) @ self.quadratic

    def scores(self, enrolled: Floats, queries: Floats) -> Floats:
        """V for each pair of projected vectors: one row an enrolment, one column a query."""
        own: Floats = np.add.outer(self.own_terms(enrolled), self.own_terms(queries))
        return own + 2 * enrolled @ (queries * self.cross).T

    def arrays(self) -> dict[str, Floats]:
        """What a model file holds."""
        return {
            f"plda_{f.name}": np.asarray(getattr(self, f.name), np.float32) for f in fields(self)
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Plda:
        shapes = {f"plda_{name}": shape for name, shape in _SHAPES.items()}
        centre, axes, quadratic, cross, threshold = read_parameters(arrays, shapes)
        return cls(centre, axes, quadratic, cross, float(threshold))


def plda_front_end(card: ModelCard) -> str:
    """What the card of a PLDA file names as its input: the embeddings of this model."""
    return FRONT_END_PREFIX + card.embedding_identity


def load_plda(model: SpeakerModel | ModelCard, path: Path | None = None) -> Plda:
    """The PLDA in the file at `path`, or else the model's own, or else a built-in one for it."""
    card = model if isinstance(model, ModelCard) else model.card
    own = getattr(model, "plda", None)
    if path is None and isinstance(own, Plda):
        return own
    for candidate in [path] if path else sorted((BUILT_IN_FOLDER / "plda").glob("*.npz")):
        file = ModelFile.read(candidate)
        if file.card.front_end == plda_front_end(card):
            return Plda.from_arrays(file.arrays)
    problem = f"{path} is not a PLDA" if path else "There is no PLDA"
    raise ModelError(
        f"{problem} for the model {card.name}. "
        f"Make one with: voxveil train plda FOLDER --model {card.name} --out FILE"
    )
