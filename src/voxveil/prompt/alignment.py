"""Viterbi alignment of words to the classifier's frames. `web/src/prompt` has the same.

A frame's cost for a unit is how many nats less likely that unit is than the frame's best.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxveil._util.arrays import Floats
from voxveil.prompt.phones import BLANK, PHONES, PRONUNCIATIONS

Word = Sequence[int]
_ANYTHING = len(PHONES)
"""A unit that costs nothing, for whatever comes before and after the words."""


@dataclass(frozen=True)
class Alignment:
    cost: float
    """Infinite if there are too few frames for the words."""
    words: NDArray[np.intp]
    """For each frame, the position of the word whose phone it is, or -1."""


class _States:
    """A graph that starts in state 0. Every state may also follow itself."""

    def __init__(self, first: int) -> None:
        self.units, self.positions, self.sources = [first], [-1], [[0]]

    def add(self, unit: int, sources: Sequence[int], position: int = -1) -> int:
        state = len(self.units)
        self.units.append(unit)
        self.positions.append(position)
        self.sources.append([state])
        self.link(sources, state)
        return state

    def link(self, sources: Sequence[int], state: int) -> None:
        # CTC needs a blank between two of the same phone.
        self.sources[state] += [s for s in sources if self.units[s] != self.units[state]]

    def add_word(self, word: Word, sources: Sequence[int], position: int) -> int:
        state = self.add(word[0], sources, position)
        for phone in word[1:]:
            state = self.add(phone, [state, self.add(BLANK, [state])], position)
        return state

    def cheapest(self, costs: Floats, ends: Sequence[int]) -> Alignment:
        width = max(map(len, self.sources))
        sources = np.array([row + row[:1] * (width - len(row)) for row in self.sources])
        emitted = np.pad(costs, ((0, 0), (0, 1)))[:, self.units]
        totals = np.full((len(costs) + 1, len(self.units)), np.inf)
        totals[0, 0] = 0
        for frame, row in enumerate(emitted):
            totals[frame + 1] = totals[frame][sources].min(axis=1) + row
        state = min(ends, key=totals[-1].__getitem__)
        cost, words = float(totals[-1, state]), np.empty(len(costs), np.intp)
        for frame in reversed(range(len(costs))):
            words[frame] = self.positions[state]
            state = min(self.sources[state], key=totals[frame].__getitem__)
        return Alignment(cost, words)


def align(costs: Floats, words: Sequence[Sequence[Word]]) -> Alignment:
    """The best place for the words, each in any of its pronunciations, with blanks between."""
    states, ends = _States(_ANYTHING), [0]
    for position, pronunciations in enumerate(words):
        sources = [*ends, states.add(BLANK, ends)] if position else ends
        ends = [states.add_word(word, sources, position) for word in pronunciations]
    return states.cheapest(costs, [*ends, states.add(_ANYTHING, ends)])


def cost_of_any_digits(costs: Floats) -> float:
    """The cost of the string of digits, of any length, that fits all these frames best."""
    states, starts, ends = _States(BLANK), [], []
    for pronunciations in PRONUNCIATIONS.values():
        for word in pronunciations:
            starts.append(len(states.units))
            ends.append(states.add_word(word, [0], 0))
    for state in [0, *starts]:
        states.link(ends, state)
    return states.cheapest(costs, [0, *ends]).cost
