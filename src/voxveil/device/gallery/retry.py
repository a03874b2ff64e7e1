"""Starting a job again when another device's write has overtaken it."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import ParamSpec, TypeVar

from voxveil.errors import ConflictError

ATTEMPTS = 30

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class StaleError(Exception):
    """The version that a job began with is no longer the newest."""


def retried(job: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run the job again from its first line whenever it raises StaleError."""

    @wraps(job)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        for attempt in range(ATTEMPTS):
            with suppress(StaleError):
                return job(*arguments, **options)
            # A random pause that grows, so that devices stop getting in each other's way.
            time.sleep(secrets.randbelow(1 + 20 * attempt) / 1000)
        raise ConflictError(
            f"The gallery changed under each of {ATTEMPTS} attempts, or the server has lost a part "
            "of it. Try again when other devices have stopped writing."
        )

    return run
