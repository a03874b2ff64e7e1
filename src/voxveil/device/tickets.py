"""Tickets, as the holder of an API key or an embedded server gets them."""

from voxveil.api import logins as api
from voxveil.api.bearers import Bearer
from voxveil.device.link import Link


def new_ticket(
    link: Link,
    name: str,
    purpose: api.Purpose,
    nonce: str | None = None,
    prompt: api.PromptOverride | None = None,
) -> Bearer:
    request = api.TicketRequest(user=name, purpose=purpose, nonce=nonce, prompt=prompt)
    return Bearer.parse(link.call(api.ISSUE_TICKET, request).ticket)
