"""The device's half: commit to a probe, then prove that its norm is right."""

import os
import secrets
from dataclasses import dataclass
from typing import NoReturn, TypeVar

from voxveil._util.arrays import Floats
from voxveil.errors import ProtocolError
from voxveil.models.contract import Backend
from voxveil.schemes.login.group import (
    ORDER,
    add,
    encode_scalar,
    inner_product,
    times,
    times_generator,
)
from voxveil.schemes.login.parameters import CHALLENGE_BYTES, MASK_BYTES, Parameters
from voxveil.schemes.login.quantise import quantise_probe
from voxveil.schemes.login.sums import Basis
from voxveil.schemes.login.template import EncryptedTemplate

_MASK_LIMIT = 1 << 8 * MASK_BYTES

State = TypeVar("State")


@dataclass(frozen=True, repr=False)
class Masks:
    """The randomness of one attempt. Two responses with the same masks reveal the probe."""

    rho: int
    sigma: int
    tau0: int
    tau1: int
    r: list[int]

    @classmethod
    def draw(cls, parameters: Parameters) -> "Masks":
        rho, sigma, tau0, tau1 = (secrets.randbelow(ORDER) for _ in range(4))
        r = [secrets.randbits(8 * MASK_BYTES) for _ in range(parameters.padded)]
        return cls(rho, sigma, tau0, tau1, r)


class CosineProver:
    """One attempt. The constructor computes every term that does not depend on the voice."""

    def __init__(
        self,
        template: EncryptedTemplate,
        parameters: Parameters,
        masks: Masks,
        backend: Backend | None = None,
    ) -> None:
        self._backend = backend or Backend()
        self._g, self._t = Basis(template.g), Basis(template.t)
        self._parameters = parameters
        self._process = os.getpid()
        # Each step pops what it needs, so that even two threads cannot both take it.
        self._to_commit = [masks]
        self._to_respond: list[tuple[Masks, list[int]]] = []

        h = template.h
        self._c_blind = times(masks.rho, h)
        self._t_blind = times(masks.rho, template.t0)
        self._u1_blind = times(masks.tau1, h)
        self._a = add(self._g.weighted_sum(masks.r), times(masks.sigma, h))
        self._u0 = add(times_generator(inner_product(masks.r, masks.r)), times(masks.tau0, h))

    def commit(self, probe: Floats) -> bytes:
        return self.commit_to(quantise_probe(self._backend.probes(probe), self._parameters))

    def commit_to(self, y: list[int]) -> bytes:
        """C, T, A, U1 and U0. The proof holds only if the squared norm of y is N."""
        masks = self._take(self._to_commit)
        c = add(self._g.weighted_sum(y), self._c_blind)
        t = add(self._t.weighted_sum(y), self._t_blind)
        u1 = add(times_generator(2 * inner_product(y, masks.r)), self._u1_blind)
        self._to_respond.append((masks, y))
        return b"".join([c, t, self._a, u1, self._u0])

    def respond(self, challenge: bytes) -> bytes:
        """z, ζ and τ."""
        masks, y = self._take(self._to_respond)
        if len(challenge) != CHALLENGE_BYTES:
            raise ProtocolError(f"The server's challenge is not {CHALLENGE_BYTES} bytes long.")
        c = int.from_bytes(challenge, "little")
        z = [c * y_i + r_i for y_i, r_i in zip(y, masks.r, strict=True)]
        margin = self._parameters.scale << 8 * CHALLENGE_BYTES
        if not all(margin <= z_i < _MASK_LIMIT - margin for z_i in z):
            raise ProtocolError(
                "This attempt was withheld, as about one in a billion is, because its "
                "response could have hinted at the voice. Try again."
            )
        zeta = encode_scalar(c * masks.rho + masks.sigma)
        tau = encode_scalar(c * masks.tau1 + masks.tau0)
        return b"".join([*(z_i.to_bytes(MASK_BYTES, "little") for z_i in z), zeta, tau])

    def _take(self, state: list[State]) -> State:
        if os.getpid() != self._process:
            raise ProtocolError("A login attempt cannot be continued in a forked process.")
        try:
            return state.pop()
        except IndexError:
            raise ProtocolError("A login attempt commits once and then responds once.") from None

    def __reduce__(self) -> NoReturn:
        raise TypeError("A login attempt cannot be copied or saved.")
