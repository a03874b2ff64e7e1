"""Blocks kept in memory for scanning. The database stays the only place where they are stored."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from voxveil._util.cores import cores
from voxveil.errors import ProtocolError, TamperingError
from voxveil.schemes.registry import search_scheme
from voxveil.server.galleries.store import GalleryStore

if TYPE_CHECKING:
    from voxveil.schemes.search.contract import Array, SearchScheme

# The gallery being searched is always held whole. This is for all the others together.
IDLE_BYTES = 1 << 30


@dataclass
class _Held:
    blocks: dict[bytes, Array] = field(default_factory=dict)
    size: int = 0
    loading: threading.Lock = field(default_factory=threading.Lock)


class Shard:
    """Blocks are known by their hashes, so a change loads only those that are new."""

    def __init__(self, store: GalleryStore) -> None:
        self._store = store
        self._galleries: OrderedDict[tuple[int, str], _Held] = OrderedDict()
        self._lock = threading.Lock()

    def scan(
        self, gallery_id: int, scheme_name: str, block_ids: Sequence[bytes], query: bytes
    ) -> Iterable[bytes]:
        """One answer for each block."""
        scheme = search_scheme(scheme_name)
        return scheme.scan(self._blocks(gallery_id, scheme, block_ids), query, cores())

    def close(self) -> None:
        with self._lock:
            self._galleries.clear()

    def _blocks(self, gallery_id: int, scheme: SearchScheme, ids: Sequence[bytes]) -> list[Array]:
        key = gallery_id, scheme.name
        with self._lock:
            held = self._galleries.setdefault(key, _Held())
            self._galleries.move_to_end(key)
        with held.loading:
            if held.blocks.keys() != set(ids):
                self._release_idle()
                # Old blocks go before new ones come, so that a rewrite never doubles the memory.
                held.blocks = {id_: held.blocks[id_] for id_ in ids if id_ in held.blocks}
                for id_ in ids:
                    if id_ not in held.blocks:
                        held.blocks[id_] = self._load(gallery_id, scheme, id_)
                held.size = sum(block.nbytes for block in held.blocks.values())
            return [held.blocks[id_] for id_ in ids]

    def _load(self, gallery_id: int, scheme: SearchScheme, block_id: bytes) -> Array:
        try:
            return scheme.load(*self._store.parts(gallery_id, [block_id]))
        except ProtocolError as error:
            raise TamperingError("A stored block is damaged. Restore the database.") from error

    def _release_idle(self) -> None:
        with self._lock:
            idle = list(self._galleries.items())[:-1]
            size = sum(held.size for _, held in idle)
            for key, held in idle:
                if size <= IDLE_BYTES:
                    break
                size -= held.size
                del self._galleries[key]
