"""Errors as `application/problem+json` bodies, and back again."""

from pydantic import Field

from voxveil import errors
from voxveil.api.operation import Message

PROBLEM = "application/problem+json"

_BY_CODE = {
    error.code: error
    for error in vars(errors).values()
    if isinstance(error, type)
    and issubclass(error, errors.VoxveilError)
    and "code" in vars(error)
    and error is not errors.UnusableAudioError  # a server never hears audio
}


class Problem(Message):
    type: str
    title: str
    status: int
    detail: str
    code: str
    retry_after: int | None = None
    last_counter: int | None = Field(
        default=None, ge=0, description="Start the login again, with a counter above this."
    )

    @classmethod
    def of(cls, code: str, status: int, detail: str, retry_after: int | None = None) -> "Problem":
        return cls(
            type=f"urn:voxveil:problem:{code}",
            title=code.replace("_", " ").capitalize(),
            status=status,
            detail=detail,
            code=code,
            retry_after=retry_after,
        )

    def as_error(self) -> errors.VoxveilError:
        if self.last_counter is not None:
            return errors.StaleCounterError(self.last_counter)
        error = _BY_CODE.get(self.code, errors.VoxveilError)
        # The text will reach a terminal, and comes from another machine.
        detail = "".join(filter(str.isprintable, self.detail[:2000]))
        if issubclass(error, errors.RateLimitedError):
            return error(detail, self.retry_after or 1)
        return error(detail)
