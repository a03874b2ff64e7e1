"""The control channel's requests. None is parsed until it has proved the secret."""

import hmac
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from voxveil.api.operation import Message, decode
from voxveil.errors import InvalidInputError, ProtocolError, UnauthorizedError
from voxveil.wyoming.wire import Event

MAX_REQUEST_BYTES = 16 << 10
MIN_SECRET_LENGTH = 32


class WrongSecretError(UnauthorizedError):
    code = "wrong_secret"


class Request(Message):
    model_config = ConfigDict(strict=True, extra="forbid")

    version: Literal[1]
    action: Literal["status", "listen", "enroll", "cancel", "rename", "remove"]
    name: str = ""
    new_name: str = ""
    satellite: Annotated[str, Field(min_length=1, max_length=256)] | None = None
    more: bool = False
    allow_duplicate: bool = False


def checked_secret(secret: str | None) -> bytes:
    """Whoever overhears one request can test guesses at leisure, so it must be long."""
    secret = (secret or "").strip()
    if len(secret) < MIN_SECRET_LENGTH or not secret.isprintable():
        raise InvalidInputError(
            f"The control channel needs VOXVEIL_CONTROL_SECRET, of {MIN_SECRET_LENGTH} or more "
            "random characters. `openssl rand -hex 16` makes one."
        )
    return secret.encode()


def open_request(event: Event, secret: bytes, nonce: bytes) -> Request:
    """The proof is HMAC-SHA-256 of the connection's nonce and the payload, so it serves once."""
    match event:
        case Event(type="request", data={"proof": str(proof)}, payload=bytes(payload)):
            expected = hmac.new(secret, nonce + payload, "sha256").hexdigest()
            if not (proof.isascii() and hmac.compare_digest(proof, expected)):
                raise WrongSecretError("The secret is not the proxy's.")
            request = decode(Request, payload)
            if request.action == "enroll" and not request.satellite:
                raise InvalidInputError("An enrolment needs a satellite.")
            return request
    raise ProtocolError("This is the proxy's control port, which only the integration can use.")
