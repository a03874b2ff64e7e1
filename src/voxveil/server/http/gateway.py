"""Carries one HTTP request to the server object and its answer back."""

import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import Response

from voxveil.api.bearers import Access, Bearer
from voxveil.api.galleries import FETCH_PARTS, SEARCH
from voxveil.api.logins import Decision
from voxveil.api.models import FETCH_MODEL
from voxveil.api.operation import SMALL_BODY_BYTES, Operation, decode_request, encode, media_type
from voxveil.api.problems import PROBLEM, Problem
from voxveil.errors import (
    LockedError,
    RateLimitedError,
    StaleCounterError,
    StorageError,
    UnauthorizedError,
    VoxveilError,
)
from voxveil.server.callers import Caller
from voxveil.server.core import Server
from voxveil.server.http import monitoring
from voxveil.server.http.bodies import Bodies, check_size, declared_length, read_body
from voxveil.server.http.lanes import Lane
from voxveil.server.http.limits import RateLimit
from voxveil.server.http.origins import Origins
from voxveil.server.store.engines import POOL_SIZE

# A verdict leaves a whole number of these after message 3 arrived.
VERDICT_STEP_SECONDS = 0.001
REFUSALS_A_SECOND = 20
# One of these can take every core, or tens of megabytes.
_HEAVY = (SEARCH, FETCH_PARTS, FETCH_MODEL)

Result = TypeVar("Result")


class Gateway:
    def __init__(self, server: Server, requests_a_second: float) -> None:
        self._server = server
        # Together they have fewer threads than the database's pool and its overflow have room for.
        self._ordinary = Lane(POOL_SIZE, for_each_application=POOL_SIZE // 2)
        self._heavy = Lane(6, for_each_application=2)
        self._pages = Lane(2, for_each_application=2)
        self._bodies = Bodies()
        self._by_bearer = RateLimit(requests_a_second)
        self._refusals = RateLimit(REFUSALS_A_SECOND)
        self.origins = Origins(server.applications)

    async def answer(
        self, route: str, work: Callable[[Request], Awaitable[Response]], request: Request
    ) -> Response:
        """Run a route, turn what it raises into a problem, and record it."""
        started = time.perf_counter()
        try:
            response = await self._limiting_refusals(request, work)
        except VoxveilError as error:
            response = _refusal(error)
        except Exception:  # noqa: BLE001
            monitoring.log.exception("unexpected error", extra={"fields": {"route": route}})
            response = problem_response(Problem.of("error", 500, "The server failed. See its log."))
        response.headers.update(self.origins.headers(request.headers.get("origin")))
        response.headers.setdefault("cache-control", "no-store")
        monitoring.count_request(route, response.status_code, time.perf_counter() - started)
        return response

    async def operate(self, operation: Operation[Any, Any], request: Request) -> Response:
        bearer, origin = self.bearer_of(request), request.headers.get("origin")
        length, limit = declared_length(request), operation.max_request_bytes
        check_size(length or 0, limit)
        lane = self._heavy if operation in _HEAVY else self._ordinary
        authenticate = partial(self.authenticate, bearer, operation.access, origin)

        def carry_out(body: bytes, received: float) -> tuple[Caller, bytes]:
            caller = authenticate()
            result = self._server.call(operation, caller, decode_request(operation.request, body))
            if isinstance(result, Decision):
                monitoring.count_login("accepted" if result.accepted else "rejected")
                # Not asyncio.sleep: it waits whole milliseconds, which lets finer timing through.
                time.sleep((received - time.perf_counter()) % VERDICT_STEP_SECONDS)
            return caller, encode(result)

        with ExitStack() as held:
            reservation = None
            if length is None or length > SMALL_BODY_BYTES:  # a stranger's upload is never held
                sender = await lane.run(bearer.application_id, authenticate)
                reservation = held.enter_context(closing(self._bodies.reserve(sender)))
            body = await read_body(request, limit, reservation)
            caller, reply = await lane.run(
                bearer.application_id, carry_out, body, time.perf_counter()
            )
        return self._bodies.reply(reply, media_type(operation.response), caller)

    def limit_by_address(self, request: Request) -> None:
        """For the open routes that read the database."""
        self._by_bearer.charge(request.client and request.client.host)

    def bearer_of(self, request: Request) -> Bearer:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise UnauthorizedError("Send an API key or a ticket as `Authorization: Bearer ...`.")
        bearer = Bearer.parse(token)
        self._by_bearer.charge(bearer.digest)
        return bearer

    def authenticate(self, bearer: Bearer, access: Access, origin: str | None = None) -> Caller:
        if origin is not None:
            self.origins.refresh()
        caller = self._server.authenticate(bearer, access)
        if origin is not None:
            self.origins.require(origin, caller)
        return caller

    def look_up(self, read: Callable[..., Result], *arguments: object) -> Awaitable[Result]:
        """A short read for a page, on threads that no operation can hold up."""
        return self._pages.run("", read, *arguments)

    def close(self) -> None:
        for lane in (self._ordinary, self._heavy, self._pages):
            lane.close()

    async def _limiting_refusals(
        self, request: Request, work: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        try:
            return await work(request)
        except UnauthorizedError:
            self._refusals.charge(request.client and request.client.host)
            raise


def problem_response(problem: Problem, headers: dict[str, str] | None = None) -> Response:
    headers = dict(headers or {})
    if problem.retry_after:
        headers["retry-after"] = str(problem.retry_after)
    if problem.status == UnauthorizedError.status:
        headers["www-authenticate"] = "Bearer"
    return Response(problem.model_dump_json(exclude_none=True), problem.status, headers, PROBLEM)


def _refusal(error: VoxveilError) -> Response:
    detail, wait = str(error), error.retry_after if isinstance(error, RateLimitedError) else None
    if isinstance(error, LockedError):
        monitoring.count_login("locked")
    if isinstance(error, StorageError):  # its text names hosts and paths, for the operator alone
        monitoring.log.error(detail)
        detail, wait = "The server cannot use its database or its key. Try again shortly.", 1
    problem = Problem.of(error.code, error.status, detail, wait)
    if isinstance(error, StaleCounterError):
        problem = problem.model_copy(update={"last_counter": error.last_counter})
    return problem_response(problem)
