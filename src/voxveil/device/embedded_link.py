"""A server in the same process."""

import os

from voxveil.api.bearers import EMBEDDED, Access, Bearer
from voxveil.api.operation import Operation, Request, Response
from voxveil.device.link import Link
from voxveil.errors import StorageError, UnauthorizedError
from voxveil.server.callers import EMBEDDED_CALLER
from voxveil.server.core import Server


class EmbeddedLink(Link):
    server_name = EMBEDDED

    def __init__(self, server: Server, api_key: str | None = None) -> None:
        """With a key it speaks for that key's application, and otherwise for the built-in one."""
        self.server = server
        self._process = os.getpid()
        self.address = server.database.address
        self._key = Bearer.parse(api_key) if api_key else None
        if self._key:
            try:
                server.authenticate(self._key, Access.KEY)
            except UnauthorizedError:
                raise UnauthorizedError(
                    "An API key is set but no server, and the local database does not know the "
                    "key. Set VOXVEIL_SERVER, or unset VOXVEIL_API_KEY."
                ) from None

    def call(
        self,
        operation: Operation[Request, Response],
        request: Request,
        bearer: Bearer | None = None,
    ) -> Response:
        if os.getpid() != self._process:
            raise StorageError(
                "This client's database connections belong to the process that made it. "
                "Make a new Client after a fork."
            )
        bearer = bearer or self._key
        caller = self.server.authenticate(bearer, operation.access) if bearer else EMBEDDED_CALLER
        return self.server.call(operation, caller, request)

    def application_id(self, bearer: Bearer | None = None) -> str:
        return (bearer or self._key or EMBEDDED_CALLER).application_id

    def close(self) -> None:
        if os.getpid() == self._process:  # a child would close its parent's connections
            self.server.close()
