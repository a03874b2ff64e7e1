"""Follows a gallery's versions, and lets none through that this device cannot vouch for."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from voxveil.device.gallery import refusals
from voxveil.device.gallery.record import Record, Replica, Sources
from voxveil.device.gallery.remote import Head, Remote, Upload
from voxveil.device.gallery.retry import StaleError, retried
from voxveil.device.storage import Storage
from voxveil.errors import DamagedFileError, NotFoundError, TamperingError, UnauthorizedError
from voxveil.schemes.search.keys import GalleryKey
from voxveil.schemes.search.manifest import Manifest
from voxveil.schemes.search.pages import Page
from voxveil.schemes.search.parts import checked_part, part_id
from voxveil.schemes.search.version import Version


class Tracker:
    """Processes on one device share the record, so each change to it is made under its lock."""

    def __init__(self, remote: Remote, storage: Storage, entry: str, address: str) -> None:
        self._remote, self._storage, self._entry, self._address = remote, storage, entry, address
        self._name = remote.gallery
        self._threads = threading.Lock()
        self._seen: tuple[bytes, Version] | None = None

    def record(self) -> Record:
        saved = self._saved()
        return Record() if saved is None else Record.from_bytes(saved)

    def cached(self) -> Version | None:
        """The version in memory, unless another process has since seen a newer one."""
        seen = self._seen
        return seen[1] if seen and seen[0] == self._saved() else None

    def kept_elsewhere(self) -> list[str]:
        """The other stores for which this device keeps a key."""
        return list(dict.fromkeys(r.label for r in self.record().elsewhere(self._address)))

    @retried
    def newest(self) -> Version:
        """Ask the server. NotFoundError means that neither side knows of the gallery here."""
        with self._locked():
            record, cached = self.record(), self.cached()
            expected = record.expected_at(self._address)
            known = cached.manifest_id if cached else None
            try:
                head = self._remote.head(_earliest(expected), known)
            except NotFoundError:
                own = record.at(self._address)
                if not any(replica.pin.version for replica in ([own] if own else expected)):
                    raise
                raise refusals.vanished(self._name, self._remote.link.address) from None
            if cached and not head.manifest:
                return cached
            return self._follow(record, head, expected)

    def newest_if_any(self) -> Version | None:
        try:
            return self.newest()
        except NotFoundError:
            return None

    @retried
    def join(self, exported: Replica, *, trust: bool) -> None:
        """Nothing changes unless the exported key opens the server's gallery."""
        with self._locked():
            record = self._record_unless_damaged()
            expected = [] if trust else [exported, *record.expected_at(self._address)]
            self._follow(record, self._remote.head(_earliest(expected), None), expected, exported)

    @retried
    def trust(self) -> None:
        """Accept the server's version if a key opens it, or accept that it has none."""
        with self._locked():
            record = self.record()
            try:
                self._follow(record, self._remote.head(0, None), [])
            except NotFoundError:
                if not record.keys:
                    raise
                self._save(record.displacing(self._address))

    def commit(self, upload: Upload, version: Version, sources: Sources | None) -> None:
        """Make a staged version the newest, or raise StaleError."""
        with self._locked():
            record = self.record()
            own = record.at(self._address) or Replica(self._address)
            if own.pin != version.manifest.previous:
                raise StaleError
            # Written first, so that a new key is never lost and a disk that fails changes nothing.
            key = version.key.to_bytes()
            record = replace(record, sources=sources or record.sources)
            self._save(record.holding(replace(own, keys=tuple(dict.fromkeys([*own.keys, key])))))
            upload.commit(version)
            record = record.holding(Replica(self._address, (key,), version.pin))
            self._save(record)
            self._seen = record.to_bytes(), version

    def delete(self) -> None:
        """Delete the gallery. Its key goes too only if the store showed that it held that one."""
        try:
            shown = self.newest().key.to_bytes()
        except (DamagedFileError, NotFoundError, TamperingError, UnauthorizedError):
            shown = None
        with self._locked():
            record = self._record_unless_damaged()
            self._remote.delete()
            if not (record.keys or self._is_damaged()):
                return  # a file whose wrapping key is lost reads as absent, and may open again
            if (own := record.at(self._address)) and shown in own.keys:
                record = record.without(own)
            self._save(record.displacing(self._address))

    def forget(self) -> bool:
        """Destroy the record, and say whether there was one."""
        with self._locked():
            existed = self._is_damaged() or self._saved() is not None
            self._save(Record())
        return existed

    def forget_elsewhere(self) -> None:
        self.newest_if_any()  # a mistyped address is an error, and not the one to keep
        with self._locked():
            record = self.record()
            if (own := record.at(self._address)) is None:
                raise NotFoundError(f"This device has not used {self._name!r} here.")
            self._save(replace(record, replicas=(own,)))

    def _follow(
        self, record: Record, head: Head, expected: list[Replica], exported: Replica | None = None
    ) -> Version:
        """Check the server's version and pin it. With nothing `expected`, any history will do."""
        keys = exported.keys if exported else record.keys
        known = [replica for replica in (*record.replicas, exported) if replica and replica.keys]
        key, manifest = self._unseal(head.manifest, keys, known, exported)
        saved, manifest_id = key.to_bytes(), part_id(head.manifest)
        pin = manifest.previous.after(manifest_id)

        ancestors = [replica for replica in known if head.follows(replica.pin, pin)]
        for replica in expected:
            if replica not in ancestors:
                raise refusals.diverged(self._name, replica.pin, pin, importing=bool(exported))
        # Whoever was shut out by a new key can still seal a manifest under the old one.
        latest = max((replica.pin.version for replica in ancestors), default=0)
        seen_at = [replica.pin.version for replica in ancestors if saved in replica.keys]
        if (expected or seen_at) and latest not in seen_at:
            raise refusals.wrong_key(self._name, importing=bool(exported))

        version = Version(key, manifest, manifest_id, self._pages(key, manifest))
        self._keep(version, record, ancestors)
        return version

    def _keep(self, version: Version, before: Record, ancestors: list[Replica]) -> None:
        own = before.at(self._address)
        # Until the gallery moves on, a commit under another of the keys may still arrive.
        keys = own.keys if own and own.pin == version.pin else (version.key.to_bytes(),)
        record = before if own in ancestors else before.displacing(self._address)
        record = record.without(*(r for r in ancestors if r.address == self._address))
        record = record.holding(Replica(self._address, keys, version.pin))
        if self._is_damaged() or record.to_bytes() != self._saved():
            self._save(record)
        if self._seen is None:
            self._remote.register_writer(version)
        self._seen = record.to_bytes(), version

    def _unseal(
        self, sealed: bytes, keys: Sequence[bytes], known: list[Replica], exported: Replica | None
    ) -> tuple[GalleryKey, Manifest]:
        for saved in keys:
            with suppress(TamperingError):
                key = self._key(saved)
                return key, Manifest.unseal(key, sealed)
        if any(replica.pin.version for replica in known):
            raise refusals.wrong_key(self._name, importing=bool(exported))
        raise refusals.no_key(self._name)

    def _key(self, saved: bytes) -> GalleryKey:
        if self._seen and self._seen[1].key.to_bytes() == saved:
            return self._seen[1].key
        return GalleryKey.from_bytes(saved)

    def _pages(self, key: GalleryKey, manifest: Manifest) -> tuple[Page, ...]:
        """All of them, always: fetching only the winner's page would give the winner away."""
        pages: dict[bytes, Page] = {}
        if self._seen:
            pages.update(zip(self._seen[1].manifest.page_ids, self._seen[1].pages, strict=True))
        missing = [id_ for id_ in manifest.page_ids if id_ not in pages]
        for id_, sealed in zip(missing, self._remote.parts(missing), strict=True):
            pages[id_] = Page.unseal(key, checked_part(sealed, id_))
        return tuple(pages[id_] for id_ in manifest.page_ids)

    def _saved(self) -> bytes | None:
        try:
            return self._storage.read(self._entry)
        except DamagedFileError as error:
            raise refusals.damaged(self._name, error) from None

    def _is_damaged(self) -> bool:
        try:
            self._saved()
        except DamagedFileError:
            return True
        return False

    def _record_unless_damaged(self) -> Record:
        return Record() if self._is_damaged() else self.record()

    def _save(self, record: Record) -> None:
        if record.keys:
            self._storage.write(self._entry, record.to_bytes())
        else:
            self._seen = None
            self._storage.remove(self._entry)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._threads, self._storage.lock(self._entry):
            yield


def _earliest(replicas: list[Replica]) -> int:
    return min((replica.pin.version for replica in replicas), default=0)
