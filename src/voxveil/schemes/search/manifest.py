"""The manifest: what the key holder knows of one version of a gallery, sealed on the server.

It names every block and page by its hash, and every earlier manifest through a hash chain. Its
size follows only the layout and the number of blocks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from pydantic import BaseModel, ConfigDict

from voxveil._util.framing import pack, unpack
from voxveil.schemes.search.keys import GalleryKey
from voxveil.schemes.search.parts import ID_BYTES, part_id, split_ids

# Room for the longest labels that a model card allows.
_HEADER_BYTES = 2048


class Contents(BaseModel):
    """What a gallery's vectors are, and how they are scored."""

    model_config = ConfigDict(frozen=True)

    dimension: int
    model_name: str | None = None
    model_identity: str | None = None
    plda_identity: str | None = None
    security: int | None = None


class _Header(BaseModel):
    version: int
    places: int  # the capacity, under the name that format 1 gives it
    contents: Contents


@dataclass(frozen=True)
class Pin:
    """A version, and a hash that covers its manifest and all before it."""

    version: int = 0
    chain: bytes = bytes(ID_BYTES)

    def after(self, manifest_id: bytes) -> "Pin":
        return Pin(self.version + 1, part_id(self.chain + manifest_id))

    def leads_to(self, newest: "Pin", manifest_ids: Sequence[bytes]) -> bool:
        """Whether `newest` is this version followed by these manifests."""
        return reduce(Pin.after, manifest_ids, self) == newest


@dataclass(frozen=True, repr=False)
class Manifest:
    previous: Pin
    contents: Contents
    capacity: int
    block_ids: tuple[bytes, ...] = ()
    page_ids: tuple[bytes, ...] = ()
    digest: bytes = b""

    def seal(self, key: GalleryKey) -> bytes:
        header = _Header(
            version=self.previous.version, places=self.capacity, contents=self.contents
        )
        padded = header.model_dump_json().encode().ljust(_HEADER_BYTES)
        ids = b"".join(self.block_ids), b"".join(self.page_ids)
        return key.seal(b"manifest", pack(padded, self.previous.chain, *ids, self.digest))

    @classmethod
    def unseal(cls, key: GalleryKey, sealed: bytes) -> "Manifest":
        padded, chain, blocks, pages, digest = unpack(key.unseal(b"manifest", sealed), 5)
        header = _Header.model_validate_json(padded)
        previous = Pin(header.version, chain)
        ids = split_ids(blocks), split_ids(pages)
        return cls(previous, header.contents, header.places, *ids, digest)
