"""Tickets, enrolment and login."""

from typing import Annotated, Literal

from pydantic import Field

from voxveil.api.bearers import Access
from voxveil.api.operation import Empty, Message, Name, Operation
from voxveil.cards import Label, ModelCard

MAX_DEVICES = 20
MAX_PAYLOAD_BYTES = 24 << 20
MAX_SEALED_BYTES = 64 << 10
PROMPT_DIGITS = 9

Purpose = Literal["enroll", "verify", "delete"]
PromptOverride = Literal["required", "waived"]
PromptRule = Literal["required", "optional", "waived"]
PasskeyId = Annotated[bytes, Field(min_length=1, max_length=1023)]  # WebAuthn's limit
DeviceId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$", description="The credential's id.")]
Nonce = Annotated[str, Field(max_length=512, pattern=r"^[^\x00-\x1f\x7f]*$")]


class TicketRequest(Message):
    user: Name
    purpose: Purpose
    nonce: Nonce | None = Field(
        default=None, description="Comes back in the token of an accepted login."
    )
    prompt: PromptOverride | None = Field(
        default=None, description="Overrides the application's `require_prompt`."
    )


class Ticket(Message):
    ticket: str = Field(repr=False)
    expires_in: int


class Passkey(Message):
    device: DeviceId
    passkey_id: PasskeyId


class TicketDetails(Message):
    application_id: str
    user: str
    purpose: Purpose
    devices: list[DeviceId] = Field(description="The user's credentials that still work.")
    retry_after: int = Field(description="Seconds until the user is unlocked, or 0.")
    models: list[ModelCard] = Field(description="The models that the server accepts.")
    prompt: PromptRule = "optional"
    passkeys: list[Passkey] = Field(default=[], description="Of the devices with a sealed copy.")


class Consent(Message):
    purpose: Label = "voice login"
    notice: Label | None = Field(
        default=None, description="The version of the notice that was shown."
    )


class EnrollmentPlan(Message):
    """What is known of an enrolment before anybody speaks."""

    user: Name
    scheme: Label
    model: str = Field(max_length=300, pattern=r"^[^\x00]+$", description="The model's identity.")
    replaces: list[DeviceId] = Field(default=[], max_length=MAX_DEVICES)


class DescribeRequest(Message):
    enrolling: EnrollmentPlan | None = Field(
        default=None, description="Answer with the error, if any, that this enrolment would get."
    )


class SealedCopy(Message):
    """The device's share of a credential, encrypted under a passkey. The server cannot open it."""

    passkey_id: PasskeyId
    data: bytes = Field(min_length=1, max_length=MAX_SEALED_BYTES, repr=False)


class EnrollmentRequest(EnrollmentPlan):
    device: DeviceId
    public_key: bytes = Field(description="Ed25519.")
    secret: bytes = Field(repr=False, description="The server's share: for zk-cosine, the seed.")
    signatures: list[bytes] = Field(
        default=[], max_length=MAX_DEVICES, description="One by each credential in `replaces`."
    )
    label: Label | None = Field(default=None, description="What the user calls this device.")
    consent: Consent = Consent()
    sealed_copy: SealedCopy | None = None


class DeviceRequest(Message):
    device: DeviceId


class PromptRequest(DeviceRequest):
    signature: bytes = Field(description="By the credential.")
    misread: bool = Field(default=False, description="The last reading was refused.")


class Prompt(Message):
    digits: str = Field(pattern=rf"^[0-9]{{{PROMPT_DIGITS}}}$", repr=False)


class Decision(Message):
    accepted: bool
    token: str | None = Field(default=None, repr=False, description="A signed JWT, when accepted.")
    reenroll: bool = Field(default=False, description="Accepted, but its model is outdated.")
    retry_after: int = Field(default=0, description="Seconds for which a rejection has locked.")


ISSUE_TICKET = Operation(
    "/v1/tickets", TicketRequest, Ticket, Access.KEY, "Issue a ticket for one user and one purpose"
)
DESCRIBE_TICKET = Operation(
    "/v1/tickets/describe",
    DescribeRequest,
    TicketDetails,
    Access.TICKET,
    "Read a ticket without spending it",
)
ENROLL = Operation(
    "/v1/enrolments",
    EnrollmentRequest,
    Empty,
    Access.TICKET,
    "Enrol a device",
    MAX_PAYLOAD_BYTES,
)
FETCH_SEALED_COPY = Operation(
    "/v1/sealed-copies/fetch",
    DeviceRequest,
    SealedCopy,
    Access.TICKET,
    "Fetch a credential's sealed copy, without spending the ticket",
)
DRAW_PROMPT = Operation(
    "/v1/logins/prompt",
    PromptRequest,
    Prompt,
    Access.TICKET,
    "Get the digits that a credential must read, without spending the ticket",
)
START_LOGIN = Operation(
    "/v1/logins/start",
    bytes,
    bytes,
    Access.TICKET,
    "Send message 1 and get the challenge. This spends the ticket and charges an attempt",
)
FINISH_LOGIN = Operation(
    "/v1/logins/finish",
    bytes,
    Decision,
    Access.TICKET,
    "Send message 3 and get the verdict",
    MAX_PAYLOAD_BYTES,
)
OPERATIONS = (
    ISSUE_TICKET,
    DESCRIBE_TICKET,
    ENROLL,
    FETCH_SEALED_COPY,
    DRAW_PROMPT,
    START_LOGIN,
    FINISH_LOGIN,
)
