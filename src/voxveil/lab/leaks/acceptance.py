"""Whether somebody without the voice gets in."""

from collections.abc import Sequence

import numpy as np

from voxveil.lab.contract import Check, Topic

# A guess at a voiceprint passes now and then under any scheme, as an impostor does.
GUESSING_LIMIT = 0.1


def acceptance_check(
    topic: Topic,
    attack: str,
    accepted: Sequence[bool],
    control: Sequence[bool] | None,
    variant: str = "",
    *,
    limit: float = 0,
) -> Check:
    """Judge the verdicts on an attack, beside those of a control that lacks the defence.

    Without a control, or as its own, the attack is marked as working by construction.
    """
    control = accepted if control is None else control
    measure, on_control = float(np.mean(accepted)), float(np.mean(control))
    unit = "share accepted"
    return Check(topic, attack, measure, on_control, limit, unit, variant, control is accepted)
