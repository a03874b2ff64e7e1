"""An operation, and how its request and response are written as bytes."""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from voxveil._util.names import exact_name
from voxveil.api.bearers import Access
from voxveil.errors import InvalidInputError, TooLargeError

SMALL_BODY_BYTES = 64 << 10
MAX_JSON_VALUES = 4096
JSON = "application/json"
BINARY = "application/octet-stream"

Name = Annotated[str, BeforeValidator(exact_name, json_schema_input_type=str | int)]


class Message(BaseModel):
    """A JSON body. Bytes travel as base64url, and errors never quote a value."""

    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        hide_input_in_errors=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise _invalid(error) from None

    # Tells pydantic that parsing need not go through the method above.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]


class Empty(Message):
    pass


Request = TypeVar("Request", bound=Message | bytes)
Response = TypeVar("Response", bound=Message | bytes)


@dataclass(frozen=True, eq=False)
class Operation(Generic[Request, Response]):
    """Over HTTP each is a POST, so that no name ever has to fit in a path."""

    path: str
    request: type[Request]
    response: type[Response]
    access: Access
    summary: str
    max_request_bytes: int = SMALL_BODY_BYTES


def media_type(body: type[object]) -> str:
    return BINARY if body is bytes else JSON


def encode(body: Message | bytes) -> bytes:
    return body.model_dump_json().encode() if isinstance(body, Message) else body


def decode(body: type[Request], data: bytes) -> Request:
    if not issubclass(body, Message):
        return cast(Request, data)
    try:
        return body.model_validate_json(data or b"{}")
    except ValidationError as error:
        raise _invalid(error) from None


def decode_request(body: type[Request], data: bytes) -> Request:
    """Parsing takes hundreds of bytes of memory for each value, so they are counted first."""
    if issubclass(body, Message) and sum(map(data.count, b",[{")) > MAX_JSON_VALUES:
        raise TooLargeError(f"The request holds over {MAX_JSON_VALUES:,} JSON values.")
    return decode(body, data)


def _invalid(error: ValidationError) -> InvalidInputError:
    first = error.errors(include_input=False)[0]
    where = ".".join(map(str, first["loc"]))[:100] or "body"
    return InvalidInputError(f"{where}: {first['msg']}.")
