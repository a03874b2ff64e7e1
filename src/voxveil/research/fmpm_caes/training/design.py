"""What a point of the unit cube stands for."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.research.fmpm_caes.classifiers import COLUMNS, MAX_LAYERS, MAX_WIDTH, WINDOWS
from voxveil.research.fmpm_caes.dnn import Loss

ClassifierKind = Literal["gmm", "dnn"]
# The window, a flag for each column, and three settings, of which a mixture uses two.
DIMENSION = 1 + COLUMNS + 3


@dataclass(frozen=True)
class GmmSettings:
    components: int
    relevance: float

    def __str__(self) -> str:
        return f"{self.components} components, relevance {self.relevance:.1f}"


@dataclass(frozen=True)
class DnnSettings:
    layers: int
    width: int
    learning_rate: float
    loss: Loss

    def __str__(self) -> str:
        return f"{self.layers}×{self.width} units, learning rate {self.learning_rate:.2g}"

    def sizes(self, inputs: int, outputs: int) -> tuple[int, ...]:
        return (inputs, *[self.width] * self.layers, outputs)


@dataclass(frozen=True)
class Design:
    window: int
    columns: tuple[int, ...]
    settings: GmmSettings | DnnSettings
    centred: bool = True

    def __str__(self) -> str:
        features = f"window {self.window}, {len(self.columns)} of {COLUMNS} columns"
        return f"{features}{'' if self.centred else ', means kept'}, {self.settings}"

    @classmethod
    def at(cls, position: Floats, kind: ClassifierKind, loss: Loss) -> "Design":
        """A position with one coordinate more than DIMENSION also decides on centring."""
        flags = position[1 : 1 + COLUMNS]
        columns = np.flatnonzero(flags > 0.5).tolist() or [int(flags.argmax())]
        first, second, third = position[DIMENSION - 3 : DIMENSION].tolist()
        settings: GmmSettings | DnnSettings
        if kind == "gmm":
            settings = GmmSettings(round(_between(16, 128, first)), _between(4, 32, second))
        else:
            layers = _pick(range(1, MAX_LAYERS + 1), first)
            width = round(_between(32, MAX_WIDTH, second))
            settings = DnnSettings(layers, width, _between(1e-4, 1e-2, third), loss)
        centred = bool(np.all(position[DIMENSION:] > 0.5))
        return cls(_pick(WINDOWS, float(position[0])), tuple(columns), settings, centred)


def _pick(choices: range, share: float) -> int:
    return choices[min(int(share * len(choices)), len(choices) - 1)]


def _between(low: float, high: float, share: float) -> float:
    """On a log scale, to three digits, so that every platform names the same design."""
    return float(f"{low * (high / low) ** share:.3g}")
