"""The next version of a gallery, built a block at a time so that memory stays flat.

Adding and removing are one operation: decrypt a block, set or zero rows, and encrypt it afresh.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import accumulate, chain, takewhile
from typing import TYPE_CHECKING

import numpy as np

from voxveil._util.progress import Progress, no_progress
from voxveil.schemes.search.keys import GalleryKey
from voxveil.schemes.search.manifest import Contents, Manifest, Pin
from voxveil.schemes.search.pages import FREE, Page
from voxveil.schemes.search.parts import checked_part, part_id
from voxveil.schemes.search.version import Version

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil.schemes.search.contract import Array, Terms

_QUICK_VOICES = 10_000

Fetch = Callable[[bytes], bytes]
"""Downloads the part with this id."""
Stage = Callable[[bytes], None]
"""Uploads a part, which counts only once a manifest that names it is committed."""


@dataclass(frozen=True, repr=False)
class Entries:
    """Voices as a scheme has encoded them."""

    names: Sequence[str]
    rows: Array
    side_info: Floats

    def part(self, which: slice) -> Entries:
        return Entries(self.names[which], self.rows[which], self.side_info[which])


class EntryQueue:
    """Voices that still need a row, drawn from their source as they are taken."""

    def __init__(self, batches: Iterable[Entries]) -> None:
        self._batches = (batch for batch in batches if len(batch.names))
        self.batch = next(self._batches, None)

    def take(self, rows: int, room: int) -> Iterator[Entries]:
        """As many as fit in this many rows and this many bytes of names."""
        while self.batch is not None:
            sizes = accumulate(len(name.encode()) for name in self.batch.names[:rows])
            fitting = list(takewhile(room.__ge__, sizes))
            if not fitting:
                return
            count = len(fitting)
            taken, rest = self.batch.part(slice(count)), self.batch.part(slice(count, None))
            self.batch = rest if len(rest.names) else next(self._batches, None)
            rows, room = rows - count, room - fitting[-1]
            yield taken


class VersionBuilder:
    """Changes to `base`, or a new gallery if there is none.

    Every block is rewritten when the key is new, or when `voices` have outgrown the layout.
    """

    def __init__(
        self,
        base: Version | None,
        key: GalleryKey,
        voices: int,
        fetch: Fetch,
        stage: Stage,
        progress: Progress = no_progress,
    ) -> None:
        self._base, self._key, self._fetch, self._stage = base, key, fetch, stage
        self._progress = progress
        self._capacity = key.scheme.capacity(voices)
        self._block_ids: list[bytes] = []
        self._page_ids: list[bytes] = []
        self._pages: list[Page] = []
        self._digest = b""
        if base and base.key is key and self._capacity <= base.manifest.capacity:
            self._capacity, self._digest = base.manifest.capacity, base.manifest.digest
            self._block_ids += base.manifest.block_ids
            self._page_ids += base.manifest.page_ids
            self._pages += base.pages

    def apply(self, removed: Set[str], added: Iterable[tuple[Sequence[str], Terms]]) -> None:
        """Remove some names, and add batches of voices whose names are then not in the gallery."""
        entries: Iterable[Entries] = (
            Entries(names, *self._key.cipher.encode(terms)) for names, terms in added
        )
        base = self._base
        if base and not self._pages:
            entries = chain(stored_entries(base, self._fetch, self._progress, removed), entries)
        queue = EntryQueue(entries)
        if base:
            for number in range(len(self._pages)):
                self._update(base, number, removed, queue)
        while queue.batch is not None:
            self._append(queue)
        if base and not self._pages:
            # A gallery keeps one block, so that searching an empty one is nothing special.
            _, rows = _download(base, 0, self._fetch)
            self._write(0, None, self._blank(rows[0]), Page.empty(self._capacity))

    def finish(self, contents: Contents) -> tuple[Version, bytes]:
        """The new version and its sealed manifest."""
        previous = self._base.pin if self._base else Pin()
        ids = tuple(self._block_ids), tuple(self._page_ids)
        manifest = Manifest(previous, contents, self._capacity, *ids, self._digest)
        sealed = manifest.seal(self._key)
        return Version(self._key, manifest, part_id(sealed), tuple(self._pages)), sealed

    def _update(self, base: Version, number: int, removed: Set[str], queue: EntryQueue) -> None:
        page = self._pages[number]
        leaving = bool(removed) and not removed.isdisjoint(page.names)
        if leaving:
            page = _without(page, removed)
        arriving = list(queue.take(len(page.free), page.room))
        if leaving or arriving:
            self._fill(number, *_download(base, number, self._fetch), page, arriving)

    def _append(self, queue: EntryQueue) -> None:
        page = Page.empty(self._capacity)
        arriving = list(queue.take(self._capacity, page.room))
        self._fill(len(self._pages), None, self._blank(arriving[0].rows[0]), page, arriving)

    def _fill(
        self, number: int, old: bytes | None, rows: Array, page: Page, arriving: list[Entries]
    ) -> None:
        names, rows, side_info, free = (
            list(page.names),
            rows.copy(),
            page.side_info.copy(),
            page.free,
        )
        rows[free] = 0
        for entries in arriving:
            taken, free = np.split(free, [len(entries.names)])
            rows[taken], side_info[taken] = entries.rows, entries.side_info
            for row, name in zip(taken.tolist(), entries.names, strict=True):
                names[row] = name
        self._write(number, old, rows, Page.of(names, side_info))

    def _write(self, number: int, old: bytes | None, rows: Array, page: Page) -> None:
        block, sealed_page = self._key.cipher.encrypt(rows), page.seal(self._key)
        self._digest = self._key.cipher.digest(self._digest, number, old, block)
        self._stage(block)
        self._stage(sealed_page)
        # Assigning to a slice replaces a block or appends one.
        where = slice(number, number + 1)
        self._block_ids[where], self._page_ids[where] = [part_id(block)], [part_id(sealed_page)]
        self._pages[where] = [page]

    def _blank(self, row: Array) -> Array:
        return np.zeros((self._capacity, len(row)), row.dtype)


def stored_entries(
    base: Version, fetch: Fetch, progress: Progress, without: Set[str] = frozenset()
) -> Iterator[Entries]:
    """The voices of a version, decrypted a block at a time."""
    for number, page in enumerate(base.pages):
        _, rows = _download(base, number, fetch)
        kept = [row for row, name in enumerate(page.names) if name and name not in without]
        yield Entries([page.names[row] for row in kept], rows[kept], page.side_info[kept])
        if base.voices > _QUICK_VOICES:
            progress("Rewriting the gallery", number + 1, len(base.pages))


def stored_terms(base: Version, fetch: Fetch, name: str) -> Terms:
    """One voice of a version, which must hold it. Only its block is fetched."""
    number, page = next((at, page) for at, page in enumerate(base.pages) if name in page.names)
    row = [page.names.index(name)]
    return base.key.cipher.decode(_download(base, number, fetch)[1][row], page.side_info[row])


def _download(base: Version, number: int, fetch: Fetch) -> tuple[bytes, Array]:
    block_id = base.manifest.block_ids[number]
    block = checked_part(fetch(block_id), block_id)
    return block, base.key.cipher.decrypt(block)


def _without(page: Page, removed: Set[str]) -> Page:
    side_info = page.side_info.copy()
    side_info[[name in removed for name in page.names]] = np.nan
    return Page.of([FREE if name in removed else name for name in page.names], side_info)
