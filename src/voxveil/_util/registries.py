"""Loading what a registry names."""

from pkgutil import resolve_name
from typing import Any

from voxveil.errors import InvalidInputError


def load_entry(name: str, location: str) -> Any:
    """The object at `module:attribute`. A research method's folder may have been deleted."""
    try:
        return resolve_name(location)
    except (ImportError, AttributeError) as error:
        raise InvalidInputError(f"Cannot load {name!r}: {error}.") from error
