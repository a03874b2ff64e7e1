"""Enrolling a speaker's mixture against a cohort of other voices on many channels.

MAP adaptation moves the UBM's means towards all that sets an enrolment apart, and that includes
the room, the line and the words. So the move is first damped along the directions in which one
person's recordings differ (nuisance attribute projection). Then the members of the cohort that
are most like the enrolment show what strangers would score (adaptive score normalisation).
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil.errors import ModelError
from voxveil.modelfile import Arrays
from voxveil.models.gmm import RELEVANCE, Gmm
from voxveil.models.lda import unit
from voxveil.models.parameters import read_parameters

SPEAKERS_A_MEMBER = 3
_NUISANCE_DIRECTIONS = 100
_ENROLLMENT_FRAMES = 1200
_STORED_STEP = 1 / 256  # far below the statistics' own noise, and it lets the file compress
_SHAPES = {"cohort_shares": "KM", "cohort_offsets": "KP", "cohort_nuisance": "RP"}

# All were chosen on background, learners' and office speakers who were not in the cohort.
_MOVE_LENGTH = 0.8  # root mean square over the components, in their deviations
_NEIGHBOURS, _DEVIATIONS = 40, 6
_SHARE_OF_OWN_SCORE = 0.25
_LEVEL = 0.5  # brings thresholds back to about those of plain likelihood ratios


@dataclass(frozen=True, eq=False, repr=False)
class Statistics:
    """What a UBM makes of some recordings, one row each, averaged over their frames."""

    shares: Floats
    """Each component's share of the frames."""
    offsets: Floats
    """The frames' whitened offsets from each component's mean, over the root of its weight."""

    @classmethod
    def of(cls, ubm: Gmm, recordings: Iterable[Floats]) -> Statistics:
        whiteners, shares, offsets = np.linalg.inv(_roots(ubm)), [], []
        for frames in recordings:
            counts, sums = ubm.statistics(frames)
            centred = sums - counts[:, None] * ubm.means
            whitened = np.einsum("mij,mj->mi", whiteners, centred) / np.sqrt(ubm.weights)[:, None]
            shares.append(counts / len(frames))
            offsets.append((whitened.ravel() / len(frames)).astype(np.float32))
        return cls(np.array(shares), np.array(offsets))

    def averaged(self, ubm: Gmm, speakers: Integers) -> Statistics:
        """The averages of small groups of like recordings, each by a different speaker."""
        groups = _like_recordings(unit(self.moves(ubm, _ENROLLMENT_FRAMES)), speakers)
        return Statistics(self.shares[groups].mean(axis=1), self.offsets[groups].mean(axis=1))

    def moves(self, ubm: Gmm, frames: int) -> Floats:
        """How MAP moves the means after so many frames: whitened, times the root of the weight."""
        gains = ubm.weights / (self.shares + RELEVANCE / frames)
        moves: Floats = self.offsets * gains.astype(np.float32).repeat(ubm.means.shape[1], axis=1)
        return moves

    def scores(self, ubm: Gmm, move: Floats) -> Floats:
        """Each likelihood ratio after this move, if frames stayed with their components."""
        squares = np.square(move).reshape(ubm.means.shape).sum(axis=1) / ubm.weights
        scores: Floats = self.offsets @ move - self.shares @ squares / 2
        return scores


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    ubm: Gmm
    members: Statistics
    """Each is the average of like recordings by different speakers, so none is a person's own."""
    nuisance: Floats
    """Directions, each as long as the root of the share to take off."""

    @classmethod
    def fit(cls, ubm: Gmm, recordings: Statistics, speakers: Integers) -> Cohort:
        return cls(ubm, recordings.averaged(ubm, speakers), _nuisance(recordings.offsets, speakers))

    def enroll(self, frames: Floats) -> tuple[Gmm, float]:
        """The speaker's mixture, and what to deduct from its scores."""
        ubm, own = self.ubm, Statistics.of(self.ubm, [frames])
        (adapted,) = own.moves(ubm, len(frames))
        move = _MOVE_LENGTH * unit(adapted - self.nuisance @ adapted @ self.nuisance)

        nearest = np.argsort(self._directions @ adapted)[-_NEIGHBOURS:]
        strangers = self.members.scores(ubm, move)[nearest]
        # A channel that the cohort lacks raises the enrolment's own score along with strangers'.
        deduction = _SHARE_OF_OWN_SCORE * own.scores(ubm, move).item()
        deduction += strangers.mean() + _DEVIATIONS * strangers.std() - _LEVEL

        whitened = move.reshape(ubm.means.shape) / np.sqrt(ubm.weights)[:, None]
        means = ubm.means + np.einsum("mij,mj->mi", _roots(ubm), whitened)
        return Gmm(ubm.weights, means, ubm.covariances), float(deduction)

    @cached_property
    def _directions(self) -> Floats:
        return unit(self.members.moves(self.ubm, _ENROLLMENT_FRAMES))

    def arrays(self) -> dict[str, Floats]:
        offsets = np.round(self.members.offsets / _STORED_STEP) * _STORED_STEP
        parts = self.members.shares, offsets, self.nuisance
        return {name: part.astype(np.float16) for name, part in zip(_SHAPES, parts, strict=True)}

    @classmethod
    def read(cls, arrays: Arrays, ubm: Gmm) -> Cohort | None:
        """That of a model with this UBM, if it has one."""
        if not _SHAPES.keys() & arrays.keys():
            return None
        sizes = {"M": len(ubm.weights), "P": ubm.means.size}
        shares, offsets, nuisance = read_parameters(arrays, _SHAPES, **sizes)
        if shares.min() < 0:
            raise ModelError("The model is damaged: a share in its cohort is negative.")
        return cls(ubm, Statistics(shares, offsets), nuisance)


def _roots(ubm: Gmm) -> Floats:
    """The Cholesky factor of each covariance."""
    identity = np.eye(ubm.means.shape[1])
    return np.linalg.cholesky(ubm.covariances if ubm.full else ubm.covariances[:, None] * identity)


def _like_recordings(directions: Floats, speakers: Integers) -> list[list[int]]:
    """Small groups of rows that are alike and of different speakers. No row is in two."""
    free, groups = np.ones(len(speakers), bool), []
    # Shuffled, so that the last speakers are not left with one another.
    for first in np.random.default_rng(0).permutation(len(speakers)):
        if not free[first]:
            continue
        likeness, group = np.where(free, directions @ directions[first], -np.inf), list[int]()
        while len(group) < SPEAKERS_A_MEMBER and likeness.max() > -np.inf:
            group.append(int(likeness.argmax()))
            likeness[speakers == speakers[group[-1]]] = -np.inf
        free[group] = False
        if len(group) == SPEAKERS_A_MEMBER:
            groups.append(group)
    return groups


def _nuisance(offsets: Floats, speakers: Integers) -> Floats:
    """The leading directions within a speaker. The more one varies, the more is taken off."""
    within = offsets.copy()
    for speaker in np.unique(speakers):
        within[speakers == speaker] -= offsets[speakers == speaker].mean(axis=0)
    _, spreads, directions = np.linalg.svd(within, full_matrices=False)
    count = min(_NUISANCE_DIRECTIONS, len(spreads) // 4)
    taken_off = 1 - np.square(spreads[count] / spreads[:count])
    nuisance: Floats = np.sqrt(taken_off)[:, None] * directions[:count]
    return nuisance
