"""The routes."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from voxveil.api import applications, galleries, logins, models, users
from voxveil.api.bearers import Access, Kind
from voxveil.api.operation import Operation
from voxveil.api.problems import Problem
from voxveil.errors import NotAllowedError
from voxveil.server.core import Server
from voxveil.server.http import monitoring, openapi
from voxveil.server.http.gateway import Gateway, problem_response
from voxveil.server.http.origins import PREFLIGHT_HEADERS

OPERATIONS: tuple[Operation[Any, Any], ...] = (
    *logins.OPERATIONS,
    *applications.OPERATIONS,
    *users.OPERATIONS,
    *models.OPERATIONS,
    *galleries.OPERATIONS,
)

Work = Callable[[Request], Awaitable[Response]]


def create_app(server: Server, requests_a_second: float) -> FastAPI:
    gateway = Gateway(server, requests_a_second)
    pages = _Pages(server, gateway)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        gateway.close()
        server.close()

    # Swagger's page is off because it loads scripts from a third party.
    app = FastAPI(
        title="Voxveil",
        version=version("voxveil"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={HTTPException: _no_such_route},
    )

    described: dict[str, dict[str, Any]] = {}

    def add(method: str, path: str, work: Work, description: dict[str, Any] | None = None) -> None:
        # A plain route, since operations parse their own bodies, as they do in process.
        app.router.add_route(path, partial(gateway.answer, path, work), [method])
        if description:
            described[path] = {method.lower(): description}

    for operation in OPERATIONS:
        add(
            "POST", operation.path, partial(gateway.operate, operation), openapi.describe(operation)
        )
    for operation in OPERATIONS:
        if Kind.TICKET in operation.access.value:  # a page never holds anything else
            add("OPTIONS", operation.path, pages.preflight)
    for path, page in [
        ("/health", pages.health),
        ("/ready", pages.ready),
        ("/.well-known/jwks.json", pages.jwks),
        ("/metrics", pages.metrics),
    ]:
        add("GET", path, page, openapi.describe_page(page.__doc__, guarded=page == pages.metrics))
    app.openapi().update(paths=described, components=openapi.components(OPERATIONS))
    return app


class _Pages:
    """The routes that exist only over HTTP."""

    def __init__(self, server: Server, gateway: Gateway) -> None:
        self._server = server
        self._gateway = gateway

    async def health(self, request: Request) -> Response:
        """Whether the process is alive"""
        # Any page may read this, and so tell an unregistered origin from a wrong URL.
        return JSONResponse({"status": "ok"}, headers={"access-control-allow-origin": "*"})

    async def ready(self, request: Request) -> Response:
        """Whether the database and the wrapping key can be used"""
        self._gateway.limit_by_address(request)
        await self._gateway.look_up(self._server.slots.check_current_key)
        return JSONResponse({"status": "ready"})

    async def jwks(self, request: Request) -> Response:
        """The public keys that check tokens"""
        self._gateway.limit_by_address(request)
        return JSONResponse(await self._gateway.look_up(self._server.signer.jwks))

    async def metrics(self, request: Request) -> Response:
        """Prometheus metrics, for the holder of an API key"""
        bearer = self._gateway.bearer_of(request)
        await self._gateway.look_up(self._gateway.authenticate, bearer, Access.KEY)
        return Response(monitoring.metrics_page(), media_type=CONTENT_TYPE_LATEST)

    async def preflight(self, request: Request) -> Response:
        await self._gateway.look_up(self._gateway.origins.refresh)
        if not self._gateway.origins.headers(request.headers.get("origin")):
            raise NotAllowedError("No application has registered this origin.")
        return Response(status_code=HTTPStatus.NO_CONTENT, headers=PREFLIGHT_HEADERS)


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    detail = "The server has no such route or method. See /openapi.json."
    problem = Problem.of("no_such_route", error.status_code, detail)
    return problem_response(problem, dict(error.headers or {}))
