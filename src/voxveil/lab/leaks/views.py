"""What a party sees, turned into numbers that an attack can compare."""

from collections.abc import Sequence

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil.models.lda import unit

View = bytes | Floats
_COLUMNS_AT_ONCE = 4096
_STRETCH = 128
# Enough views to find a leak in, at a cost that grows with their square.
_SEARCHED = 200
_STANDARD_ERRORS = 6


def voiceprints(probes: Sequence[Floats]) -> Floats:
    """One row a probe: an embedding as it is, and frames by their mean and spread."""
    return np.array([p if p.ndim == 1 else np.r_[p.mean(0), p.std(0)] for p in probes], np.float64)


def unprotected(probes: Sequence[Floats]) -> list[bytes]:
    """What a system without protection would store or send."""
    return [row.astype("<f4").tobytes() for row in voiceprints(probes)]


def with_leak(views: Sequence[View], probes: Sequence[Floats]) -> list[Floats]:
    """The control: the same views, each with its voiceprint slipped in unprotected."""
    pairs = zip(unprotected(probes), views, strict=True)
    return [np.concatenate([_numbers(leak), _numbers(view)]) for leak, view in pairs]


def likeness(views: Sequence[View], probes: Sequence[Floats]) -> Floats:
    """The cosine between every two views, with each position standardised across them.

    Bytes are read one by one, and longer views are cut to the shortest. A small leak would drown
    in a long ciphertext, but a real attacker knows the format. So if any stretches follow the
    voices of `probes` beyond all luck, only those are read.
    """
    rows = list(map(_numbers, views))
    length = min(map(len, rows))
    read = _telling([row[:length] for row in rows[:_SEARCHED]], probes[:_SEARCHED])
    read = read if len(read) else np.arange(length)
    products = np.zeros((len(rows), len(rows)))
    for part in np.array_split(read, 1 + len(read) // _COLUMNS_AT_ONCE):
        columns = _standardised(np.array([row.take(part) for row in rows]))
        products += columns.T @ columns
    lengths = np.sqrt(products.diagonal()).clip(min=1e-12)
    cosines: Floats = products / np.outer(lengths, lengths)
    return cosines


def _telling(rows: Sequence[Floats], probes: Sequence[Floats]) -> Integers:
    """The positions in stretches that follow the voices."""
    matrix, kinship = np.array(rows), _kinship(probes)
    stretches = np.array_split(matrix, range(_STRETCH, matrix.shape[1], _STRETCH), axis=1)
    follow = np.array([_follows(_standardised(stretch), kinship) for stretch in stretches])
    return np.flatnonzero(follow.repeat(_STRETCH)[: matrix.shape[1]])


def _kinship(probes: Sequence[Floats]) -> Floats:
    """How much more alike than usual every two voiceprints are, with a norm of one."""
    truth = voiceprints(probes)
    directions = unit(truth - truth.mean(0))
    cosines, others = directions @ directions.T, ~np.eye(len(truth), dtype=bool)
    excess = (cosines - cosines[others].mean()) * others
    return unit(excess.ravel()).reshape(excess.shape)


def _follows(columns: Floats, kinship: Floats) -> bool:
    """Whether views agree more on these positions where their voiceprints do."""
    # If the views were shuffled, the agreement would average zero, with about this deviation.
    luck = np.sqrt(2) * np.linalg.norm(columns @ columns.T) / (len(kinship) - 1)
    return bool(np.vdot(columns @ kinship, columns) > _STANDARD_ERRORS * luck)


def _standardised(stretch: Floats) -> Floats:
    """A row for each position."""
    return unit((stretch - stretch.mean(0, np.float64)).T)


def _numbers(view: View) -> Floats:
    return np.frombuffer(view, np.uint8) if isinstance(view, bytes) else view.ravel()
