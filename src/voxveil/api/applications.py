"""What an application's back end decides, and how it checks a login."""

from pydantic import Field

from voxveil.api.bearers import Access
from voxveil.api.logins import DeviceId, Nonce
from voxveil.api.operation import Message, Name, Operation


class ConfigureRequest(Message):
    require_prompt: bool | None = Field(default=None, description="Null leaves it as it is.")


class Application(Message):
    name: str
    require_prompt: bool = Field(description="Whether a login needs the prompt, unless waived.")


class RedeemRequest(Message):
    token: str = Field(repr=False)
    user: Name = Field(description="Whom the application expects.")
    nonce: Nonce | None = Field(default=None, description="If given, the token must carry it.")


class Redeemed(Message):
    user: str
    device: DeviceId
    scheme: str
    model: str
    prompt: bool = Field(description="Whether the prompt was read.")
    prompt_waived: bool = Field(description="It was not read, and the ticket waived it.")
    reenroll: bool = Field(description="The credential's model is outdated.")
    nonce: str | None


CONFIGURE = Operation(
    "/v1/application/configure",
    ConfigureRequest,
    Application,
    Access.KEY,
    "Read or change the application's settings",
)
REDEEM_TOKEN = Operation(
    "/v1/tokens/redeem",
    RedeemRequest,
    Redeemed,
    Access.KEY,
    "Check a login's token for a user. This succeeds once",
)
OPERATIONS = (CONFIGURE, REDEEM_TOKEN)
