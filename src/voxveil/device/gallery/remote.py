"""The calls that a device makes for one gallery. Nothing that they return is trusted yet."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from voxveil._util.framing import unpack
from voxveil.api import galleries as api
from voxveil.api.bearers import Access, Bearer
from voxveil.api.operation import Operation, Request, Response
from voxveil.device.gallery.retry import StaleError
from voxveil.device.link import Link
from voxveil.errors import ConflictError, ProtocolError, TamperingError, VoxveilError
from voxveil.schemes.search.contract import Striped
from voxveil.schemes.search.manifest import Pin
from voxveil.schemes.search.parts import part_id, split_ids
from voxveil.schemes.search.version import Version

# Proxies commonly refuse a body over 1 MiB, so only a part that is larger itself makes one.
_MODEST_BYTES = 1_000_000

_Write = TypeVar("_Write", bound=api.StageHeader)


@dataclass(frozen=True, repr=False)
class Head:
    """The sealed manifest, empty if the known one is newest, and the ids of those after `since`."""

    manifest: bytes
    since: int
    history: Sequence[bytes]

    def follows(self, earlier: Pin, newest: Pin) -> bool:
        skipped = earlier.version - self.since
        return skipped >= 0 and earlier.leads_to(newest, self.history[skipped:])


class Remote:
    def __init__(self, link: Link, gallery: str, bearer: Bearer | None) -> None:
        self.link, self.gallery, self._bearer = link, gallery, bearer

    def call(self, operation: Operation[Request, Response], request: Request) -> Response:
        try:
            return self.link.call(operation, request, self._bearer)
        except ConflictError:
            if operation.access is Access.GALLERY:
                raise StaleError from None
            raise

    def head(self, since: int, known: bytes | None) -> Head:
        reply = self.call(api.HEAD, api.HeadRequest(gallery=self.gallery, since=since, known=known))
        with _parsing():
            manifest, history = unpack(reply, 2) if reply else (b"", b"")
            return Head(manifest, since, split_ids(history))

    def delete(self) -> None:
        self.call(api.DELETE_GALLERY, api.GalleryRequest(gallery=self.gallery))

    def parts(self, ids: Sequence[bytes]) -> Iterator[bytes]:
        for start in range(0, len(ids), api.MAX_PARTS_A_CALL):
            some = list(ids[start : start + api.MAX_PARTS_A_CALL])
            reply = self.call(
                api.FETCH_PARTS, api.FetchPartsRequest(gallery=self.gallery, parts=some)
            )
            with _parsing():
                parts = unpack(reply, len(some))
            yield from parts

    def part(self, id_: bytes) -> bytes:
        return next(self.parts([id_]))

    def register_writer(self, version: Version) -> None:
        """Let tokens write to a gallery whose last commit named no writer key."""
        if self._bearer is None:
            request = api.RegisterWriterRequest(
                gallery=self.gallery,
                manifest=version.manifest_id,
                writer_key=version.key.writer_key,
            )
            with suppress(VoxveilError):  # a database that cannot be written can still be searched
                self.call(api.REGISTER_WRITER, request)

    def search(
        self, version: Version, query: bytes, model: str | None
    ) -> tuple[float | None, bytes]:
        """The server's calibrated threshold for the model, if it has one, and its reply."""
        header = api.SearchHeader(gallery=self.gallery, manifest=version.manifest_id, model=model)
        scheme, blocks = version.key.scheme, len(version.pages)
        ask = partial(self._ask, header, blocks)
        networked = self.link.address.startswith(("http://", "https://"))
        if networked and isinstance(scheme, Striped) and len(stripes := scheme.split(query)) > 1:
            with ThreadPoolExecutor(2) as pool:
                thresholds, replies = zip(*pool.map(ask, stripes), strict=True)
            with _parsing():
                return thresholds[0], scheme.join(replies, blocks)
        return ask(query)

    def _ask(
        self, header: api.SearchHeader, blocks: int, query: bytes
    ) -> tuple[float | None, bytes]:
        answer = self.call(api.SEARCH, api.with_header(header, query))
        with _parsing():
            text, *answers = unpack(answer, 1 + blocks)
            threshold = float(text) if text else None
            if not math.isfinite(threshold or 0):
                raise ValueError
        return threshold, b"".join(answers)


class Upload:
    """Sends the parts of one write in few calls, each signed with the key of the base."""

    def __init__(self, remote: Remote, scheme: str, base: Version | None) -> None:
        self._remote, self._base = remote, base
        base_id = base.manifest_id if base else None
        self._header = api.StageHeader(gallery=remote.gallery, scheme=scheme, base=base_id)
        self._parts: list[bytes] = []

    def add(self, part: bytes) -> None:
        sizes = [*map(len, self._parts), len(part)]
        limit = _MODEST_BYTES if max(sizes) <= _MODEST_BYTES else api.MAX_PART_BYTES
        if len(sizes) > api.MAX_PARTS_A_CALL or sum(sizes) > limit:
            self.flush()
        self._parts.append(part)

    def flush(self) -> None:
        header = self._signed(self._header, self._header.stage_statement(map(part_id, self._parts)))
        self._remote.call(api.STAGE, api.with_header(header, *self._parts))
        self._parts = []

    def commit(self, version: Version) -> None:
        request = api.CommitRequest(
            **dict(self._header),
            manifest=version.manifest_id,
            blocks=b"".join(version.manifest.block_ids),
            pages=b"".join(version.manifest.page_ids),
            writer_key=version.key.writer_key,
        )
        self._remote.call(api.COMMIT, self._signed(request, request.commit_statement()))

    def _signed(self, message: _Write, statement: bytes) -> _Write:
        signature = self._base.key.sign(statement) if self._base else None
        return message.model_copy(update={"signature": signature})


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except (ProtocolError, ValueError):
        raise TamperingError("The server's reply about the gallery is malformed.") from None
