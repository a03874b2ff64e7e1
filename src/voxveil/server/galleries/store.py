"""Galleries in the database. A commit is one transaction, and holds only if its base is newest."""

from collections.abc import Sequence

from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey
from sqlalchemy import (
    Connection,
    and_,
    bindparam,
    delete,
    func,
    insert,
    literal_column,
    select,
    update,
)

from voxveil.api import galleries as api
from voxveil.errors import (
    ConflictError,
    NotAllowedError,
    NotFoundError,
    ProtocolError,
    TooLargeError,
)
from voxveil.schemes.search.parts import part_id, split_ids
from voxveil.server.callers import Caller
from voxveil.server.galleries.tables import galleries, gallery_history, gallery_parts
from voxveil.server.store.database import AnyRow, Database
from voxveil.server.store.tables import access_keys, calibrations

# The blocks, pages and manifest of the live version, and those of the one being staged.
_MAX_PARTS = 2 * (2 * api.MAX_BLOCKS + 1)

_NAMED = and_(
    galleries.c.application_id == bindparam("application"), galleries.c.name == bindparam("gallery")
)
_LIVE = select(galleries).where(_NAMED, galleries.c.version > literal_column("0"))
_CALIBRATION = select(calibrations.c.card).where(
    calibrations.c.application_id == bindparam("application"),
    calibrations.c.model == bindparam("model"),
)
_LIVE_AND_CALIBRATION = _LIVE.add_columns(_CALIBRATION.scalar_subquery().label("card"))


class GalleryStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def live(self, application: str, gallery: str, model: str | None = None) -> AnyRow:
        """The gallery's row, with the application's calibrated `card` for the model, if any."""
        values = {"application": application, "gallery": gallery, "model": model}
        for row in self._database.rows(_LIVE_AND_CALIBRATION, values):
            return row
        raise _not_found(gallery)

    def history(self, row: AnyRow, since: int) -> bytes:
        """The ids of the manifests after version `since`, up to this one."""
        version = gallery_history.c.version
        query = select(gallery_history.c.manifest_id).where(
            gallery_history.c.gallery_id == row.id, version > since, version <= row.version
        )
        return b"".join(entry.manifest_id for entry in self._database.rows(query.order_by(version)))

    def parts(self, gallery_id: int, ids: Sequence[bytes]) -> list[bytes]:
        """A part that has gone was replaced by a commit since the caller learned of it."""
        where = and_(gallery_parts.c.gallery_id == gallery_id, gallery_parts.c.id.in_(ids))
        if len(ids) > 1:
            size = func.length(gallery_parts.c.data)
            sizes = dict(self._database.rows(select(gallery_parts.c.id, size).where(where)))
            if sum(sizes.get(id_, 0) for id_ in ids) > api.MAX_TRANSFER_BYTES:
                raise TooLargeError(f"Fetch at most {api.MAX_TRANSFER_BYTES:,} bytes at once.")
        found = {
            row.id: row.data for row in self._database.rows(select(gallery_parts).where(where))
        }
        if not found.keys() >= set(ids):
            raise stale()
        return [found[id_] for id_ in ids]

    def stage(self, caller: Caller, header: api.StageHeader, parts: Sequence[bytes]) -> None:
        if max(map(len, parts)) > api.MAX_PART_BYTES:
            raise TooLargeError(f"A part can have at most {api.MAX_PART_BYTES:,} bytes.")
        ids = [part_id(part) for part in parts]
        rows = [{"id": id_, "data": part} for id_, part in zip(ids, parts, strict=True)]
        with self._database.write() as connection:
            if header.base is None:
                new = {"application_id": caller.application_id, "name": header.gallery}
                connection.execute(
                    self._database.upsert(galleries).on_conflict_do_nothing(),
                    new | {"version": 0, "scheme": header.scheme, "block_ids": b""},
                )
            gallery_id = _locked_base(connection, caller, header, header.stage_statement(ids)).id
            held = select(func.count()).where(gallery_parts.c.gallery_id == gallery_id)
            if connection.execute(held).scalar_one() + len(rows) > _MAX_PARTS:
                raise TooLargeError(f"A gallery can have at most {api.MAX_BLOCKS:,} blocks.")
            add = self._database.upsert(gallery_parts).values(gallery_id=gallery_id)
            connection.execute(add.on_conflict_do_nothing(), rows)

    def commit(self, caller: Caller, request: api.CommitRequest) -> None:
        """Also deletes every part that the new version does not name, staged ones included."""
        named = {request.manifest, *split_ids(request.blocks), *split_ids(request.pages)}
        with self._database.write() as connection:
            base = _locked_base(connection, caller, request, request.commit_statement())
            own = gallery_parts.c.gallery_id == base.id
            held = set(connection.scalars(select(gallery_parts.c.id).where(own)))
            if not named <= held:
                raise ProtocolError("The commit names a part that has not been staged.")
            if unused := [{"part": id_} for id_ in held - named]:
                one = gallery_parts.c.id == bindparam("part")
                connection.execute(delete(gallery_parts).where(own, one), unused)
            newest = {"version": base.version + 1, "manifest_id": request.manifest}
            connection.execute(insert(gallery_history), newest | {"gallery_id": base.id})
            change = update(galleries).where(galleries.c.id == base.id)
            change = change.values(scheme=request.scheme, writer_key=request.writer_key)
            connection.execute(change.values(block_ids=request.blocks, **newest))
        self._database.scrub()

    def register_writer(self, application: str, request: api.RegisterWriterRequest) -> None:
        row = self.live(application, request.gallery)
        if row.writer_key != request.writer_key:
            same = galleries.c.id == row.id, galleries.c.manifest_id == request.manifest
            with self._database.write() as connection:
                change = update(galleries).where(*same)
                connection.execute(change.values(writer_key=request.writer_key))

    def delete(self, application: str, gallery: str) -> None:
        """Delete a gallery and its tokens."""
        values = {"application": application, "gallery": gallery}
        tokens = access_keys.c.application_id == application, access_keys.c.gallery == gallery
        with self._database.write() as connection:
            if not connection.execute(delete(galleries).where(_NAMED), values).rowcount:
                raise _not_found(gallery)
            connection.execute(delete(access_keys).where(*tokens))
        self._database.scrub()


