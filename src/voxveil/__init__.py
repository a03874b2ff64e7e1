"""Voice login and speaker identification where the server never holds a voice."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from voxveil.api.logins import Consent
    from voxveil.audio.microphone import Microphone
    from voxveil.device.client import Client
    from voxveil.device.gallery.transcript import Transcript
    from voxveil.device.gallery.turns import Turn
    from voxveil.device.results import Enrolment, Verdict
    from voxveil.errors import UnusableAudioError, VoxveilError

__all__ = [
    "Client", "Consent", "Enrolment", "Microphone", "Transcript", "Turn", "UnusableAudioError",
    "Verdict", "VoxveilError",
]  # fmt: skip

# Imported on first use, so that the server loads no audio code and `--help` stays quick.
_MODULES = {
    "Client": "device.client",
    "Consent": "api.logins",
    "Enrolment": "device.results",
    "Microphone": "audio.microphone",
    "Transcript": "device.gallery.transcript",
    "Turn": "device.gallery.turns",
    "UnusableAudioError": "errors",
    "Verdict": "device.results",
    "VoxveilError": "errors",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'voxveil' has no attribute {name!r}")
    return getattr(import_module(f"voxveil.{_MODULES[name]}"), name)
