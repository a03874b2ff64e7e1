"""Files if the user named any, and otherwise the microphone."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from voxveil.audio.microphone import Microphone

Given = TypeVar("Given")


def or_microphone(
    given: Given | None, input_device: str | None
) -> AbstractContextManager["Given | Microphone"]:
    if given:
        return nullcontext(given)
    from voxveil.cli.meter import metered_microphone

    return metered_microphone(input_device)
