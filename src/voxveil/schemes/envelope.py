"""The three signed messages that carry any login scheme, as two single-use state machines.

1. device: credential id, counter, commitment, signature
2. server: challenge
3. device: response, signature

The same key signs the request for a prompt, and the order to replace its credential.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import product

from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey

from voxveil._util.arrays import Floats
from voxveil._util.framing import pack
from voxveil.errors import ProtocolError, StaleCounterError
from voxveil.schemes.contract import Prover, Verifier

ID_BYTES = 16
_HEADER_BYTES = ID_BYTES + 8
_SIGNATURE_BYTES = 64
_MAX_COUNTER = 2**63 - 1  # the largest that a database column holds


@dataclass(frozen=True)
class Binding:
    """What a login is for. Each side supplies it itself, and both signatures cover it."""

    suite: str
    server_name: str
    context: bytes
    digits: str = ""  # the prompt, if one was read

    def signed_text(self, step: bytes, *fields: bytes) -> bytes:
        context = self.context + self.digits.encode()
        return pack(step, self.suite.encode(), self.server_name.encode(), context, *fields)


@dataclass(frozen=True)
class Start:
    """Message 1, parsed but not yet checked."""

    message: bytes

    def __post_init__(self) -> None:
        if len(self.message) < _HEADER_BYTES + _SIGNATURE_BYTES:
            raise ProtocolError("The first login message is too short.")

    @property
    def credential_id(self) -> bytes:
        return self.message[:ID_BYTES]

    @property
    def counter(self) -> int:
        return int.from_bytes(self.message[ID_BYTES:_HEADER_BYTES], "little")

    @property
    def commitment(self) -> bytes:
        return self.message[_HEADER_BYTES:-_SIGNATURE_BYTES]


@dataclass(frozen=True)
class Challenged:
    """A checked message 1 and its challenge: what the server remembers until message 3."""

    start: Start
    server_name: str
    challenge: bytes
    digits: str = ""


class DeviceLogin:
    """The device's side of one login."""

    def __init__(
        self, prover: Prover, *, credential_id: bytes, signing_seed: bytes, binding: Binding
    ) -> None:
        self._prover = prover
        self._credential_id = credential_id
        self._key = SigningKey(signing_seed)
        self._binding = binding
        self._started = False
        self._unanswered: bytes | None = None

    def start(self, probe: Floats, counter: int) -> bytes:
        if self._started:
            raise ProtocolError("A login can be started only once.")
        self._started = True
        body = self._credential_id + counter.to_bytes(8, "little") + self._prover.commit(probe)
        self._unanswered = body + self._sign(b"start", body)
        return self._unanswered

    def finish(self, challenge: bytes) -> bytes:
        start, self._unanswered = self._unanswered, None
        if start is None:
            raise ProtocolError("A login answers one challenge, after it has started.")
        body = self._prover.respond(challenge)
        return body + self._sign(b"finish", start, challenge, body)

    def _sign(self, step: bytes, *fields: bytes) -> bytes:
        return self._key.sign(self._binding.signed_text(step, *fields)).signature


class ServerLogin:
    """The server's side of one login. Another replica resumes it from `challenged`."""

    def __init__(
        self,
        verifier: Verifier,
        *,
        public_key: bytes,
        suite: str,
        context: bytes,
        challenged: Challenged | None = None,
    ) -> None:
        self._verifier = verifier
        self._key = VerifyKey(public_key)
        self._suite = suite
        self._context = context
        self._challenged = challenged

    def start(
        self, start: Start, *, server_names: tuple[str, ...], last_counter: int, digits: str = ""
    ) -> Challenged:
        """Check message 1. The caller charges a failure before it sends the challenge.

        The result holds `digits`, the prompt that was shown, only if the device signed them.
        """
        for read, server_name in product({digits, ""}, server_names):
            if self._signed(server_name, read, start.message, b"start"):
                break
        else:
            raise ProtocolError(
                "The login's signature is wrong: it was made with another key, model or ticket, "
                "or for a host name that the server was not given with --name."
            )
        if start.counter <= last_counter:
            raise StaleCounterError(last_counter)
        if start.counter > _MAX_COUNTER:
            raise ProtocolError("The login's counter is too large.")
        challenge = self._verifier.challenge(start.commitment)
        self._challenged = Challenged(start, server_name, challenge, read)
        return self._challenged

    def finish(self, message: bytes) -> bool:
        """The verdict on message 3."""
        pending, self._challenged = self._challenged, None
        if pending is None:
            raise ProtocolError("There is no challenge to answer.")
        earlier = pending.start.message, pending.challenge
        if not self._signed(pending.server_name, pending.digits, message, b"finish", *earlier):
            return False
        response = message[:-_SIGNATURE_BYTES]
        return self._verifier.accepts(pending.start.commitment, pending.challenge, response)

    def _signed(
        self, server_name: str, digits: str, message: bytes, step: bytes, *earlier: bytes
    ) -> bool:
        body, signature = message[:-_SIGNATURE_BYTES], message[-_SIGNATURE_BYTES:]
        binding = Binding(self._suite, server_name, self._context, digits)
        return _holds(self._key, binding.signed_text(step, *earlier, body), signature)


class _Statement(ABC):
    """What a credential signs outside a login."""

    def sign(self, signing_seed: bytes) -> bytes:
        return SigningKey(signing_seed).sign(self._text()).signature

    def is_signed(self, public_key: bytes, signature: bytes) -> bool:
        return _holds(VerifyKey(public_key), self._text(), signature)

    @abstractmethod
    def _text(self) -> bytes: ...


@dataclass(frozen=True)
class Draw(_Statement):
    """A request for a credential's digits, which a ticket alone may neither see nor change."""

    context: bytes
    credential_id: bytes

    def _text(self) -> bytes:
        return pack(b"prompt", self.context, self.credential_id)


@dataclass(frozen=True)
class Replacement(_Statement):
    """A new credential, to which an old one gives way by signing it."""

    context: bytes
    credential_id: bytes
    public_key: bytes

    def _text(self) -> bytes:
        return pack(b"replace", self.context, self.credential_id, self.public_key)


def _holds(key: VerifyKey, text: bytes, signature: bytes) -> bool:
    if len(signature) != _SIGNATURE_BYTES:
        return False
    try:
        key.verify(text, signature)
    except BadSignatureError:
        return False
    return True
