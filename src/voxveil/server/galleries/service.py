"""The operations on galleries: who may call them, and where each is carried out."""

from __future__ import annotations

import io
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from voxveil._util.framing import pack
from voxveil.api import galleries as api
from voxveil.api.operation import Empty
from voxveil.cards import ModelCard
from voxveil.errors import UnauthorizedError
from voxveil.schemes.registry import search_scheme
from voxveil.schemes.search.parts import split_ids
from voxveil.server.applications import Applications, key_id
from voxveil.server.callers import Caller, handles
from voxveil.server.catalogue import Catalogue
from voxveil.server.galleries.shard import Shard
from voxveil.server.galleries.store import GalleryStore, stale
from voxveil.server.policy import Policy
from voxveil.server.store.database import Database

if TYPE_CHECKING:
    from voxveil.server.galleries.cluster import Cluster


class Galleries:
    def __init__(
        self, database: Database, applications: Applications, catalogue: Catalogue, policy: Policy
    ) -> None:
        self._store = GalleryStore(database)
        self._applications = applications
        self._catalogue = catalogue
        self._scanner: Shard | Cluster = Shard(self._store)
        if policy.ray_address:
            from voxveil.server.galleries import cluster

            self._scanner = cluster.Cluster(policy.ray_address, database)

    @handles(api.HEAD)
    def head(self, caller: Caller, request: api.HeadRequest) -> bytes:
        row = self._store.live(_owner(caller, request), request.gallery)
        if row.manifest_id == request.known:
            return b""
        [manifest] = self._store.parts(row.id, [row.manifest_id])
        return pack(manifest, self._store.history(row, request.since))

    @handles(api.FETCH_PARTS)
    def fetch(self, caller: Caller, request: api.FetchPartsRequest) -> bytes:
        row = self._store.live(_owner(caller, request), request.gallery)
        return pack(*self._store.parts(row.id, request.parts))

    @handles(api.STAGE)
    def stage(self, caller: Caller, request: bytes) -> Empty:
        header, parts = api.split_header(api.StageHeader, request, api.MAX_PARTS_A_CALL)
        self._check_write(caller, header)
        self._store.stage(caller, header, parts)
        return Empty()

    @handles(api.COMMIT)
    def commit(self, caller: Caller, request: api.CommitRequest) -> Empty:
        self._check_write(caller, request)
        self._store.commit(caller, request)
        return Empty()

    @handles(api.REGISTER_WRITER)
    def register_writer(self, caller: Caller, request: api.RegisterWriterRequest) -> Empty:
        self._store.register_writer(caller.application_id, request)
        return Empty()

    @handles(api.SEARCH)
    def search(self, caller: Caller, request: bytes) -> bytes:
        header, [query] = api.split_header(api.SearchHeader, request, 1)
        row = self._store.live(_owner(caller, header), header.gallery, header.model)
        self._catalogue.require_scheme(row.scheme)
        if row.manifest_id != header.manifest:
            raise stale()
        answers = self._scanner.scan(row.id, row.scheme, split_ids(row.block_ids), query)
        threshold = ModelCard.model_validate_json(row.card).threshold if row.card else None
        # Touching a large reply's fresh memory is slow, so it is done while the scan goes on.
        reply = io.BytesIO()
        reply.write(pack(b"" if threshold is None else repr(threshold).encode()))
        reply.writelines(map(pack, answers))
        return reply.getvalue()

    @handles(api.DELETE_GALLERY)
    def delete(self, caller: Caller, request: api.GalleryRequest) -> Empty:
        self._store.delete(caller.application_id, request.gallery)
        return Empty()

    @handles(api.CREATE_TOKEN)
    def create_token(self, caller: Caller, request: api.GalleryRequest) -> api.NewToken:
        token = self._applications.issue_gallery_token(caller, request.gallery)
        return api.NewToken(id=key_id(token.digest), token=token.text)

    @handles(api.LIST_TOKENS)
    def list_tokens(self, caller: Caller, request: api.GalleryRequest) -> api.Tokens:
        tokens = [
            api.Token(id=key.id, created=datetime.fromtimestamp(key.created, UTC))
            for key in self._applications.keys()  # noqa: SIM118
            if (key.application_id, key.gallery) == (caller.application_id, request.gallery)
        ]
        return api.Tokens(tokens=tokens)

    @handles(api.REVOKE_TOKEN)
    def revoke_token(self, caller: Caller, request: api.RevokeRequest) -> Empty:
        self._applications.revoke(request.token, caller=caller)
        return Empty()

    def close(self) -> None:
        self._scanner.close()

    def _check_write(self, caller: Caller, header: api.StageHeader) -> None:
        _owner(caller, header)
        self._catalogue.require_scheme(header.scheme)
        search_scheme(header.scheme)  # an allowed scheme may be one for logins


def _owner(caller: Caller, request: api.GalleryRequest) -> str:
    """The application whose gallery the caller may use."""
    if caller.gallery not in (None, request.gallery):
        raise UnauthorizedError("This token is for another gallery.")
    return caller.application_id
