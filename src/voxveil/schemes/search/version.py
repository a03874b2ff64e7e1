"""One version of a gallery as its key holder sees it, and the ranking of a search over it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil.schemes.search.contract import Search, Terms
from voxveil.schemes.search.keys import GalleryKey
from voxveil.schemes.search.manifest import Manifest, Pin
from voxveil.schemes.search.pages import Page


@dataclass(frozen=True)
class Candidate:
    speaker: str
    score: float


@dataclass(frozen=True, eq=False, repr=False)
class Version:
    key: GalleryKey
    manifest: Manifest
    manifest_id: bytes
    pages: tuple[Page, ...]

    @cached_property
    def pin(self) -> Pin:
        return self.manifest.previous.after(self.manifest_id)

    @cached_property
    def voices(self) -> int:
        return len(self._side_info) - len(self._free)

    def names(self) -> Iterator[str]:
        return (name for page in self.pages for name in page.names if name)

    def holding(self, names: Iterable[str]) -> set[str]:
        """Those of the names that are in the gallery."""
        wanted = set(names)
        return set().union(*(wanted.intersection(page.names) for page in self.pages))

    def start_search(self, probe: Terms) -> Search:
        return self.key.cipher.search(probe, self.manifest.capacity, self.manifest.digest)

    def rank(self, search: Search, reply: bytes, top: int) -> list[Candidate]:
        """The best `top` voices, best first."""
        scores = search.scores(reply, self._side_info)
        scores[self._free] = -np.inf
        count = min(top, self.voices)
        best = np.argpartition(scores, -count)[len(scores) - count :]
        found = [Candidate(self._name(row), float(scores[row])) for row in best]
        return sorted(found, key=lambda candidate: (-candidate.score, candidate.speaker))

    def _name(self, row: int) -> str:
        number, offset = divmod(row, self.manifest.capacity)
        return self.pages[number].names[offset]

    @cached_property
    def _side_info(self) -> Floats:
        return np.concatenate([page.side_info for page in self.pages])

    @cached_property
    def _free(self) -> Integers:
        return np.concatenate(
            [page.free + n * self.manifest.capacity for n, page in enumerate(self.pages)]
        )
