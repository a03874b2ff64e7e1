"""One voice under two names. Each name makes the other ambiguous, so neither is recognised."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from voxveil.errors import DuplicateVoiceError

if TYPE_CHECKING:
    from voxveil.schemes.search.contract import Terms
    from voxveil.schemes.search.version import Candidate

MAX_COMPARED = 10_000
"""The most voices, in an import and in its gallery, of which every pair is compared."""
_PROBES_AT_ONCE = 1024


def check_duplicate(
    name: str, best_first: Sequence[Candidate], threshold: float, *, allowed: bool
) -> str | None:
    """The other name that the voice has in the gallery, which is an error unless `allowed`."""
    other = next((found for found in best_first if found.speaker != name), None)
    if other is None or other.score < threshold:
        return None
    if not allowed:
        raise DuplicateVoiceError(
            f"This voice is in the gallery already, as {other.speaker!r}. Nothing was added. "
            "To give that person more speech, use their name with --more (add_more in Python). "
            "If both names are meant, use --allow-duplicate (allow_duplicate=True).",
            other.speaker,
        )
    return other.speaker


def duplicate_pairs(
    names: Sequence[str],
    probes: Terms,
    templates: Iterable[tuple[Sequence[str], Terms]],
    threshold: float,
) -> list[tuple[str, str]]:
    """Each name with its closest other, where that reaches the threshold. No pair comes twice."""
    row_of = {name: row for row, name in enumerate(names)}
    best, closest = np.full(len(names), threshold), {}
    vectors = probes.vectors.astype(np.float32)
    for others, terms in templates:
        own_rows = np.array([row_of.get(other, -1) for other in others])
        columns = terms.vectors[:, : vectors.shape[1]].T.astype(np.float32)
        for rows in np.array_split(np.arange(len(names)), -(-len(names) // _PROBES_AT_ONCE)):
            scores = vectors[rows] @ columns
            scores += terms.offsets.astype(np.float32)
            scores[rows[:, None] == own_rows] = -np.inf
            highest = scores.max(axis=1) + probes.offsets[rows]
            for at in np.flatnonzero(highest >= best[rows]):
                best[rows[at]], closest[names[rows[at]]] = highest[at], others[scores[at].argmax()]
    return sorted({(min(pair), max(pair)) for pair in closest.items()})
