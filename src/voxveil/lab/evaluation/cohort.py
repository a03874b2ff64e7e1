"""Scores normalised against a cohort of other speakers."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil.errors import InvalidInputError
from voxveil.lab.acquisition import Acquirer, Failure
from voxveil.lab.acquisition.speakers import too_little
from voxveil.lab.inputs.catalogue import Catalogue
from voxveil.lab.scoring import InnerProducts
from voxveil.lab.trials import Trials
from voxveil.models.contract import backend_of
from voxveil.models.lda import unit

_ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Cohort:
    """A row a speaker: `templates` meet the tests, and `probes` the enrolments."""

    templates: Floats
    probes: Floats
    speakers: set[str]
    failures: list[Failure]

    def cautions(self, trials: Trials) -> list[str]:
        said = [f"Left out of the cohort: {f.name}: {f.message}" for f in self.failures]
        if shared := self.speakers.intersection(trials.speaker_names or []):
            said.append(f"{len(shared):,} speakers are in both the cohort and the trials.")
        return said


def acquire_cohort(path: Path, acquire: Acquirer) -> Cohort:
    """A recording without a speaker stands for one."""
    if acquire.model.card.kind != "embedding":
        raise InvalidInputError(f"AS-norm needs embeddings, which {acquire.model.card.name} lacks.")
    recordings = Catalogue(path).recordings
    acquired, speakers = acquire(recordings), defaultdict(list)
    for recording in recordings:
        if recording.name in acquired.probes:
            speakers[recording.speaker or recording.name].append(acquired.probes[recording.name])
    if len(speakers) < 2:
        raise too_little("AS-norm needs a cohort of at least two speakers.", acquired.failures)
    templates = np.array([acquire.model.template(own) for own in speakers.values()], np.float32)
    probes = unit(np.array([np.mean(own, axis=0) for own in speakers.values()], np.float32))
    backend = backend_of(acquire.model)
    templates, probes = backend.templates(templates), backend.probes(probes)
    return Cohort(templates, probes, set(speakers), acquired.failures)


class AsNorm:
    """Adaptive symmetric normalisation.

    A score is standardised against each side's `top` highest scores with a cohort of other
    speakers, and the two results are averaged.
    """

    def __init__(self, plain: InnerProducts, cohort: Cohort, top: int) -> None:
        self._plain = plain
        self._of_templates = _moments(plain.templates, cohort.probes, top)
        self._of_probes = _moments(plain.probes, cohort.templates, top)

    def pairs(self, enroll: Integers, test: Integers) -> Floats:
        return self._normalised(self._plain.pairs(enroll, test), enroll, test)

    def table(self, enroll: Integers, test: Integers) -> Floats:
        return self._normalised(self._plain.table(enroll, test), enroll[:, None], test)

    def _normalised(self, scores: Floats, enroll: Integers, test: Integers) -> Floats:
        sides = (self._of_templates, enroll), (self._of_probes, test)
        one, other = ((scores - mean[i]) / deviation[i] for (mean, deviation), i in sides)
        average: Floats = (one + other) / 2
        return average


def _moments(rows: Floats, cohort: Floats, top: int) -> tuple[Floats, Floats]:
    """The mean and deviation of each row's `top` highest scores."""
    means, deviations = [], []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        highest = np.sort(rows[start : start + _ROWS_AT_ONCE] @ cohort.T)[:, -top:]
        means.append(highest.mean(axis=1))
        deviations.append(highest.std(axis=1))
    return np.concatenate(means), np.concatenate(deviations).clip(1e-6)
