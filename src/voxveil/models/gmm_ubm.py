"""Speaker verification by the likelihood ratio of a speaker's mixture to a background one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from voxveil.errors import ModelError
from voxveil.features.mfcc import Mfcc
from voxveil.modelfile import ModelFile
from voxveil.models.channel_penalty import ChannelPenalty
from voxveil.models.gmm import Gmm, fit_gmm
from voxveil.models.gmm_cohort import Cohort
from voxveil.models.parameters import check_front_end, gmm_arrays, read_gmm, read_parameters

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil.audio.speech import Speech

FRONT_END = "mfcc12-centred-1"
WIDTH = 12
_MFCC = Mfcc(WIDTH)
Enrollment = Literal["map", "em"]
# One speaker gives few frames a component, so EM needs a high floor under its variances.
_EM_FLOOR = 0.05


def centred_cepstra(speech: Speech) -> Floats:
    """The loud frames' cepstra less their mean, which mostly describes the microphone."""
    cepstra = _MFCC(speech.samples)
    centred: Floats = cepstra - cepstra.mean(axis=0)
    return centred


class GmmUbm:
    """A probe is T×12 standardised cepstra. A template is a mixture, one row a component.

    Speakers enrol by MAP adaptation of the means, or by EM if the model was trained for that.
    The card's threshold holds for the model's own way, which `enrollment` names.
    What a cohort or a channel penalty deducts goes into a template's weights, and so into its
    scores under every scheme.
    """

    def __init__(self, file: ModelFile) -> None:
        check_front_end(file.card, FRONT_END)
        self.file = file
        self.card = file.card
        self.ubm = read_gmm(file.arrays, WIDTH)
        self._scale, by_em = read_parameters(
            file.arrays, {"scale": "D", "enrol_by_em": ""}, D=WIDTH
        )
        if self._scale.min() <= 0:
            raise ModelError("The model is damaged: a scale is not positive.")
        self.enrollment: Enrollment = "em" if by_em else "map"
        self._penalty = ChannelPenalty.read(file.arrays, WIDTH)
        self._cohort = Cohort.read(file.arrays, self.ubm)

    def with_ubm(self, ubm: Gmm) -> GmmUbm:
        """This front end before another UBM, with plain likelihood ratios for scores."""
        kept = {name: self.file.arrays[name] for name in ("scale", "enrol_by_em")}
        return GmmUbm(ModelFile(self.card, kept | gmm_arrays(ubm)))

    def probe(self, speech: Speech) -> Floats:
        return centred_cepstra(speech) / self._scale

    def template(self, probes: Sequence[Floats], enrollment: Enrollment | None = None) -> Floats:
        frames, components = np.concatenate(probes), len(self.ubm.weights)
        deduction = 0.0
        if (enrollment or self.enrollment) == "em":
            gmm = fit_gmm(frames, components, start=self.ubm, tolerance=0.01, floor=_EM_FLOOR)
        elif self._cohort:
            gmm, deduction = self._cohort.enroll(frames)
        else:
            gmm = self.ubm.adapted(frames)
        if self._penalty:
            deduction += self._penalty.of(frames)
        weights = gmm.weights * np.exp(-deduction)
        return np.column_stack([weights, gmm.means, gmm.covariances.reshape(components, -1)])

    def speaker_gmm(self, template: Floats) -> Gmm:
        """The mixture that a template holds."""
        weights, means, covariances = np.split(template, [1, 1 + WIDTH], axis=1)
        return Gmm(weights[:, 0], means, covariances.reshape(self.ubm.covariances.shape))

    def score(self, template: Floats, probe: Floats) -> float:
        """The mean log likelihood ratio of a frame."""
        own = self.speaker_gmm(template).log_likelihoods(probe)
        return float(np.mean(own - self.ubm.log_likelihoods(probe)))
