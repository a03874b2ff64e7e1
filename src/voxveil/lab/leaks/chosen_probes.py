"""Probes built from other people's voices, as many as the server lets a thief try."""

from collections.abc import Sequence

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil.lab.contract import Check, Voices
from voxveil.lab.leaks.acceptance import acceptance_check
from voxveil.models.contract import SpeakerModel, backend_of
from voxveil.models.lda import unit
from voxveil.server.policy import Policy

TRIES = Policy().failure_budget
_FOLDS = 10
_ROUNDS = 20
_BLENDED_FRAMES = 600
_TOLERATED_SHARE = 0.01


def chosen_probe_scores(model: SpeakerModel, enrollments: Sequence[Sequence[Floats]]) -> Floats:
    """The best score against each speaker's account. No probe is built from that speaker."""
    templates = [model.template(probes) for probes in enrollments]
    rows = np.array([template.ravel() for template in templates], np.float32)
    is_vector = model.card.kind == "embedding"
    # The thief knows the back end, and so works with what it stores.
    rows = backend_of(model).templates(rows) if is_vector else rows
    folds, best = np.arange(len(rows)) % _FOLDS, np.empty(len(rows))
    for fold in np.unique(folds):
        others = np.flatnonzero(folds != fold)
        # Clusters of a few voices lose what all have in common, so one try goes to the mean.
        clusters = [others, *(others[each] for each in _k_means(rows[others], TRIES - 1))]
        accounts = np.flatnonzero(folds == fold)
        if is_vector:
            # Of all unit probes, this one has the highest mean score against the cluster.
            centres = unit(np.array([rows[cluster].mean(axis=0) for cluster in clusters]))
            best[accounts] = (rows[accounts] @ centres.T).max(axis=1)
        else:
            blends = [_blend([enrollments[i][0] for i in cluster]) for cluster in clusters]
            best[accounts] = [max(model.score(templates[i], b) for b in blends) for i in accounts]
    return best


def chosen_probe_check(voices: Voices) -> Check:
    """No scheme can tell such a probe from a voice, so this tests the model and its threshold."""
    model, accounts = voices.model, voices.accounts
    best = chosen_probe_scores(model, [enrollment for enrollment, _ in accounts])
    strangers = [
        model.score(model.template(enrollment), accounts[i - 1][1])
        for i, (enrollment, _) in enumerate(accounts)
    ]
    attack = (
        f"A thief with the device spends the {TRIES} failures that a server allows on the mean of "
        f"other people's voices and the centres of up to {TRIES - 1} clusters of them. The control "
        "is a threshold that half of all strangers reach."
    )
    accepted, control = (list(best >= bar) for bar in (voices.threshold, np.median(strangers)))
    return acceptance_check("chosen_probes", attack, accepted, control, limit=_TOLERATED_SHARE)


def _k_means(rows: Floats, count: int) -> Sequence[Integers]:
    """The members of up to `count` clusters. The first centres lie as far apart as they can."""
    rows = rows - rows.mean(axis=0)
    squares = np.vecdot(rows, rows)
    seeds, gaps = [], np.full(len(rows), np.inf)
    for _ in range(min(count, len(rows))):
        seeds.append(seed := gaps.argmax())
        gaps = np.minimum(gaps, squares + squares[seed] - 2 * rows @ rows[seed])
    centres = rows[seeds]
    for _ in range(_ROUNDS):
        nearest = (rows @ centres.T - np.vecdot(centres, centres) / 2).argmax(axis=1)
        clusters = [np.flatnonzero(nearest == number) for number in np.unique(nearest)]
        before, centres = centres, np.array([rows[each].mean(axis=0) for each in clusters])
        if np.array_equal(before, centres):
            break
    return clusters


def _blend(probes: list[Floats]) -> Floats:
    frames = np.concatenate(probes)
    return frames[:: max(1, len(frames) // _BLENDED_FRAMES)]
