"""Every error that Voxveil raises on purpose.

`code` and `status` are how an error crosses HTTP, so a remote server raises the same class as
an embedded one. No message holds audio, an embedding, a score or a secret.
"""

from typing import ClassVar


class VoxveilError(Exception):
    """The base class. The message names the cause and, where there is one, the remedy."""

    code: ClassVar[str] = "error"
    status: ClassVar[int] = 500


class InvalidInputError(VoxveilError):
    """An argument, a file or a message is not what it must be."""

    code = "invalid_input"
    status = 400


class TooLargeError(InvalidInputError):
    """The input is past a stated limit."""

    code = "too_large"
    status = 413


class TooSlowError(InvalidInputError):
    """A request took too long to arrive."""

    code = "too_slow"
    status = 408


class ProtocolError(InvalidInputError):
    """The other party's message is malformed, forged, replayed or out of turn."""

    code = "protocol"


class StaleCounterError(ProtocolError):
    """A well-signed login's counter is not above `last_counter`, the last that the server saw."""

    def __init__(self, last_counter: int) -> None:
        super().__init__("The login's counter has been used before. Log in again.")
        self.last_counter = last_counter


class UnusableAudioError(VoxveilError):
    """The audio cannot be scored. `reason` is a short stable word; the message explains it."""

    code = "unusable_audio"

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[1])


class MicrophoneError(VoxveilError):
    """There is no microphone to record from."""

    code = "microphone"


class ModelError(VoxveilError):
    """A model is damaged, has no threshold, or is not the one that the data was made with."""

    code = "model"
    status = 400


class ModelUnavailableError(ModelError):
    """A model is not on this machine and could not be downloaded."""

    code = "model_unavailable"


class MissingExtraError(VoxveilError):
    """An optional library is not installed."""

    code = "missing_extra"
    status = 501


class UnauthorizedError(VoxveilError):
    """The API key, ticket or token is missing, spent, revoked or for something else."""

    code = "unauthorized"
    status = 401


class NotAllowedError(VoxveilError):
    """The server's operator has not allowed this model, scheme or origin."""

    code = "not_allowed"
    status = 403


class PromptRequiredError(NotAllowedError):
    """The application requires the spoken prompt, and this login has none."""

    code = "prompt_required"

    @classmethod
    def unread(cls) -> "PromptRequiredError":
        return cls(
            "This login needs the spoken prompt: read its digits aloud, or have the application "
            "waive it for a ticket."
        )


class InvalidTokenError(NotAllowedError):
    """A login's token is forged, expired, redeemed already or for someone else."""

    code = "invalid_token"


class NotFoundError(VoxveilError):
    """No such user, device, key or gallery."""

    code = "not_found"
    status = 404


class ConflictError(VoxveilError):
    """The thing exists already, or somebody else changed it first."""

    code = "conflict"
    status = 409


class DuplicateVoiceError(ConflictError):
    """The voice is in the gallery already, under the name `speaker`."""

    code = "duplicate_voice"

    def __init__(self, message: str, speaker: str | None = None) -> None:
        super().__init__(message)
        self.speaker = speaker


class PromptExpiredError(ConflictError):
    """Another login has used or replaced the digits."""

    code = "prompt_expired"


class RateLimitedError(VoxveilError):
    """Too many requests. `retry_after` is the wait in seconds."""

    code = "rate_limited"
    status = 429

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class LockedError(RateLimitedError):
    """The user has failed too often."""

    code = "locked"
    cause: ClassVar[str] = "Too many failed attempts."

    @classmethod
    def lasting(cls, seconds: int) -> "LockedError":
        remedy = f"Try again in {seconds:,} s, or have the account unlocked."
        return cls(f"{cls.cause} {remedy}", seconds)


class TooManyMisreadingsError(LockedError):
    """A device has misread its prompts too often. No failed attempt was charged."""

    code = "too_many_misreadings"
    cause = "The digits were misread too often."


class TamperingError(VoxveilError):
    """What the server returned was altered or rolled back."""

    code = "tampering"


class StorageError(VoxveilError):
    """A file or the database cannot be read or written."""

    code = "storage"
    status = 503


class DamagedFileError(StorageError):
    """One of the device's files was cut short or altered."""

    code = "damaged_file"


class WrappingKeyError(StorageError):
    """The key that protects stored secrets is missing or wrong."""

    code = "wrapping_key"


class UnavailableError(VoxveilError):
    """The server, or something that it needs, cannot be reached."""

    code = "unavailable"
    status = 503
