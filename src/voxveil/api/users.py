"""An application's users, their devices and the audit trail."""

from datetime import datetime

from pydantic import Field

from voxveil.api.bearers import Access
from voxveil.api.logins import Consent, DeviceId
from voxveil.api.operation import Empty, Message, Name, Operation

PAGE_SIZE = 1000


class UserRequest(Message):
    user: Name


class DeleteRequest(UserRequest):
    device: DeviceId | None = Field(default=None, description="Revoke this device alone.")


class UsersRequest(Message):
    after: Name | None = Field(default=None, description="The last name of the previous page.")


class EventsRequest(Message):
    after: int = Field(default=0, ge=0, lt=2**63, description="The last id of the previous page.")


class Device(Message):
    id: DeviceId
    label: str | None
    scheme: str
    model: str
    reenroll: bool = Field(default=False, description="Its model is outdated.")
    enrolled: datetime = Field(description="Also the time of consent.")
    last_used: datetime
    expires: datetime
    consent: Consent
    sealed_copy: bool = Field(default=False, description="A passkey can restore it elsewhere.")


class Devices(Message):
    devices: list[Device] = Field(description="Oldest first. An unknown user has none.")


class User(Message):
    name: str
    devices: list[Device]
    failures: int = Field(description="Failed attempts in a row.")
    recent_failures: int = Field(description="Failed attempts that count against the budget.")
    retry_after: int = Field(description="Seconds until the user is unlocked, or 0.")


class Event(Message):
    id: int
    time: datetime
    event: str
    user: str | None = Field(description="Null once the user has been deleted.")
    device: DeviceId | None


class Users(Message):
    users: list[User] = Field(description=f"Fewer than {PAGE_SIZE} on the last page.")


class Events(Message):
    events: list[Event] = Field(description=f"Fewer than {PAGE_SIZE} on the last page.")


class UserExport(User):
    events: list[Event]


class Removed(Message):
    devices: int


class Deleted(Removed):
    ids: list[DeviceId] = Field(default=[], description="The credentials that were erased.")


LIST_USERS = Operation("/v1/users/list", UsersRequest, Users, Access.KEY, "List users by name")
LIST_DEVICES = Operation(
    "/v1/users/devices", UserRequest, Devices, Access.KEY, "List a user's devices"
)
EXPORT_USER = Operation(
    "/v1/users/export", UserRequest, UserExport, Access.KEY, "Export a user's records, no secrets"
)
DELETE_USER = Operation(
    "/v1/users/delete", DeleteRequest, Deleted, Access.KEY_OR_TICKET, "Delete a user or a device"
)
UNLOCK_USER = Operation("/v1/users/unlock", UserRequest, Empty, Access.KEY, "Forgive all failures")
PURGE = Operation("/v1/users/purge", Empty, Removed, Access.KEY, "Delete what has expired")
LIST_EVENTS = Operation(
    "/v1/events/list", EventsRequest, Events, Access.KEY, "Read the audit trail"
)
OPERATIONS = (LIST_USERS, LIST_DEVICES, EXPORT_USER, DELETE_USER, UNLOCK_USER, PURGE, LIST_EVENTS)
