"""The bodies of requests and replies, and the memory that they may take in a worker."""

import asyncio
from collections import Counter
from collections.abc import Hashable
from contextlib import closing

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from voxveil.api.operation import SMALL_BODY_BYTES
from voxveil.errors import InvalidInputError, RateLimitedError, TooLargeError, TooSlowError
from voxveil.server.callers import Caller

BODY_SECONDS = 30
SLOWEST_BYTES_A_SECOND = 50_000
WORKER_BYTES = 384 << 20
APPLICATION_BYTES = 128 << 20
TOKEN_BYTES = 64 << 20
ALL_TICKETS_BYTES = 48 << 20
USER_BYTES = 24 << 20
_PIECE_BYTES = 256 << 10


class Reservation:
    """One large body's bytes, counted against every allowance that its caller shares."""

    def __init__(self, held: Counter[Hashable], caller: Caller) -> None:
        application = caller.application_id
        self._held, self._size = held, 0
        self._limits: dict[Hashable, int] = {None: WORKER_BYTES, application: APPLICATION_BYTES}
        if caller.ticket is not None:
            self._limits[application, None] = ALL_TICKETS_BYTES
            self._limits[application, caller.ticket.user_name] = USER_BYTES
        elif caller.gallery is not None:
            self._limits[caller.key_digest] = TOKEN_BYTES

    def add(self, size: int) -> None:
        """Refused once an allowance is full, so that a reply larger than one can still go."""
        if any(self._held[owner] >= limit for owner, limit in self._limits.items()):
            raise RateLimitedError("Too many large transfers at once. Try again shortly.", 5)
        self._size += size
        self._held.update(dict.fromkeys(self._limits, size))

    def close(self) -> None:
        self._held -= Counter(dict.fromkeys(self._limits, self._size))
        self._size = 0


class Bodies:
    """A small body is never counted, so that logins go on whatever else is held."""

    def __init__(self) -> None:
        self._held: Counter[Hashable] = Counter()

    def reserve(self, caller: Caller) -> Reservation:
        return Reservation(self._held, caller)

    def reply(self, body: bytes, media_type: str, caller: Caller) -> Response:
        """Only operations that change nothing have large replies, so one can still be refused."""
        if len(body) <= SMALL_BODY_BYTES:
            return Response(body, media_type=media_type)
        reservation = self.reserve(caller)
        reservation.add(len(body))
        return _LargeReply(body, media_type, reservation)


class _LargeReply(Response):
    """Sent in pieces, each of which waits for the client, so that it counts until it has left."""

    def __init__(self, body: bytes, media_type: str, reservation: Reservation) -> None:
        super().__init__(body, media_type=media_type)
        self._reservation = reservation

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with closing(self._reservation):
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            for start in range(0, len(self.body), _PIECE_BYTES):
                piece = self.body[start : start + _PIECE_BYTES]
                await send({"type": "http.response.body", "body": piece, "more_body": True})
            await send({"type": "http.response.body"})


def declared_length(request: Request) -> int | None:
    length = request.headers.get("content-length")
    return None if length is None else int(length)


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLargeError(f"The request's body is over the limit of {limit:,} bytes.")


async def read_body(request: Request, limit: int, reservation: Reservation | None = None) -> bytes:
    pieces, size = [], 0
    seconds = BODY_SECONDS + (declared_length(request) or 0) / SLOWEST_BYTES_A_SECOND
    try:
        async with asyncio.timeout(seconds):
            async for piece in request.stream():
                size += len(piece)
                check_size(size, limit)
                if reservation and piece and size > SMALL_BODY_BYTES:
                    reservation.add(len(piece))
                pieces.append(piece)
        return b"".join(pieces)
    except TimeoutError:
        raise TooSlowError(f"The request's body took over {seconds:.0f} s to arrive.") from None
    except ClientDisconnect:
        raise InvalidInputError("The request's body was cut short.") from None
    finally:
        pieces.clear()  # a refusal's traceback would keep them until it is collected
