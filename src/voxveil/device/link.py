"""How a device reaches its server. Embedded and remote use differ in nothing else."""

from abc import ABC, abstractmethod

from voxveil.api.bearers import Bearer
from voxveil.api.operation import Operation, Request, Response


class Link(ABC):
    """`bearer` is a ticket or a gallery token. Without one, the link speaks as its application."""

    server_name: str
    address: str
    """Where the store is, with no password. Nothing else tells a copy from its original."""

    @abstractmethod
    def call(
        self,
        operation: Operation[Request, Response],
        request: Request,
        bearer: Bearer | None = None,
    ) -> Response: ...

    @abstractmethod
    def application_id(self, bearer: Bearer | None = None) -> str: ...

    @abstractmethod
    def close(self) -> None: ...
