"""Optional libraries."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from voxveil.errors import MissingExtraError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap imports of optional libraries, so that a missing one gives its install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, from the extra '{extra}'. "
            f'Install it with: {sys.executable} -m pip install "voxveil[{extra}]"'
        ) from error
