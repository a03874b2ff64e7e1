"""The keyless half of AGREE, which the poster calls the device: scores from masked rows."""

import weakref
from typing import Protocol

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.errors import ProtocolError

_MISMATCH = "The query does not fit the gallery's records."


class Matching(Protocol):
    def folded(self, records: Floats, query: Floats) -> Floats:
        """M₁η̂ of each record."""

    def scores(self, records: Floats, query: Floats) -> Floats: ...


class RepairedMatching:
    def folded(self, records: Floats, query: Floats) -> Floats:
        return records

    def scores(self, records: Floats, query: Floats) -> Floats:
        if records.shape[1] != len(query):
            raise ProtocolError(_MISMATCH)
        return records @ query


class PublishedMatching:
    """C_H never changes, so C_i·C_H is computed once and kept as long as its records live."""

    def __init__(self) -> None:
        self._folds: dict[int, tuple[bytes, Floats]] = {}

    def folded(self, records: Floats, query: Floats) -> Floats:
        size = len(query) // 2
        if (len(query), records.shape[1]) != (2 * size + 1, size**2 + 1):
            raise ProtocolError(_MISMATCH)
        opener, known = query[size:-1], self._folds.get(id(records))
        if known is None:
            weakref.finalize(records, self._folds.pop, id(records), None)
        if known is None or known[0] != opener.tobytes():
            known = opener.tobytes(), matrices(records) @ opener
            self._folds[id(records)] = known
        return known[1]

    def scores(self, records: Floats, query: Floats) -> Floats:
        products = self.folded(records, query) @ query[: len(query) // 2]
        return np.asarray(products + records[:, -1] + query[-1])


def matrices(records: Floats) -> Floats:
    """The C_i of published records."""
    size = round((records.shape[1] - 1) ** 0.5)
    return records[:, :-1].reshape(-1, size, size)
