"""Tickets, enrolment and login."""

from typing import Annotated, Literal

from pydantic import Field

from voxveil.api.bearers import Access
from voxveil.api.operation import Empty, Message, Name, Operation
from voxveil.cards import Label, ModelCard

MAX_DEVICES = 20
MAX_PAYLOAD_BYTES = 24 << 20

Purpose = Literal["enroll", "verify", "delete"]
DeviceId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$", description="The credential's id.")]
Nonce = Annotated[str, Field(max_length=512, pattern=r"^[^\x00-\x1f\x7f]*$")]


class TicketRequest(Message):
    user: Name
    purpose: Purpose
    nonce: Nonce | None = Field(
        default=None, description="Comes back in the token of an accepted login."
    )


class Ticket(Message):
    ticket: str = Field(repr=False)
    expires_in: int


class TicketDetails(Message):
    application_id: str
    user: str
    purpose: Purpose
    devices: list[DeviceId] = Field(description="The user's credentials that still work.")
    retry_after: int = Field(description="Seconds until the user is unlocked, or 0.")
    models: list[ModelCard] = Field(description="The models that the server accepts.")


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


class EnrolmentRequest(EnrollmentPlan):
    device: DeviceId
    public_key: bytes = Field(description="Ed25519.")
    secret: bytes = Field(repr=False, description="The server's share: for zk-cosine, the seed.")
    signatures: list[bytes] = Field(
        default=[], max_length=MAX_DEVICES, description="One by each credential in `replaces`."
    )
    label: Label | None = Field(default=None, description="What the user calls this device.")
    consent: Consent = Consent()


class Decision(Message):
    accepted: bool
    token: str | None = Field(default=None, repr=False, description="A signed JWT, when accepted.")
    reenroll: bool = Field(default=False, description="Accepted, but its model is outdated.")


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
    EnrolmentRequest,
    Empty,
    Access.TICKET,
    "Enrol a device",
    MAX_PAYLOAD_BYTES,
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
OPERATIONS = (ISSUE_TICKET, DESCRIBE_TICKET, ENROLL, START_LOGIN, FINISH_LOGIN)
