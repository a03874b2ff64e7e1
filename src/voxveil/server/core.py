"""The server as one object, called in process or from HTTP."""

import threading
from contextlib import ExitStack
from pathlib import Path
from typing import cast

from voxveil._util.settings import PathLike, database_url, home_folder
from voxveil._util.vault import MachineVault, Vault
from voxveil.api.bearers import Access, Bearer, Kind
from voxveil.api.operation import Operation, Request, Response
from voxveil.errors import UnauthorizedError
from voxveil.server.applications import Applications
from voxveil.server.callers import Caller, handlers_of
from voxveil.server.catalogue import Catalogue
from voxveil.server.enrollment import Enrollments
from voxveil.server.logins import Logins
from voxveil.server.policy import Policy
from voxveil.server.signing import Signer
from voxveil.server.store.database import Database
from voxveil.server.store.key_slots import KeySlots
from voxveil.server.tickets import Tickets
from voxveil.server.tokens import Tokens
from voxveil.server.users import Users


class Server:
    """All its state is in the database, so threads, workers and replicas can share the work."""

    def __init__(
        self,
        location: str | Path | None,
        vault: Vault,
        policy: Policy | None = None,
        *,
        create: bool = True,
    ) -> None:
        self.policy = policy = policy or Policy()
        self.database = database = Database(location, create=create)
        self.vault = vault
        self.slots = slots = KeySlots(database, vault)
        self.applications = Applications(database)
        self.catalogue = Catalogue(database, policy)
        self.signer = Signer(database, slots, policy)
        self._tickets = Tickets(database, policy)
        self._handlers = handlers_of(
            self.applications,
            self._tickets,
            Tokens(database, self.signer),
            self.catalogue,
            Enrollments(database, slots, self.catalogue, policy),
            Logins(database, slots, self.catalogue, policy, self.signer if policy.issuer else None),
            Users(database, slots, self.catalogue, policy),
        )
        self._loading_galleries = threading.Lock()
        self._resources = ExitStack()
        self._resources.callback(database.close)

    @classmethod
    def open(
        cls,
        *,
        home: PathLike | None = None,
        database: str | None = None,
        keys: PathLike | None = None,
        policy: Policy | None = None,
        create: bool = True,
    ) -> "Server":
        """The server that these settings, or else the environment, describe."""
        folder = home_folder(home)
        return cls(
            database_url(database, folder), MachineVault(folder, keys), policy, create=create
        )

    def authenticate(self, bearer: Bearer, access: Access) -> Caller:
        if bearer.kind not in access.value:
            raise UnauthorizedError(f"This needs {access.describe()}.")
        if bearer.kind is Kind.TICKET:
            return self._tickets.authenticate(bearer)
        return self.applications.authenticate(bearer)

    def call(
        self, operation: Operation[Request, Response], caller: Caller, request: Request
    ) -> Response:
        if operation not in self._handlers:
            self._load_galleries(operation)
        return cast(Response, self._handlers[operation](caller, request))

    def close(self) -> None:
        self._resources.close()

    def _load_galleries(self, wanted: Operation[Request, Response]) -> None:
        """On first use, so that a login never pays for importing them."""
        from voxveil.server.galleries.service import Galleries

        with self._loading_galleries:
            if wanted not in self._handlers:
                galleries = Galleries(self.database, self.applications, self.catalogue, self.policy)
                self._resources.callback(galleries.close)
                self._handlers |= handlers_of(galleries)
