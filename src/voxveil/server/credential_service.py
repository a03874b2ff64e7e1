"""What the services that make, use and erase credentials have in common."""

from voxveil.server.catalogue import Catalogue
from voxveil.server.policy import Policy
from voxveil.server.store.database import Database
from voxveil.server.store.key_slots import KeySlots


class CredentialService:
    def __init__(
        self, database: Database, slots: KeySlots, catalogue: Catalogue, policy: Policy
    ) -> None:
        self._database = database
        self._slots = slots
        self._catalogue = catalogue
        self._policy = policy
