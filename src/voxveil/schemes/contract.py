"""What a login scheme provides. Signatures, counters, storage and lockouts are added around it.

Every login is three messages: the device commits, the server challenges, the device responds.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil.cards import ModelCard, ModelKind
    from voxveil.modelfile import ModelFile
    from voxveil.models.contract import SpeakerModel


@dataclass(frozen=True, repr=False)
class Shares:
    """What an enrolment leaves on the device, and what it sends to the server."""

    device: bytes
    server: bytes


class Prover(Protocol):
    """The device's side of one attempt. Making it does the work that needs no voice."""

    def commit(self, probe: Floats) -> bytes: ...

    def respond(self, challenge: bytes) -> bytes: ...


class Verifier(Protocol):
    """The server's side. It keeps nothing between calls, which may reach different replicas."""

    def challenge(self, commitment: bytes) -> bytes:
        """A fresh challenge. Raises ProtocolError, which costs no attempt, on a bad commitment."""

    def accepts(self, commitment: bytes, challenge: bytes, response: bytes) -> bool:
        """The verdict. A malformed response gives False."""


class LoginScheme(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def model_kind(self) -> ModelKind: ...

    @property
    def caveat(self) -> str | None:
        """One line on what a research scheme does not protect."""

    def suite(self, card: ModelCard) -> str:
        """Names the protocol's version and parameters, and the model. Every signature covers it."""

    def enroll(self, model: SpeakerModel, probes: Sequence[Floats]) -> Shares: ...

    def admit(self, model: ModelFile, server_share: bytes) -> bytes:
        """Check the device's enrolment and return the secret to store, or raise ProtocolError."""

    def prover(self, model: SpeakerModel, device_share: bytes) -> Prover: ...

    def verifier(self, model: ModelFile, secret: bytes, threshold: float) -> Verifier: ...
