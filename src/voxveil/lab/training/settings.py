"""What every kind of training is told, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from voxveil._util.names import clean_name
from voxveil.cards import ModelCard, ModelKind
from voxveil.errors import InvalidInputError
from voxveil.lab.metrics import check_rate
from voxveil.modelfile import Arrays, ModelFile, weights_label

ENOUGH_SPEAKERS = "At the default --far, expect to need 30 speakers or more."
_MAX_NAME, _MAX_NOTES = 128, 4000
_MOST_FALSE_REJECTS = 0.9


@dataclass(frozen=True)
class Settings:
    name: str = "trained"
    notes: str = ""
    """For the card: where the speech came from, and what the model is fit for."""
    far: float = 0.01
    seed: int = 0

    def __post_init__(self) -> None:
        clean_name(self.name)
        check_rate(self.far, "A false-accept rate")
        if len(self.notes) > _MAX_NOTES:
            raise InvalidInputError(f"The notes are over {_MAX_NOTES} characters long.")

    def model_file(
        self,
        kind: ModelKind,
        front_end: str,
        dimension: int,
        arrays: Arrays,
        threshold: float | None = None,
        measures: Mapping[str, float] | None = None,
    ) -> ModelFile:
        card = ModelCard(
            name=clean_name(self.name)[:_MAX_NAME],
            kind=kind,
            weights=weights_label(arrays),
            front_end=front_end,
            dimension=dimension,
            threshold=threshold,
            measures=dict(measures or {}),
            notes=self.notes,
        )
        return ModelFile(card, arrays)


@dataclass(frozen=True)
class Trained:
    file: ModelFile
    unusable: Mapping[Path, str]
    """The recordings that were left out, in whole or in part, with the reason."""

    def __post_init__(self) -> None:
        measures = self.file.card.measures
        if measures.get("frr", 0) >= _MOST_FALSE_REJECTS:
            raise InvalidInputError(
                "The model would turn its owners away, so it was not kept: it rejected "
                f"{measures['frr']:.0%} of the owners' attempts among the "
                f"{measures['held_out_speakers']:.0f} speakers left out of training. "
                "Train on more speakers, with one person in each subfolder, "
                "or allow more false accepts than "
                f"--far {measures['target_far']:g}. {ENOUGH_SPEAKERS}"
            )


def check_size(value: int, what: str, most: int) -> None:
    if not 1 <= value <= most:
        raise InvalidInputError(f"{what} must be from 1 to {most}, not {value}.")