def _locked_base(
    connection: Connection, caller: Caller, header: api.StageHeader, statement: bytes
) -> AnyRow:
    """The gallery's row, if the caller may build on it."""
    values = {"application": caller.application_id, "gallery": header.gallery}
    row = connection.execute(select(galleries).where(_NAMED).with_for_update(), values).first()
    if row is None or row.manifest_id != header.base:
        raise stale()
    if row.version and row.scheme != header.scheme:
        raise ProtocolError(f"The gallery's scheme is {row.scheme}, and cannot be changed.")
    # An API key may delete the gallery, so it has nothing to prove.
    if row.version and caller.gallery is not None:
        _check_signature(row.writer_key, header, statement)
    return row


def _check_signature(writer_key: bytes | None, header: api.StageHeader, statement: bytes) -> None:
    if writer_key is None:
        raise NotAllowedError(
            "A token cannot change this gallery until the server can tell who holds its key. Run "
            f"{api.command('list', header.gallery)} once with the API key, on a device that has "
            "the gallery's key."
        )
    try:
        VerifyKey(writer_key).verify(statement, header.signature or bytes(64))
    except BadSignatureError:
        raise NotAllowedError(
            "The change is not signed with the gallery's key. If this device has it, upgrade "
            "Voxveil there."
        ) from None


def _not_found(gallery: str) -> NotFoundError:
    start = api.command("add NAME", gallery)
    return NotFoundError(f"There is no gallery {gallery!r}. Start one with {start}.")


def stale() -> ConflictError:
    return ConflictError("Another device has changed the gallery. Try again.")
