"""Looking after the wrapping keys of a home and its database, which are seen together here."""

from collections.abc import Collection
from pathlib import Path

from voxveil._util.settings import PathLike, database_url, home_folder, setting
from voxveil._util.vault import MachineVault
from voxveil.device.storage import FileStorage
from voxveil.errors import ConflictError, NotFoundError
from voxveil.server.core import Server


class WrappingKeys:
    """A device with a remote server has no database, and a server's home has no device."""

    def __init__(self, *, home: PathLike | None, database: str | None, keys: PathLike | None):
        self.home = home_folder(home)
        self._vault = MachineVault(self.home, keys)
        self._storage = FileStorage(self.home, self._vault)
        self.server: Server | None = None
        try:
            location = database_url(database, self.home)
            self.server = Server(location, self._vault, create=False)
        except NotFoundError:
            if setting("DATABASE", database) or not self._storage.key_ids():
                raise

    def back_up(self, folder: Path) -> list[Path]:
        self._vault.check_apart(folder)
        key_ids = self._storage.needed_key_ids()
        key_ids |= self.server.slots.needed_key_ids() if self.server else set()
        return sorted(self._vault.back_up(key_id, folder) for key_id in key_ids)

    def retire(self, folder: Path, key_ids: Collection[str] = ()) -> list[Path]:
        """Move these keys to the folder, or else those that the database's rotations replaced.

        None is destroyed, since a backup or a copy of the database may still need it.
        """
        self._vault.check_apart(folder)
        used = dict.fromkeys(self._storage.key_ids(), f"this device's files in {self.home}")
        if self.server:
            database = f"the database {self.server.database.address}"
            used |= dict.fromkeys(self.server.slots.key_ids(), database)
            replaced = self.server.slots.replaced_key_ids()
            key_ids = key_ids or [key_id for key_id in replaced if self._vault.holds(key_id)]
        for key_id in key_ids:
            if key_id in used:
                raise ConflictError(
                    f"The key {key_id} still protects {used[key_id]}. Nothing has been changed. "
                    "If a rotation was cut short, run `voxveil keys rotate-wrapping` again."
                )
            if not self._vault.holds(key_id):
                raise NotFoundError(f"There is no wrapping key {key_id} here.")
        return [self._vault.move(key_id, folder) for key_id in sorted(set(key_ids))]

    def abandon(self) -> list[str]:
        """Go on without the missing keys. What they protect is kept, in case they turn up."""
        lost = self._storage.abandon_missing_keys()
        if self.server:
            lost |= self.server.slots.abandon_missing_keys()
            self.server.signer.drop_unreadable_keys()
        return sorted(lost)

    def close(self) -> None:
        if self.server:
            self.server.close()
