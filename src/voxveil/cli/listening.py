"""Files if the user named any, and otherwise the microphone."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from voxveil.audio.microphone import Microphone

Given = TypeVar("Given")


@contextmanager
def or_microphone(
    given: Given | None, input_device: str | None, *, at_once: bool = False
) -> Iterator["Given | Microphone"]:
    """With `at_once` it records from now on, so that the person can speak while a model loads."""
    if given:
        yield given
        return
    from voxveil.cli.meter import metered_microphone

    with (
        metered_microphone(input_device) as microphone,
        microphone.started() if at_once else nullcontext(microphone) as ready,
    ):
        yield ready
