"""The two classifiers of FMPM frames. A server can run them without any audio code."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.errors import ModelError
from voxveil.modelfile import ModelFile
from voxveil.models.gmm import Gmm
from voxveil.models.parameters import check_front_end, gmm_arrays, read_gmm, read_parameters
from voxveil.research.fmpm_caes.dnn import Loss, Network, parameter_count

FRONT_END = "fmpm96-1"
COLUMNS = 96
WINDOWS = range(3, 42, 2)
MAX_LAYERS, MAX_WIDTH = 4, 256
# Half a second. A mean over fewer frames is too noisy to hold against a threshold.
MIN_FRAMES = 50
_MAX_STEPS = 10_000


class Classifier(Protocol):
    @property
    def template_size(self) -> int:
        """How many numbers the template of one speaker has."""

    def enroll(self, speakers: Sequence[Floats]) -> Floats:
        """One template for all these speakers, from each one's frames."""

    def scores(self, template: Floats, probes: Sequence[Floats]) -> Floats:
        """Log odds of a frame: one row a probe, one column an enrolled speaker."""

    def arrays(self) -> dict[str, Floats]:
        """What a model file holds of it."""


@dataclass(frozen=True, eq=False)
class GmmClassifier:
    """A template is each speaker's MAP-adapted means."""

    ubm: Gmm
    relevance: float

    @property
    def template_size(self) -> int:
        return self.ubm.means.size

    def enroll(self, speakers: Sequence[Floats]) -> Floats:
        adapted = [self.ubm.adapted(frames, self.relevance).means for frames in speakers]
        return np.array(adapted, np.float32).ravel()

    def scores(self, template: Floats, probes: Sequence[Floats]) -> Floats:
        # Mixtures read frames by column.
        frames = np.asfortranarray(np.concatenate(probes))
        likelihoods = [
            Gmm(self.ubm.weights, means, self.ubm.covariances).log_likelihoods(frames)
            for means in template.reshape(-1, *self.ubm.means.shape)
        ]
        return _probe_means((likelihoods - self.ubm.log_likelihoods(frames)).T, probes)

    def arrays(self) -> dict[str, Floats]:
        return gmm_arrays(self.ubm) | {"relevance": np.array(self.relevance, float)}


@dataclass(frozen=True, eq=False)
class DnnClassifier:
    """A template is a whole network: an output for each speaker, and a last one for strangers.

    Each enrolment trains one from the hidden layers of `start`. The `background` frames, which
    are other people's, stand for the strangers.
    """

    start: Network
    background: Floats
    learning_rate: float
    loss: Loss
    steps: int

    @property
    def template_size(self) -> int:
        return parameter_count((*self.start.sizes[:-1], 2))

    def enroll(self, speakers: Sequence[Floats]) -> Floats:
        network = self.start.with_outputs(len(speakers) + 1).trained(
            [*speakers, self.background],
            steps=self.steps,
            learning_rate=self.learning_rate,
            loss=self.loss,
            seed=0,
        )
        return network.parameters

    def scores(self, template: Floats, probes: Sequence[Floats]) -> Floats:
        hidden = self.start.sizes[:-1]
        classes = (len(template) - parameter_count(hidden)) // (hidden[-1] + 1)
        outputs = Network((*hidden, classes), template).outputs(np.concatenate(probes))
        # A mean log posterior is the mean output less a term that all classes share.
        means = _probe_means(outputs, probes)
        rivals = np.where(np.eye(classes, dtype=bool)[:-1], -np.inf, means[:, None, :])
        peaks = rivals.max(axis=2)
        return np.asarray(
            means[:, :-1] - peaks - np.log(np.exp(rivals - peaks[..., None]).sum(axis=2))
        )

    def arrays(self) -> dict[str, Floats]:
        hidden = self.start.sizes[:-1]
        return {
            "widths": np.array(hidden[1:], float),
            "hidden": self.start.parameters[: parameter_count(hidden)],
            "background": self.background.astype(np.float16),
            "learning_rate": np.array(self.learning_rate, float),
            "squared_loss": np.array(float(self.loss == "squared")),
            "steps": np.array(float(self.steps)),
        }


def read_classifier(file: ModelFile) -> Classifier:
    check_front_end(file.card, FRONT_END)
    if file.card.dimension > COLUMNS:
        raise ModelError(f"The model is damaged: it has more than {COLUMNS} columns.")
    return _read_dnn(file) if "hidden" in file.arrays else _read_gmm(file)


def _read_gmm(file: ModelFile) -> GmmClassifier:
    (relevance,) = read_parameters(file.arrays, {"relevance": ""})
    if relevance <= 0:
        raise ModelError("The model is damaged: its relevance is not positive.")
    return GmmClassifier(read_gmm(file.arrays, file.card.dimension), float(relevance))


def _read_dnn(file: ModelFile) -> DnnClassifier:
    shapes = {"widths": "L", "hidden": "P", "background": "TD"}
    shapes |= {"learning_rate": "", "squared_loss": "", "steps": ""}
    widths, hidden, background, rate, squared, steps = read_parameters(
        file.arrays, shapes, D=file.card.dimension
    )
    sizes = (file.card.dimension, *map(int, widths))
    if not (
        len(widths) <= MAX_LAYERS
        and 1 <= widths.min() <= widths.max() <= MAX_WIDTH
        and len(hidden) == parameter_count(sizes)
        and 0 < rate <= 1 <= steps <= _MAX_STEPS
    ):
        raise ModelError("The model is damaged: its network's sizes or settings are out of range.")
    start = Network((*sizes, 0), hidden.astype(np.float32))
    loss: Loss = "squared" if squared else "cross-entropy"
    return DnnClassifier(start, background.astype(np.float32), float(rate), loss, int(steps))


def _probe_means(rows: Floats, probes: Sequence[Floats]) -> Floats:
    lengths = np.array([len(probe) for probe in probes])
    return np.asarray(
        np.add.reduceat(rows, lengths.cumsum() - lengths, dtype=float) / lengths[:, None]
    )
