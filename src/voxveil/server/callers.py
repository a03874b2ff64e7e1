"""Who is calling, and how a service's methods are tied to operations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from voxveil.api.bearers import EMBEDDED, EMBEDDED_APPLICATION_ID, Kind
from voxveil.api.operation import Operation, Request, Response
from voxveil.server.store.database import AnyRow

Service = TypeVar("Service")
Handler = Callable[[Service, "Caller", Request], Response]


@dataclass(frozen=True, repr=False)
class Caller:
    """An authenticated caller. Every query that serves one filters by its application."""

    kind: Kind
    application_id: str
    application_name: str
    gallery: str | None = None  # the one gallery that a gallery token opens
    ticket: AnyRow | None = None
    key_digest: bytes | None = None  # of the API key or gallery token; embedded use has none


EMBEDDED_CALLER = Caller(Kind.KEY, EMBEDDED_APPLICATION_ID, EMBEDDED)


def handles(
    operation: Operation[Request, Response],
) -> Callable[[Handler[Service, Request, Response]], Handler[Service, Request, Response]]:
    """Mark the method that carries out an operation."""

    def mark(method: Handler[Service, Request, Response]) -> Handler[Service, Request, Response]:
        method.__dict__["operation"] = operation
        return method

    return mark


def handlers_of(*services: object) -> dict[Operation[Any, Any], Callable[[Caller, Any], Any]]:
    return {
        member.operation: getattr(service, name)
        for service in services
        for name, member in vars(type(service)).items()
        if hasattr(member, "operation")
    }
