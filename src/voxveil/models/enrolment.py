"""What an enrolment asks of its recordings: enough speech, all from one person."""

import math
from collections.abc import Sequence

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil.audio.speech import Speech
from voxveil.cards import CAMPPLUS, ModelCard
from voxveil.errors import UnusableAudioError
from voxveil.models.contract import SpeakerModel

ENROLMENT_SECONDS = 8
CAMPPLUS_FLOOR = 1 / 3
"""About 98% of pairs of strangers score below this, and 2% of one person's across sessions."""
FLOOR_SHARE = 0.15
"""Of any other model's threshold. It is low, since a weak model must not turn its owner away."""


def enrolment_probes(
    model: SpeakerModel, speeches: Sequence[Speech], *, min_seconds: float = ENROLMENT_SECONDS
) -> list[Floats]:
    """Each recording's probe, or UnusableAudioError if they would make a poor template."""
    seconds = round(sum(speech.seconds for speech in speeches), 2)
    if not speeches or seconds < min_seconds:
        missing = math.ceil(round(10 * (min_seconds - seconds), 3)) / 10
        raise UnusableAudioError(
            "too_short",
            f"Enrolment needs {min_seconds:g} s of speech, so {missing} s is missing. "
            "Add a recording, or speak for longer.",
        )
    probes = [model.probe(speech) for speech in speeches]
    floor = _floor(model.card)
    if floor is not None and len(probes) > 1:
        _require_one_speaker(np.array(probes), floor)
    return probes


def _floor(card: ModelCard) -> float | None:
    """The cosine below which two voices clearly differ, if the model can tell."""
    if card.identity == CAMPPLUS.identity:
        return CAMPPLUS_FLOOR
    if card.kind == "embedding" and card.threshold is not None:
        return min(card.threshold, FLOOR_SHARE * card.threshold)
    return None


def _require_one_speaker(vectors: Floats, floor: float) -> None:
    """Split the recordings around their least alike pair, and compare the two sides."""
    cosines = vectors @ vectors.T
    first, second = np.unravel_index(cosines.argmin(), cosines.shape)
    side = cosines[first] > cosines[second]
    if cosines.min() >= floor or cosines[side][:, ~side].mean() >= floor:
        return
    odd, rest = sorted((np.flatnonzero(side), np.flatnonzero(~side)), key=lambda s: (len(s), -s[0]))
    raise UnusableAudioError(
        "different_speakers",
        f"The recordings seem to be of different people: number {_listed(odd)} against number "
        f"{_listed(rest)}. Give recordings of one person only.",
    )


def _listed(indices: Integers) -> str:
    return ", ".join(str(index + 1) for index in indices)
