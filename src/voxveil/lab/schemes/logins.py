"""Both parties of a login scheme in one process, on a credential made for the occasion."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from voxveil._util.arrays import Floats
from voxveil.errors import ProtocolError
from voxveil.models.contract import SpeakerModel
from voxveil.schemes.contract import LoginScheme, Prover


@dataclass(frozen=True, repr=False)
class Transcript:
    """All that the server sees of one attempt, with its verdict and both parties' CPU time."""

    commitment: bytes
    challenge: bytes
    response: bytes
    accepted: bool
    seconds: float

    @property
    def messages(self) -> bytes:
        return self.commitment + self.challenge + self.response


class Account:
    """`device` is what the device keeps, and `secret` what the server's database does."""

    def __init__(
        self, scheme: LoginScheme, model: SpeakerModel, probes: Sequence[Floats], threshold: float
    ) -> None:
        self._scheme, self._model = scheme, model
        shares = scheme.enroll(model, probes)
        self.device = shares.device
        self.secret = scheme.admit(model.file, shares.server)
        self.verifier = scheme.verifier(model.file, self.secret, threshold)

    def login(self, probe: Floats, prover: Prover | None = None) -> Transcript:
        """One attempt, by the honest device or by a modified `prover`."""
        started = time.process_time()
        prover = prover or self._scheme.prover(self._model, self.device)
        commitment = prover.commit(probe)
        challenge = self.verifier.challenge(commitment)
        response = prover.respond(challenge)
        accepted = self.verifier.accepts(commitment, challenge, response)
        return Transcript(commitment, challenge, response, accepted, time.process_time() - started)

    def accepts_replay(self, recorded: Transcript, *, fresh_challenge: bool = True) -> bool:
        """Send recorded messages again. A server that repeats its challenge is the control."""
        try:
            fresh = self.verifier.challenge(recorded.commitment)
        except ProtocolError:
            return False
        challenge = fresh if fresh_challenge else recorded.challenge
        return self.verifier.accepts(recorded.commitment, challenge, recorded.response)
