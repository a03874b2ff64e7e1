"""CAM++'s back end, which keeps out strangers who share the owner's line, room or age.

Whatever two recordings share adds to their cosine. So the channel is taken out of every
embedding, and a template is made to score low against a cohort of other voices. That is done at
enrollment, so an altered device cannot skip it at a login. `scripts/fit_backend.py` fits it all.

The browser runs a trace of these functions, so they keep to what `models/tracing.py` knows.
"""

from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np

from voxveil._util.arrays import Floats
from voxveil._util.npz import read_npz
from voxveil.cards import CAMPPLUS, CAMPPLUS_PLAIN, CAMPPLUS_THRESHOLD
from voxveil.models.contract import Backend

PARAMETERS = Path(__file__).with_name("backend.npz")

_GROUP_SHARPNESS, _NEIGHBOUR_SHARPNESS = 40, 20
_LEAN = 0.45
_WHITENING = 58
_SPREADS = 4.05
"""How many standard deviations the threshold lies above the mean score of any group."""
_TELEPHONE_SHARE = 0.8
"""About this much of an embedding's length is left once a telephone line is projected out."""
_LEAST_SHARE = 0.68
"""With less than this left, more of what remains is the channel's than the cohort knows."""
_ECHOING_CHILD_LOSS = 0.25
"""Children who share a room sound more alike than their group knows, so their probes lose this."""
_PLAIN_CHANNEL_SHARE, _PLAIN_BAR = 0.3, 0.575


@dataclass(frozen=True, eq=False, repr=False)
class Groups:
    """A group is one kind of speaker on one kind of channel."""

    channels: Floats
    """Orthonormal columns: the directions in which lines and rooms move an embedding most."""
    raw_means: Floats
    """Each group's mean with its channel left in, by which an embedding finds its group."""
    kept: Floats
    """A column: the share of what differs in those directions that each group owes to the voice."""

    def memberships(self, embeddings: Floats) -> Floats:
        """How likely each embedding is to belong to each group."""
        fit = embeddings @ self.raw_means.T - np.vecdot(self.raw_means, self.raw_means) / 2
        return _softmax(_GROUP_SHARPNESS * fit)

    def compensated(self, embeddings: Floats) -> Floats:
        return embeddings - self._along_channels(embeddings)

    def voices(self, embeddings: Floats) -> Floats:
        """Unit vectors that keep, of the channel's directions, what sets them off from a group."""
        memberships = self.memberships(embeddings)
        own = self._along_channels(embeddings - memberships @ self.raw_means)
        return _unit(self.compensated(embeddings) + memberships @ self.kept * own)

    def _along_channels(self, rows: Floats) -> Floats:
        return rows @ self.channels @ self.channels.T


@dataclass(frozen=True, eq=False, repr=False)
class Cohort(Groups):
    """Each group's `voices`, modelled as a Gaussian."""

    channel_damping: Floats
    """Scales down the directions in which lines and rooms still move a voice."""
    centres: Floats
    """Each is the mean of three people who sound alike."""
    means: Floats
    axes: Floats
    """The leading directions of each group's covariance, as columns, one group after another."""
    excess: Floats
    """The variance along each axis, beyond its group's `rest`."""
    rest: Floats
    """Each group's variance in every other direction."""
    echoing_children: Floats
    """A column that is 1 for the group of children in rooms, and 0 for the others."""
    speech: Floats
    """With `speech_bias`, a linear classifier that is positive for a voice."""
    speech_bias: Floats

    def leaning_away(self, embeddings: Floats) -> Floats:
        """Each voice as a unit vector, less what it shares with its neighbours and its group."""
        voices, centres = self.voices(embeddings), self.centres
        nearness = voices @ centres.T / np.linalg.norm(centres, axis=1)
        neighbours = _softmax(_NEIGHBOUR_SHARPNESS * nearness) @ centres
        own = (voices - _LEAN * neighbours) @ self.channel_damping
        groups = self.memberships(embeddings) @ self._axes_of_group
        variance = self.excess + self.rest @ self._axes_of_group
        damping = _WHITENING * self.excess / (1 + _WHITENING * variance)
        return _unit(own - (own @ self.axes * groups * damping) @ self.axes.T)

    def bar(self, directions: Floats) -> Floats:
        """For each unit vector, the score that next to nobody in any group reaches against it."""
        along = directions @ self.axes
        variances = (along * along * self.excess) @ self._axes_of_group.T + self.rest
        reach = directions @ self.means.T + _SPREADS * np.sqrt(variances)
        highest: Floats = reach.max(axis=-1, keepdims=True)
        return highest

    def speech_score(self, embeddings: Floats) -> Floats:
        return embeddings @ self.speech + self.speech_bias

    @property
    def _axes_of_group(self) -> Floats:
        groups = np.eye(len(self.means), dtype=np.float32)
        return groups.repeat(len(self.excess) // len(groups), axis=1)


@dataclass(frozen=True)
class CohortBackend(Backend):
    cohort: Cohort

    def templates(self, embeddings: Floats) -> Floats:
        templates = self.resized(self.cohort.leaning_away(embeddings))
        return _shortened(templates, _lengths(self.cohort.compensated(embeddings)) / _LEAST_SHARE)

    def resized(self, directions: Floats) -> Floats:
        """A template in a crowded place is shortened, which asks more of it at one threshold."""
        return _shortened(directions, CAMPPLUS_THRESHOLD / self.cohort.bar(directions))

    def probes(self, embeddings: Floats) -> Floats:
        """A clear recording is shortened, which guards the groups that the cohort lacks.

        An owner can afford that there, and cannot on a telephone.
        """
        share = _lengths(self.cohort.compensated(embeddings))
        probes = _shortened(self.cohort.voices(embeddings), _TELEPHONE_SHARE / share)
        # Squared, so that a small chance of being such a child costs next to nothing.
        chance = self.cohort.memberships(embeddings) @ self.cohort.echoing_children
        return _shortened(probes, 1 - _ECHOING_CHILD_LOSS * chance * chance)


@dataclass(frozen=True)
class PlainTemplateBackend(Backend):
    """For templates that are plain means. They cannot change, so the probe does the work."""

    cohort: Cohort

    def probes(self, embeddings: Floats) -> Floats:
        voices = self.cohort.compensated(embeddings)
        # The template still holds its channel, so the owner would fall short without some of it.
        directions = _unit(_unit(voices) + _PLAIN_CHANNEL_SHARE * (embeddings - voices))
        return _shortened(directions, _PLAIN_BAR / self.cohort.bar(_unit(voices)))


def backend_for(identity: str | None) -> Backend:
    """The back end of the model with this identity, without loading its network."""
    if identity == CAMPPLUS.identity:
        return CohortBackend(fitted_cohort())
    if identity == CAMPPLUS_PLAIN.identity:
        return PlainTemplateBackend(fitted_cohort())
    return Backend()


@cache
def fitted_cohort() -> Cohort:
    with PARAMETERS.open("rb") as file:
        arrays = read_npz(file, 16 << 20, str(PARAMETERS))
    return Cohort(*(arrays[field.name].astype(np.float32) for field in fields(Cohort)))


def _lengths(rows: Floats) -> Floats:
    lengths: Floats = np.sqrt((rows * rows).sum(axis=-1, keepdims=True))
    return lengths


def _shortened(rows: Floats, factors: Floats) -> Floats:
    shorter: Floats = rows * np.minimum(1, factors)
    return shorter


def _unit(rows: Floats) -> Floats:
    return rows / _lengths(rows)


def _softmax(rows: Floats) -> Floats:
    weights = np.exp(rows - rows.max(axis=-1, keepdims=True))
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares
