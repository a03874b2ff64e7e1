"""Whether the classifier's frames hold a reading of the digits. `web/src/prompt` has the same."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.audio.detector import Flags
from voxveil.errors import InvalidInputError
from voxveil.prompt.alignment import align, cost_of_any_digits
from voxveil.prompt.phones import BLANK, PRONUNCIATIONS

MIN_DIGITS, MAX_DIGITS = 4, 64
MAX_COST = 4.0
"""In nats for each digit, above the best string of any phones."""
MAX_MARGIN = 8.0
"""In nats, above the best string of any digits."""
MAX_OVERLAP = 0.15
"""The mean probability of a second voice during the digits."""
REACH = 4
"""CTC marks a phone in a frame or two, so this many frames on each side count as the digit's."""

Fault = Literal["misread", "two_voices"]


@dataclass(frozen=True)
class Decision:
    fault: Fault | None
    kept: Flags
    """The frames of the digits."""


def check_digits(digits: str) -> None:
    if not isinstance(digits, str) or not re.fullmatch(
        f"[0-9]{{{MIN_DIGITS},{MAX_DIGITS}}}", digits
    ):
        raise InvalidInputError(
            f"A prompt is a string of {MIN_DIGITS} to {MAX_DIGITS} digits with nothing between "
            'them, such as "407219583".'
        )


def decide(digits: str, costs: Floats, overlap: Floats) -> Decision:
    check_digits(digits)
    alignment = align(costs, [PRONUNCIATIONS[digit] for digit in digits])
    misread = Decision("misread", np.zeros(len(costs), bool))
    if not alignment.cost <= MAX_COST * len(digits):
        return misread
    phones = alignment.words >= 0
    first, last = np.flatnonzero(phones)[[0, -1]]
    # Rival digits may reach past the ends, or a wrong digit could hide in half of the one said.
    open_ended = costs.copy()
    open_ended[:first, BLANK] = open_ended[last + 1 :, BLANK] = 0
    if alignment.cost - cost_of_any_digits(open_ended) > MAX_MARGIN:
        return misread
    kept = np.convolve(phones, np.ones(2 * REACH + 1))[REACH:-REACH] > 0
    return Decision("two_voices" if overlap[kept].mean() > MAX_OVERLAP else None, kept)
