"""Follows a gallery's versions, and lets none through that this device cannot vouch for."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from voxveil.device.gallery.record import Record, Sources
from voxveil.device.gallery.remote import Remote, Upload
from voxveil.device.gallery.retry import StaleError, retried
from voxveil.device.storage import Storage
from voxveil.errors import (
    DamagedFileError,
    NotFoundError,
    TamperingError,
    UnauthorizedError,
)
from voxveil.schemes.search.keys import GalleryKey
from voxveil.schemes.search.manifest import Manifest, Pin
from voxveil.schemes.search.pages import Page
from voxveil.schemes.search.parts import checked_part, part_id
from voxveil.schemes.search.version import Version


class Tracker:
    """Processes on one device share the record, so each change to it is made under its lock."""

    def __init__(self, remote: Remote, storage: Storage, entry: str) -> None:
        self._remote, self._storage, self._entry = remote, storage, entry
        self._threads = threading.Lock()
        self._seen: tuple[bytes, Version] | None = None

    def record(self) -> Record:
        saved = self._saved()
        return Record() if saved is None else Record.from_bytes(saved)

    def cached(self) -> Version | None:
        """The version in memory, unless another process has since seen a newer one."""
        seen = self._seen
        return seen[1] if seen and seen[0] == self._saved() else None

    @retried
    def newest(self) -> Version:
        """Ask the server. NotFoundError means that neither side knows of the gallery."""
        with self._locked():
            record, cached = self.record(), self.cached()
            try:
                head = self._remote.head(record.pin.version, cached.manifest_id if cached else None)
            except NotFoundError:
                if not record.pin.version:
                    raise
                raise TamperingError(
                    f"The server has no gallery {self._remote.gallery!r}, though this device has "
                    "used it. Check which server and database this is. If it was deleted on "
                    "purpose, drop its key with `voxveil gallery forget`."
                ) from None
            if cached and not head:
                return cached
            version = self._open(head, record.keys, [record.pin])
            # Until the gallery moves on, a commit under another of the keys may still arrive.
            return self._keep(version, record, all_keys=version.pin == record.pin)

    def newest_if_any(self) -> Version | None:
        try:
            return self.newest()
        except NotFoundError:
            return None

    @retried
    def join(self, exported: Record) -> None:
        """Nothing changes unless a key opens the server's gallery, and both pins lead to it."""
        with self._locked():
            own = Record() if self._is_damaged() else self.record()
            pins = [exported.pin, own.pin]
            head = self._remote.head(min(pin.version for pin in pins), None)
            self._keep(self._open(head, (*exported.keys, *own.keys), pins), own)

    @retried
    def trust(self) -> None:
        """Drop the pin for that of the server's version, if a key opens it."""
        with self._locked():
            record = self.record()
            self._keep(self._open(self._remote.head(0, None), record.keys, [Pin()]), record)

    def commit(self, upload: Upload, version: Version, sources: Sources | None) -> None:
        """Make a staged version the newest, or raise StaleError."""
        with self._locked():
            record = self.record()
            if record.pin != version.manifest.previous:
                raise StaleError
            # Written first, so that a new key is never lost and a disk that fails changes nothing.
            keys = tuple(dict.fromkeys([*record.keys, version.key.to_bytes()]))
            record = Record(keys, record.pin, sources or record.sources)
            self._storage.write(self._entry, record.to_bytes())
            upload.commit(version)
            self._keep(version, record)

    def forget(self) -> bool:
        """Destroy the record, and say whether there was one."""
        with self._locked():
            self._seen = None
            existed = self._is_damaged() or self._saved() is not None
            self._storage.remove(self._entry)
        return existed

    def _saved(self) -> bytes | None:
        try:
            return self._storage.read(self._entry)
        except DamagedFileError as error:
            raise DamagedFileError(
                f"{error} It holds the key of the gallery {self._remote.gallery!r}. Restore it "
                "from a backup, or from an export with `voxveil gallery import-key`."
            ) from None

    def _is_damaged(self) -> bool:
        try:
            self._saved()
        except DamagedFileError:
            return True
        return False

    def _open(
        self, head: tuple[bytes, Sequence[bytes]] | None, keys: Sequence[bytes], pins: Sequence[Pin]
    ) -> Version:
        sealed, history = head or (b"", ())
        key, manifest = self._unseal(sealed, keys, joined=any(pin.version for pin in pins))
        manifest_id, since = part_id(sealed), min(pin.version for pin in pins)
        for pin in pins:
            pin.check_leads_to(manifest.previous.after(manifest_id), history[pin.version - since :])
        version = Version(key, manifest, manifest_id, self._pages(key, manifest))
        if self._seen is None:
            self._remote.register_writer(version)
        return version

    def _unseal(
        self, sealed: bytes, keys: Sequence[bytes], *, joined: bool
    ) -> tuple[GalleryKey, Manifest]:
        for saved in keys:
            with suppress(TamperingError):
                key = self._key(saved)
                return key, Manifest.unseal(key, sealed)
        how = "Bring it over with `voxveil gallery export-key` and `import-key`."
        if not joined:
            raise UnauthorizedError(f"This device has no key for {self._remote.gallery!r}. {how}")
        raise TamperingError(
            f"The key does not open the gallery {self._remote.gallery!r}. Either the server has "
            f"altered it, or another device has given it a new key. {how}"
        )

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

    def _keep(self, version: Version, before: Record, *, all_keys: bool = False) -> Version:
        keys = before.keys if all_keys else (version.key.to_bytes(),)
        record = Record(keys, version.pin, before.sources)
        if record != before:
            self._storage.write(self._entry, record.to_bytes())
        self._seen = record.to_bytes(), version
        return version

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._threads, self._storage.lock(self._entry):
            yield
