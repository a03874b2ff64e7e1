"""The parts of a device that logins and galleries share."""

from dataclasses import dataclass

from voxveil._util.hosts import is_loopback
from voxveil._util.progress import Progress, no_progress
from voxveil.api.bearers import Bearer
from voxveil.device.credentials import OWN_DATABASE, Wallet
from voxveil.device.link import Link
from voxveil.device.model_cache import ModelCache
from voxveil.device.storage import Storage, entry_for


@dataclass(frozen=True)
class Device:
    link: Link
    storage: Storage
    models: ModelCache
    progress: Progress = no_progress
    own_database: str | None = None  # the address of the database in the device's home

    def entry(self, kind: str, name: str, bearer: Bearer | None = None) -> str:
        """The storage entry for a name, which is its own on each server and application."""
        server = "localhost" if is_loopback(self.link.server_name) else self.link.server_name
        return entry_for(kind, server, self.link.application_id(bearer), name)

    def wallet(self, name: str, bearer: Bearer | None = None) -> Wallet:
        address = OWN_DATABASE if self.link.address == self.own_database else self.link.address
        return Wallet(self.storage, self.entry("credentials", name, bearer), address)
