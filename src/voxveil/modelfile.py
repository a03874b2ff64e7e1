"""The file of a trained model: an `.npz` with a format version, a card and named arrays.

The server reads these files too, so nothing here knows what the arrays mean.
"""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxveil._util.npz import read_npz
from voxveil.cards import CAMPPLUS_PLAIN, ModelCard
from voxveil.errors import InvalidInputError, ModelError, TooLargeError

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 256 << 20
BUILT_IN_FOLDER = Path(__file__).parent / "data"

_MAX_CARD_BYTES = 64 << 10
_REMEDY = "Restore it from a copy or, if a server offers it, name the model with --model."

Arrays = Mapping[str, NDArray[Any]]


def weights_label(arrays: Arrays) -> str:
    """The `weights` of the card that goes with these arrays."""
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}:{array.dtype.str}:{array.shape}".encode())
        digest.update(array.tobytes())
    return f"sha256:{digest.hexdigest()[:32]}"


@dataclass(frozen=True, eq=False)
class ModelFile:
    """A model's card and its public parameters. A model from the hub has the card alone."""

    card: ModelCard
    arrays: Arrays = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        card = np.frombuffer(self.card.model_dump_json().encode(), np.uint8)
        members: dict[str, Any] = {"format": FORMAT_VERSION, "card": card, **self.arrays}
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **members)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, source: str = "The model") -> "ModelFile":
        """Parse a model, and check its arrays against the hash on its card."""
        try:
            arrays = read_npz(io.BytesIO(data), MAX_MODEL_BYTES, source)
            version = arrays.pop("format").item()
            if version != FORMAT_VERSION:
                raise ModelError(f"{source} has format version {version}. Upgrade Voxveil.")
            card = ModelCard.model_validate_json(arrays.pop("card").tobytes()[:_MAX_CARD_BYTES])
        except TooLargeError as error:
            raise ModelError(str(error)) from None
        except (InvalidInputError, KeyError, ValueError) as error:
            raise ModelError(
                f"{source} is damaged, or is not a Voxveil model. {_REMEDY}"
            ) from error
        if card.weights != weights_label(arrays):
            raise ModelError(f"{source} is damaged: its weights do not match its card. {_REMEDY}")
        return cls(card, arrays)

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        try:
            with path.open("rb") as file:
                data = file.read(min(path.stat().st_size, MAX_MODEL_BYTES) + 1)
        except OSError as error:
            raise ModelError(f"Cannot read the model {path}: {error.strerror}.") from error
        if len(data) > MAX_MODEL_BYTES:
            raise ModelError(f"{path} is over the limit of {MAX_MODEL_BYTES >> 20} MiB.")
        return cls.from_bytes(data, str(path))


@cache
def earlier_models() -> Mapping[str, ModelFile]:
    """By identity, the models that others of the same name have replaced. Enrolments need them."""
    trained = map(ModelFile.read, sorted(BUILT_IN_FOLDER.glob("earlier/*/*.npz")))
    return {model.card.identity: model for model in (ModelFile(CAMPPLUS_PLAIN), *trained)}


def built_in_models() -> dict[str, Path]:
    """The trained models that come with the package, by name."""
    return {path.stem: path for path in sorted(BUILT_IN_FOLDER.glob("*.npz"))}
