"""Galleries, which the server stores as opaque parts, each under its SHA-256 hash.

A write stages new parts, then commits a manifest that names them. Both name the manifest that
they build on, as a search does, and get 409 if it is no longer the newest. A binary body is a
series of fields, each behind its 4-byte little-endian length; a request's first field is JSON.

A token's writes must be signed by the gallery's writer key, which derives from the gallery's key.
"""

import shlex
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, TypeVar

from pydantic import Field

from voxveil._util.framing import pack, unpack
from voxveil.api.bearers import Access
from voxveil.api.operation import (
    SMALL_BODY_BYTES,
    Empty,
    Message,
    Name,
    Operation,
    decode_request,
    encode,
)
from voxveil.cards import Label
from voxveil.errors import ProtocolError

MAX_BLOCKS = 1 << 16
MAX_PARTS_A_CALL = 128
MAX_PART_BYTES = 16 << 20
MAX_TRANSFER_BYTES = 32 << 20

PartId = Annotated[bytes, Field(min_length=32, max_length=32)]
PartIds = Annotated[bytes, Field(min_length=32, max_length=32 * MAX_BLOCKS)]
WriterKey = Annotated[bytes, Field(min_length=32, max_length=32, description="Ed25519.")]
Signature = Annotated[bytes, Field(min_length=64, max_length=64)]
Header = TypeVar("Header", bound=Message)


class GalleryRequest(Message):
    gallery: Name


class HeadRequest(GalleryRequest):
    since: int = Field(0, ge=0, lt=2**63, description="Send the history after this version.")
    known: PartId | None = Field(None, description="Send nothing if this is the newest manifest.")


class FetchPartsRequest(GalleryRequest):
    parts: list[PartId] = Field(min_length=1, max_length=MAX_PARTS_A_CALL)


class StageHeader(GalleryRequest):
    scheme: Label
    base: PartId | None = Field(description="The newest manifest, or null for a new gallery.")
    signature: Signature | None = Field(default=None, description="By the writer key of `base`.")

    def stage_statement(self, part_ids: Iterable[bytes]) -> bytes:
        """What `signature` covers when these parts are staged."""
        return self._statement(b"stage", part_ids)

    def _statement(self, action: bytes, fields: Iterable[bytes]) -> bytes:
        where = self.gallery.encode(), self.scheme.encode(), self.base or b""
        return pack(b"voxveil gallery write 1", action, *where, *fields)


class CommitRequest(StageHeader):
    manifest: PartId
    blocks: PartIds = Field(description="The blocks' ids, joined in order.")
    pages: PartIds
    writer_key: WriterKey | None = Field(default=None, description="It must sign the next write.")

    def commit_statement(self) -> bytes:
        new = self.manifest, self.blocks, self.pages, self.writer_key or b""
        return self._statement(b"commit", new)


class RegisterWriterRequest(GalleryRequest):
    manifest: PartId
    writer_key: WriterKey


class SearchHeader(GalleryRequest):
    manifest: PartId
    model: Annotated[str, Field(max_length=257, pattern=r"^[^\x00]*$")] | None = None


class NewToken(Message):
    id: str
    token: str = Field(repr=False)


class Token(Message):
    id: str
    created: datetime


class Tokens(Message):
    tokens: list[Token]


class RevokeRequest(Message):
    token: str = Field(max_length=128, repr=False, description="The token, or its id.")


def command(words: str, gallery: str) -> str:
    """A `voxveil gallery` command for a message to advise, whole enough to be typed as it is."""
    option = "" if gallery == "default" else f" --gallery {shlex.quote(gallery)}"
    return f"`voxveil gallery {words}{option}`"


def with_header(header: Message, *fields: bytes) -> bytes:
    return pack(encode(header), *fields)


def split_header(kind: type[Header], body: bytes, most: int) -> tuple[Header, list[bytes]]:
    fields = unpack(body)
    if not 1 < len(fields) <= 1 + most or len(fields[0]) > SMALL_BODY_BYTES:
        raise ProtocolError(f"The body must be a short header and 1 to {most} more fields.")
    return decode_request(kind, fields[0]), fields[1:]


HEAD = Operation(
    "/v1/galleries/head",
    HeadRequest,
    bytes,
    Access.GALLERY,
    "Get the newest manifest, and the ids of those that led to it",
)
FETCH_PARTS = Operation(
    "/v1/galleries/fetch", FetchPartsRequest, bytes, Access.GALLERY, "Download parts"
)
STAGE = Operation(
    "/v1/galleries/stage",
    bytes,
    Empty,
    Access.GALLERY,
    "Upload parts, after a header of gallery, scheme and base",
    MAX_TRANSFER_BYTES,
)
COMMIT = Operation(
    "/v1/galleries/commit",
    CommitRequest,
    Empty,
    Access.GALLERY,
    "Make a staged manifest the newest",
    MAX_PART_BYTES,
)
REGISTER_WRITER = Operation(
    "/v1/galleries/writer",
    RegisterWriterRequest,
    Empty,
    Access.KEY,
    "Set the writer key, if this manifest is the newest",
)
SEARCH = Operation(
    "/v1/galleries/search",
    bytes,
    bytes,
    Access.GALLERY,
    "Send a query, after a header of gallery, manifest and model; get a threshold and the answers",
    MAX_PART_BYTES,
)
DELETE_GALLERY = Operation(
    "/v1/galleries/delete", GalleryRequest, Empty, Access.KEY, "Delete a gallery and its tokens"
)
CREATE_TOKEN = Operation(
    "/v1/galleries/tokens/create", GalleryRequest, NewToken, Access.KEY, "Make a gallery token"
)
LIST_TOKENS = Operation(
    "/v1/galleries/tokens/list", GalleryRequest, Tokens, Access.KEY, "List a gallery's tokens"
)
REVOKE_TOKEN = Operation(
    "/v1/galleries/tokens/revoke", RevokeRequest, Empty, Access.KEY, "Revoke a gallery token"
)
OPERATIONS = (
    HEAD, FETCH_PARTS, STAGE, COMMIT, REGISTER_WRITER, SEARCH, DELETE_GALLERY, CREATE_TOKEN,
    LIST_TOKENS, REVOKE_TOKEN,
)  # fmt: skip
