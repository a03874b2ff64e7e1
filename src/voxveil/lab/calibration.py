"""A model's threshold for a chosen false-accept rate, from the user's own speakers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.errors import InvalidInputError, StorageError, UnavailableError
from voxveil.lab.acquisition import Acquirer, Failure
from voxveil.lab.acquisition.speakers import sample_speakers
from voxveil.lab.evaluation import trial_budget
from voxveil.lab.inputs.catalogue import Catalogue
from voxveil.lab.leaks.chosen_probes import TRIES, chosen_probe_scores
from voxveil.lab.metrics import check_rate, pairs_to_measure, safe_threshold
from voxveil.lab.scoring import scorer_for, unknown_card
from voxveil.lab.trials import ENROLLMENT_CLIPS, Side, spread
from voxveil.models.contract import SpeakerModel

if TYPE_CHECKING:
    from voxveil.device.client import Client

DEFAULT_FAR = 0.001
MIN_FAR = 1e-9
MAX_SPEAKERS = 2000
# An equal few from each speaker, so that no talkative one outweighs the rest.
CLIPS = 10
_FEW_SPEAKERS = 8


@dataclass(frozen=True)
class Calibration:
    model: str
    identity: str
    threshold: float
    far_limit: float
    far: float
    """This and `frr` are on the speech that set the threshold, so new speech may do worse."""
    frr: float | None
    speakers: int
    targets: int
    impostors: int
    chosen_probe_score: float
    notes: list[str]
    failures: list[Failure] = field(default_factory=list)


def calibrate(
    catalogue: Catalogue,
    acquire: Acquirer,
    far: float = DEFAULT_FAR,
    client: "Client | None" = None,
) -> Calibration:
    """Find the threshold and, given a client, have its server use it."""
    check_rate(far, "A false-accept rate")
    if far < MIN_FAR:
        raise InvalidInputError(f"No speech can show a false-accept rate below {MIN_FAR:g}.")
    if client:
        if acquire.model.card.identity == unknown_card(1).identity:
            raise InvalidInputError("Name the model that made these embeddings with --model.")
        next(client.users(), None)  # so that a wrong address or key fails before the long part
    probes, failures = sample_speakers(
        catalogue, acquire, speakers=MAX_SPEAKERS, clips=CLIPS, at_least=1
    )
    calibration = calibrate_probes(acquire.model, probes, far)
    if client:
        try:
            client.set_threshold(acquire.model.card, calibration.threshold)
        except (StorageError, UnavailableError) as error:
            raise type(error)(
                f"{error} The threshold found was {calibration.threshold}."
            ) from error
    return replace(calibration, failures=failures)


def calibrate_probes(
    model: SpeakerModel, probes: Mapping[str, Sequence[Floats]], far: float
) -> Calibration:
    """Each speaker enrols with three clips where they have them, as at a real enrolment."""
    names, count = list(probes), len(probes)
    enrollments = [own[:ENROLLMENT_CLIPS] for own in probes.values()]
    tests = [(i, k, probe) for i, own in enumerate(probes.values()) for k, probe in enumerate(own)]
    sides = [Side("", [], own) for own in enrollments] + [Side("", [], [p]) for *_, p in tests]
    owner, turn = (np.array([test[column] for test in tests]) for column in (0, 1))

    scorer = scorer_for(model, sides)
    held_out = np.flatnonzero(turn >= ENROLLMENT_CLIPS)
    targets = scorer.pairs(owner[held_out], count + held_out)
    pairs = spread(count * len(tests), trial_budget(model), np.random.default_rng(0))
    enroll, test = np.divmod(pairs, len(tests))
    enroll, test = enroll[apart := enroll != owner[test]], test[apart]
    impostors = scorer.pairs(enroll, count + test).astype(np.float64)

    notes = []
    threshold = safe_threshold(impostors, far, speakers=count)
    if count < _FEW_SPEAKERS:
        threshold = _with_few_speakers(threshold, targets, impostors, far)
    if min(math.comb(count, 2), len(impostors)) <= (needed := pairs_to_measure(far)):
        # Speech that cannot show the rate is no ground for loosening a measured threshold.
        if model.card.threshold is not None:
            threshold = max(threshold, model.card.threshold)
        notes.append(
            f"{count:,} speakers and {len(impostors):,} impostor trials are too few to measure "
            f"this rate, which takes about {math.ceil(math.sqrt(2 * needed)) + 1:,} and "
            f"{math.ceil(needed):,}. The threshold errs on the safe side."
        )
    chosen = float(chosen_probe_scores(model, enrollments).max())
    if chosen >= threshold:
        threshold = math.nextafter(chosen, math.inf)
        notes.append(
            f"The threshold was raised to keep out a thief who tries {TRIES} averages of other "
            "people's voices."
        )
    threshold = math.ceil(threshold * 10_000) / 10_000

    closest = int(impostors.argmax())
    alike = f"The most alike are {names[enroll[closest]]} and {names[owner[test[closest]]]}"
    if model.card.kind == "embedding" and not 0 < threshold < 1:
        raise InvalidInputError(
            f"No cosine threshold is safe for this rate on these {count} speakers. {alike}: "
            "check that they are two people, add speakers, or allow more false accepts."
        )
    frr = float(np.mean(targets < threshold)) if len(targets) else None
    if frr is None:
        notes.append(
            f"False rejects are unknown: that takes {ENROLLMENT_CLIPS + 1} clips of a speaker."
        )
    elif frr > 0.1:
        notes.append(
            f"At this threshold {frr:.0%} of the speakers' own attempts fail. {alike}: check that "
            "they are two people. More speakers, or a higher --far, would lower it."
        )
    measured = float(np.mean(impostors >= threshold))
    return Calibration(
        model.card.name, model.card.identity, threshold, far, measured, frr, count, len(targets),
        len(impostors), chosen, notes,
    )  # fmt: skip


def _with_few_speakers(bound: float, targets: Floats, impostors: Floats, far: float) -> float:
    """A handful of people can be unusually unlike, or alike, so the bound swings both ways."""
    floors = [safe_threshold(impostors, far, speakers=_FEW_SPEAKERS)]
    if len(targets):
        floors.append(float(impostors.mean() + np.median(targets)) / 2)
        # The margin for so few speakers need not go so far as to shut those speakers out.
        bound = min(bound, float(np.quantile(targets, 0.05)))
    return max(bound, *floors)
