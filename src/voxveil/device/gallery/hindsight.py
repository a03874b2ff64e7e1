"""Finds the voices of a whole recording, and who has each window of it.

It starts with too many voices. A hidden Markov model shares out the windows among them, and voices
that then prove alike are merged, until none are.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from voxveil.audio.sides import MAX_SIDES
from voxveil.audio.speech import HOPS_PER_SECOND
from voxveil.device.gallery.clusters import (
    MAX_VOICES,
    OTHER_CHANNEL_PENALTY,
    Cluster,
    Match,
    Sample,
    points,
    reliability,
    twin_likeness,
)
from voxveil.device.gallery.diarizer import Segment, edge_doubt
from voxveil.models.lda import unit

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats, Integers
    from voxveil.models.contract import SpeakerModel

_WINDOWS_A_GUESS, _MOST_GUESSED_FROM = 8, 2500
# What a change of voice costs, in the cosines of one second.
_CHANGE_IN_PHRASE, _CHANGE_AT_PAUSE = 0.14, 0.03
_SURE_MARGIN, _SURE_FIT, _CLEAN_FIT = 0.06, 0.7, 1.03
_CHANGE_DOUBT = 12


@dataclass
class Heard:
    """A window, in hops, with its embedding."""

    channel: int | None
    start: int
    end: int
    embedding: Floats = field(repr=False)


def segments_of(heard: Sequence[Heard], model: SpeakerModel) -> list[Segment]:
    """In the order of their starts. The windows of each channel must be in order."""
    if not heard:
        return []
    windows = _Windows(sorted(heard, key=lambda h: -1 if h.channel is None else h.channel))
    labels, rounds_left = windows.first_guess(), 2
    while rounds_left:
        path = _renumbered(windows.best_path(windows.scores(labels)))
        labels = windows.merged(path, model)
        rounds_left -= labels.max() == path.max()
    return sorted(windows.segments(labels), key=lambda segment: segment.start)


class _Windows:
    """`labels` give each window's voice, and leave no number out."""

    def __init__(self, heard: Sequence[Heard]) -> None:
        self._heard = heard
        self._embeddings = np.array([each.embedding for each in heard])
        starts, ends = np.array([(each.start, each.end) for each in heard]).T
        self._middles, self._weights = (
            (starts + ends) / 2,
            np.sqrt((ends - starts) / HOPS_PER_SECOND),
        )
        channels = np.array([MAX_SIDES if h.channel is None else h.channel for h in heard])
        self._channels = np.eye(MAX_SIDES + 1, MAX_SIDES, dtype=np.float32)[channels]
        shared = np.r_[0, np.maximum(ends[:-1] - starts[1:], 0) * (np.diff(channels) == 0)]
        self._joined = shared > 0  # to the window before
        self._seconds = ((ends - starts - shared) / HOPS_PER_SECOND).astype(np.float32)

    def first_guess(self) -> Integers:
        rows = np.hstack([self._embeddings, self._channels / 2])
        half = self._joined[1:, None] / np.float32(2)
        smoothed = rows.copy()
        smoothed[1:] += half * rows[:-1]
        smoothed[:-1] += half * rows[1:]
        some = unit(smoothed[:: 1 + len(rows) // _MOST_GUESSED_FROM])
        if len(some) == 1:
            return np.zeros(1, int)
        count = min(MAX_VOICES, 2 + len(some) // _WINDOWS_A_GUESS)
        groups = fcluster(linkage(some, "ward"), count, "maxclust")
        centres = unit(np.array([some[groups == group].sum(axis=0) for group in set(groups)]))
        return _renumbered((smoothed @ centres.T).argmax(axis=1))

    def scores(self, labels: Integers) -> Floats:
        """Each window's cosine with each voice, as if that voice were known from endless speech."""
        members, means, seconds, channels = self._voices(labels)
        sums = means * seconds[:, None]
        products = self._embeddings @ sums.T
        own = members * (seconds > 2 * members)  # left out, or a small voice would keep its windows
        lengths = np.sqrt(np.vecdot(sums, sums) - 2 * own * products + own**2)
        cosines = (products - own) / lengths / reliability(seconds - own)
        scores: Floats = cosines - _penalties(self._channels, channels) / 2
        return scores

    def best_path(self, scores: Floats) -> Integers:
        """Viterbi's algorithm, where every change of voice costs the same."""
        costs = np.where(self._joined, _CHANGE_IN_PHRASE, _CHANGE_AT_PAUSE)
        totals, steps = np.zeros(scores.shape[1]), []
        for row, cost in zip(self._weights[:, None] * scores, costs, strict=True):
            leader = totals.argmax()
            steps.append((leader, totals >= totals[leader] - cost))
            totals = np.maximum(totals, totals[leader] - cost) + row
        path = [totals.argmax()]
        for leader, stays in steps[:0:-1]:
            path.append(path[-1] if stays[path[-1]] else leader)
        return np.array(path[::-1])

    def merged(self, labels: Integers, model: SpeakerModel) -> Integers:
        """Merge the most alike voices: a third at most, before the windows are shared out again."""
        for _ in range(max(1, labels.max() // 3)):
            _, means, seconds, channels = self._voices(labels)
            at, lesser = points(model, means, seconds), np.minimum.outer(seconds, seconds)
            likeness = at @ at.T - _penalties(channels, channels)
            excess = np.triu(likeness - twin_likeness(lesser, seconds.sum()), 1)
            if excess.max() <= 0:
                break
            kept, gone = np.unravel_index(excess.argmax(), excess.shape)
            labels = _renumbered(np.where(labels == gone, kept, labels))
        return labels

    def segments(self, labels: Integers) -> list[Segment]:
        scores, segments = self.scores(labels), list[Segment]()
        voices = [Cluster(self._sample(labels == k), None) for k in range(labels.max() + 1)]
        # How well each window fits its voice, where 1 is usual in this recording.
        fits = scores[np.arange(len(labels)), labels] / self._weights
        fits /= np.array([np.median(fits[labels == k]) for k in range(len(voices))])[labels]
        cuts = np.flatnonzero(~self._joined | (labels != np.roll(labels, 1)))
        for a, b in pairwise([*cuts, len(labels)]):
            totals, label = self._weights[a:b] @ scores[a:b], labels[a]
            margin = totals[label] - np.delete(totals, label).max(initial=-np.inf)
            sure = margin > _SURE_MARGIN and fits[a:b].mean() > _SURE_FIT
            first, last = self._heard[a], self._heard[b - 1]
            segment = Segment(first.channel, first.start, last.end, self._sample(slice(a, b)))
            segment.match = Match(voices[label], sure=bool(sure))
            segment.doubts = [edge_doubt(_CLEAN_FIT - fits[end]) for end in (a, b - 1)]
            if self._joined[a]:
                # The change is where the two voices' scores cross.
                gain = scores[a - 1 : a + 1, label] - scores[a - 1 : a + 1, labels[a - 1]]
                change = round(np.interp(0, np.sort(gain), self._middles[a - 1 : a + 1]))
                before = segments[-1]
                segment.start = before.end = max(before.start + 1, change)
                segment.doubts[0] = before.doubts[1] = _CHANGE_DOUBT
            segments.append(segment)
        return segments

    def _voices(self, labels: Integers) -> tuple[Floats, Floats, Floats, Floats]:
        """Each window's seconds by voice, and each voice's mean, seconds and share by channel."""
        members = np.eye(labels.max() + 1, dtype=np.float32)[labels] * self._seconds[:, None]
        seconds = members.sum(axis=0)
        shares = (members / seconds).T
        return members, shares @ self._embeddings, seconds, shares @ self._channels

    def _sample(self, rows: slice | Integers) -> Sample:
        seconds = self._seconds[rows]
        return Sample(np.average(self._embeddings[rows], 0, seconds), float(seconds.sum()))


def _penalties(first: Floats, second: Floats) -> Floats:
    """For each pair of rows, by how much of them is on different channels."""
    apart: Floats = np.outer(first.sum(axis=1), second.sum(axis=1)) - first @ second.T
    return OTHER_CHANNEL_PENALTY * apart


def _renumbered(labels: Integers) -> Integers:
    return np.unique(labels, return_inverse=True)[1]
