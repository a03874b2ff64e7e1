"""Names of users, speakers and galleries."""

import unicodedata
from numbers import Integral

from voxveil.errors import InvalidInputError

MAX_NAME_LENGTH = 256
_TOO_LONG = 10**MAX_NAME_LENGTH  # Python refuses to write out a huge integer
_UNPRINTABLE = {"Cc", "Cs", "Zl", "Zp"}


def clean_name(text: str) -> str:
    """The one spelling of a name: Unicode NFC without spaces around it. Letter case counts."""
    if len(text) > MAX_NAME_LENGTH * 4:
        raise InvalidInputError(f"A name can have at most {MAX_NAME_LENGTH} characters.")
    name = unicodedata.normalize("NFC", text).strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InvalidInputError(f"A name needs 1 to {MAX_NAME_LENGTH} characters.")
    if not name.isprintable() and any(unicodedata.category(c) in _UNPRINTABLE for c in name):
        raise InvalidInputError("A name cannot hold control characters or line breaks.")
    return name


def exact_name(id_: object) -> str:
    """A program's id as a name. It is never tidied, which would give two ids one account."""
    if isinstance(id_, Integral) and not isinstance(id_, bool):
        id_ = str(min(max(int(id_), -_TOO_LONG), _TOO_LONG))
    if not isinstance(id_, str):
        raise InvalidInputError("A name must be text or an integer.")
    if (name := clean_name(id_)) != id_:
        fault = "has a space at one end" if id_ != id_.strip() else "is not in Unicode NFC"
        raise InvalidInputError(
            f"The name {fault}, and could be taken for another. Give a numeric account id, or "
            "trim the name and put it in NFC if your own accounts do the same."
        )
    return name
