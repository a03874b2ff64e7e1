"""Model cards: the plain facts about a speaker model that both device and server read."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

Label = Annotated[str, Field(min_length=1, max_length=128, pattern=r"^[^\x00-\x1f\x7f]+$")]
ModelKind = Literal["embedding", "gmm", "fmpm"]


class ModelCard(BaseModel):
    """What a model is, and the score at which it accepts."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Label
    kind: ModelKind
    weights: Label = Field(description="Names the weights and, after a +, any back end.")
    front_end: Label = Field(description="Names the features that the weights are fed.")
    dimension: int = Field(ge=1, le=32768)
    threshold: FiniteFloat | None = Field(default=None, description="Unset until it is measured.")
    measures: dict[Label, FiniteFloat] = Field(default={}, max_length=64)
    notes: str = Field(default="", max_length=4000, description="Its source, and what it suits.")

    @property
    def identity(self) -> str:
        """Equal for two cards exactly when one's templates can be scored by the other."""
        return f"{self.weights}/{self.front_end}"

    @property
    def embedding_identity(self) -> str:
        """Equal for two cards that make the same embeddings, whatever their back ends."""
        return f"{self.weights.partition('+')[0]}/{self.front_end}"


DEFAULT_MODEL = "campplus"

CAMPPLUS_THRESHOLD = 0.35
CAMPPLUS = ModelCard(
    name="campplus",
    kind="embedding",
    weights="campplus-zh-en-common-advanced+cohort-1",
    front_end="fbank80-povey-1",
    dimension=192,
    threshold=CAMPPLUS_THRESHOLD,
    # What an enrolment asks of one person's speech: see models/speaker_count.py.
    measures={
        "likeness_in_a_sitting": 0.5,
        "likeness_across_sittings": 0.3,
        "stranger_share": 0.65,
    },
    notes="CAM++ from 3D-Speaker, Apache-2.0, with channel compensation and a cohort.",
)
CAMPPLUS_PLAIN = CAMPPLUS.model_copy(
    update={
        "weights": "campplus-zh-en-common-advanced",
        "threshold": 0.5,
        "notes": "CAM++ for templates that were stored without a cohort.",
    }
)
RESNET34 = ModelCard(
    name="resnet34",
    kind="embedding",
    weights="wespeaker-voxceleb-resnet34-lm",
    front_end="fbank80-hamming-1",
    dimension=256,
    notes="ResNet34 from WeSpeaker, CC BY 4.0. Calibrate it before use.",
)
HUB_CARDS = {card.name: card for card in (CAMPPLUS, RESNET34)}
