"""Whether some speech is of one person or of two.

CAM++ hears it in pieces, which are split in two in every likely way. A split's likeness is the
mean cosine across it over the mean cosine within its sides. A poor line or room lowers both, so
one limit serves them all. Other embedding models only compare whole recordings, and loosely.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil.audio.decode import SAMPLE_RATE
from voxveil.audio.detector import Flags
from voxveil.audio.speech import MIN_SECONDS, Speech
from voxveil.cards import ModelCard
from voxveil.errors import UnusableAudioError
from voxveil.models.campplus.backend import Cohort
from voxveil.models.contract import SpeakerModel
from voxveil.models.lda import unit

FLOOR_SHARE = 0.15
"""Of a model's threshold. It is low, since a weak model must not turn its owner away."""
_DOUBT = 0.12  # a split of few pieces is given the benefit of this, times its standard error


@dataclass(frozen=True, eq=False)
class Recording:
    label: str
    speech: Speech
    probe: Floats = field(repr=False)


def stranger_score(card: ModelCard) -> float | None:
    """The score under which a voice is clearly somebody else's, if the model can tell."""
    if card.kind != "embedding" or card.threshold is None:
        return None
    return min(card.threshold, card.measures.get("stranger_share", FLOOR_SHARE) * card.threshold)


def are_two_people(model: SpeakerModel, first: Speech, second: Speech) -> bool:
    """Whether two stretches of one sitting, such as a call's channels, are of different people."""
    cohort: Cohort | None = getattr(model, "cohort", None)
    if cohort is None:
        floor = stranger_score(model.card)
        return floor is not None and float(model.probe(first) @ model.probe(second)) < floor
    left, right = _pieces(model, first), _pieces(model, second)
    if not left or not right or len(left + right) < 3:
        return False
    side = np.arange(len(left + right)) < len(left)
    likeness = _likeness(_voices(cohort, left + right), side[None])
    return bool(likeness[0] < model.card.measures["likeness_in_a_sitting"])


def require_one_speaker(model: SpeakerModel, recordings: Sequence[Recording]) -> None:
    cohort: Cohort | None = getattr(model, "cohort", None)
    odd = (
        _odd_by_pieces(model, cohort, recordings)
        if cohort
        else _odd_by_probes(model.card, recordings)
    )
    if odd.any():
        sides = [[each.label for each in compress(recordings, side)] for side in (odd, ~odd)]
        fewer, more = sorted(sides if not odd[0] else sides[::-1], key=len)
        raise UnusableAudioError(
            "different_speakers",
            f"The recordings seem to be of different people: {', '.join(fewer)} against "
            f"{', '.join(more)}. Give recordings of one person only.",
        )


def _odd_by_probes(card: ModelCard, recordings: Sequence[Recording]) -> Flags:
    """Split the recordings around their least alike pair, and compare the two sides."""
    floor, nobody = stranger_score(card), np.zeros(len(recordings), bool)
    if floor is None or len(recordings) < 2:
        return nobody
    vectors = np.array([each.probe for each in recordings])
    cosines = vectors @ vectors.T
    first, second = np.unravel_index(cosines.argmin(), cosines.shape)
    side: Flags = cosines[first] > cosines[second]
    alike = cosines.min() >= floor or cosines[side][:, ~side].mean() >= floor
    return nobody if alike else side


def _odd_by_pieces(model: SpeakerModel, cohort: Cohort, recordings: Sequence[Recording]) -> Flags:
    """One person varies far less within a recording than between two, so each has its limit."""
    limits = model.card.measures
    pieces = [_pieces(model, each.speech) or [each.probe] for each in recordings]
    for recording, own in zip(recordings, pieces, strict=True):
        voices = _voices(cohort, own)
        if (_likeness(voices, _likely_splits(voices)) < limits["likeness_in_a_sitting"]).any():
            raise UnusableAudioError(
                "different_speakers",
                f"There seem to be different people in {recording.label}. "
                "Give a recording in which only one person speaks.",
            )
    source: Integers = np.arange(len(pieces)).repeat([len(own) for own in pieces])
    if len(pieces) > 1 and len(source) > 2:
        voices = _voices(cohort, [piece for own in pieces for piece in own])
        alone = source == np.arange(len(pieces))[:, None]
        # Each recording goes whole to the side that has most of it.
        likely = _likely_splits(voices) @ (alone / alone.sum(axis=1, keepdims=True)).T > 0.5
        splits = np.concatenate([np.eye(len(pieces), dtype=bool), likely])
        splits = splits[splits.any(axis=1) & ~splits.all(axis=1)]
        likeness = _likeness(voices, splits[:, source])
        if likeness.min() < limits["likeness_across_sittings"]:
            odd: Flags = splits[likeness.argmin()]
            return odd
    return np.zeros(len(pieces), bool)


def _pieces(model: SpeakerModel, speech: Speech) -> list[Floats]:
    """The probes of consecutive pieces, less those that are not a voice."""
    count, probes = max(1, int(len(speech.samples) / SAMPLE_RATE / MIN_SECONDS)), []
    for samples in np.array_split(speech.samples, count):
        with suppress(UnusableAudioError):
            probes.append(model.probe(Speech(samples, speech.seconds / count)))
    return probes


def _voices(cohort: Cohort, probes: Sequence[Floats]) -> Floats:
    """Unit vectors, without the channel and without what the speakers' whole group shares."""
    voices = unit(cohort.compensated(np.array(probes)))
    distances = np.linalg.norm(cohort.means - unit(voices.mean(axis=0)), axis=1)
    return unit(voices - cohort.means[distances.argmin()])


def _likely_splits(voices: Floats) -> Flags:
    """Each cut along the principal axis, and each two neighbours against the rest: one a row."""
    places, centred = np.arange(len(voices)), voices - voices.mean(axis=0)
    if len(voices) < 4:
        return np.zeros((0, len(voices)), bool)
    ranks = np.linalg.eigh(centred @ centred.T)[1][:, -1].argsort().argsort()
    neighbours = (places == places[:-1, None]) | (places == places[1:, None])
    return np.concatenate([ranks < places[2:-1, None], neighbours])


def _likeness(voices: Floats, splits: Flags) -> Floats:
    cosines = voices @ voices.T
    np.fill_diagonal(cosines, 0)
    sides = np.stack([splits, ~splits]).astype(np.float32)
    sizes, sums = sides.sum(axis=2), sides @ cosines
    across = np.vecdot(sums[0], sides[1]) / sizes.prod(axis=0)
    within = (np.vecdot(sums, sides) / sizes).sum(axis=0) / (len(voices) - 2)
    likeness: Floats = across / np.maximum(within, 0.05) + _DOUBT * np.sqrt((1 / sizes).sum(axis=0))
    return likeness
