"""Host names, as the device and the server must both understand them."""

import re
from ipaddress import ip_address

from voxveil.errors import InvalidInputError

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


def is_loopback(host: str) -> bool:
    """Judged by the name alone: what DNS says of a name proves nothing."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def ascii_host(name: str) -> str:
    """A host name as it is written in a URL on the wire."""
    try:
        host = name.strip().strip("[]").lower().encode("idna").decode()
        if not re.fullmatch(r"[a-z0-9_.-]+", host):
            ip_address(host)
    except ValueError:
        raise InvalidInputError(
            f"{name!r} is not a host name like voice.example.com, with no scheme or port."
        ) from None
    return host
