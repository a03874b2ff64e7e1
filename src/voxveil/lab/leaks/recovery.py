"""How much of a voice an attacker gets back."""

from collections.abc import Sequence

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.lab.contract import Check, Topic
from voxveil.lab.leaks.views import View, likeness, voiceprints, with_leak
from voxveil.models.lda import unit

_FOLDS = 10
_RIDGE = 0.1
_LEAST_LIMIT = 0.1
_UNIT = "cosine with the truth"


def recovery(truth: Floats, guess: Floats) -> float:
    """The mean cosine between matching rows, without the average row, which anybody can guess."""
    return float(np.mean(np.sum(_centred(truth) * _centred(guess), axis=1)))


def recovery_check(
    topic: Topic,
    attack: str,
    truth: Floats,
    guess: Floats,
    control: Floats | None,
    variant: str = "",
) -> Check:
    """Judge an attack's `guess` at each row, beside its guess against a control that leaks.

    Without a control, or with the truth or the guess for one, it is marked as by construction.
    """
    control = guess if control is None or control is truth else control
    measure, on_control = recovery(truth, guess), recovery(truth, control)
    limit = _chance(truth)
    return Check(topic, attack, measure, on_control, limit, _UNIT, variant, control is guess)


def learned_recovery_check(
    topic: Topic, seen: str, views: Sequence[View], probes: Sequence[Floats], variant: str = ""
) -> Check:
    """The attack that fits any scheme: learn the way from views back to voiceprints.

    `views[i]` is what the party saw of `probes[i]`, and `seen` names it: "the stored template".
    """
    truth = voiceprints(probes)
    attack = (
        f"An attacker has {seen} for many recordings, knows the true voiceprints of nine in ten, "
        "and fits a linear map to work out the rest."
    )
    kernels = (likeness(each, probes) for each in (views, with_leak(views, probes)))
    measure, control = (_held_out(kernel, truth) for kernel in kernels)
    return Check(topic, attack, measure, control, _chance(truth), _UNIT, variant)


def _held_out(kernel: Floats, truth: Floats) -> float:
    """Kernel ridge regression, scored on the rows that it was not fitted to."""
    cosines = np.zeros(len(truth))
    for fold in range(min(_FOLDS, len(truth))):
        hidden = np.arange(len(truth)) % _FOLDS == fold
        known = ~hidden
        centred = truth - truth[known].mean(0)
        system = kernel[known][:, known] + _RIDGE * np.eye(known.sum())
        guess = kernel[hidden][:, known] @ np.linalg.solve(system, centred[known])
        cosines[hidden] = np.sum(unit(guess) * unit(centred[hidden]), axis=1)
    return float(cosines.mean())


def _chance(truth: Floats) -> float:
    """Six standard errors of what voice-like guesses score by luck."""
    rows = _centred(truth)
    sample = rows[:: max(1, len(rows) // 500)]
    cosines = (sample @ sample.T)[np.triu_indices(len(sample), 1)]
    return float(np.clip(6 * cosines.std() / np.sqrt(len(rows)), _LEAST_LIMIT, 0.9))


def _centred(rows: Floats) -> Floats:
    return unit(rows - rows.mean(0))
