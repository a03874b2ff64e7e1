"""One login with one credential: from a probe to the server's verdict."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from voxveil.api import logins as api
from voxveil.device.results import Verdict, caveat_for
from voxveil.errors import (
    LockedError,
    NotFoundError,
    PromptExpiredError,
    PromptRequiredError,
    StaleCounterError,
    TooManyMisreadingsError,
    UnusableAudioError,
    VoxveilError,
)
from voxveil.schemes.envelope import Binding, DeviceLogin, Draw
from voxveil.schemes.registry import login_scheme

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil.api.bearers import Bearer
    from voxveil.device.credentials import Credential, Wallet
    from voxveil.device.link import Link
    from voxveil.models.contract import SpeakerModel

REFUSALS = (UnusableAudioError, PromptRequiredError, PromptExpiredError, LockedError, NotFoundError)
"""The errors that a login reports as a verdict."""

# So that no server can use up a credential's counters.
_MAX_CATCH_UP = 2**52
_OUTDATED = "This enrolment is of an outdated model. Enrol again with --replace, to be safer."


class Attempt:
    """Making one does all that needs no voice, so that it can be done while the person speaks."""

    def __init__(
        self,
        link: Link,
        wallet: Wallet,
        credential: Credential,
        model: SpeakerModel,
        ticket: Bearer,
        digits: str = "",
    ) -> None:
        self._link, self._wallet, self._model, self._ticket = link, wallet, model, ticket
        self._scheme = login_scheme(credential.scheme)
        suite = self._scheme.suite(model.card)
        self._binding = Binding(suite, link.server_name, ticket.digest, digits)
        with wallet.lock():
            self._credential = _with_next_counter(wallet, credential)
        self._login = self._new_login()

    def send(self, probe: Floats) -> Verdict:
        wallet, credential, login = self._wallet, self._credential, self._login
        with wallet.lock():  # so that counters reach the server in order
            if credential not in wallet.read():  # another login has come between
                credential = _with_next_counter(wallet, credential)
            try:
                challenge = self._start(login, probe, credential)
            except StaleCounterError as error:  # a copy of this device got ahead, or a clock did
                credential = _with_next_counter(wallet, credential, error.last_counter)
                challenge = self._start(login := self._new_login(), probe, credential)
            decision = self._link.call(api.FINISH_LOGIN, login.finish(challenge), self._ticket)
            wallet.note_stored(credential)
        caveat = caveat_for(self._scheme, credential.model_source)
        if not decision.accepted:
            wait, message = decision.retry_after or None, "The voice does not match."
            return Verdict("rejected", "no_match", message, retry_after=wait, caveat=caveat)
        message = _OUTDATED if decision.reenroll else ""
        return Verdict(
            "accepted", None, message, decision.token, caveat=caveat, reenroll=decision.reenroll
        )

    def _new_login(self) -> DeviceLogin:
        prover = self._scheme.prover(self._model, self._credential.share)
        return self._credential.login(prover, self._binding)

    def _start(self, login: DeviceLogin, probe: Floats, credential: Credential) -> bytes:
        message = login.start(probe, credential.counter)
        return self._link.call(api.START_LOGIN, message, self._ticket)


def draw_digits(
    link: Link, credential: Credential, ticket: Bearer, *, misread: bool = False
) -> str:
    """The prompt that the server has for this credential. `misread` reports a slip."""
    signature = Draw(ticket.digest, bytes.fromhex(credential.id)).sign(credential.signing_seed)
    request = api.PromptRequest(device=credential.id, signature=signature, misread=misread)
    return link.call(api.DRAW_PROMPT, request, ticket).digits


def refused(error: VoxveilError) -> Verdict:
    """The verdict for one of `REFUSALS`."""
    if isinstance(error, LockedError):
        reason = error.code if isinstance(error, TooManyMisreadingsError) else "too_many_failures"
        return Verdict("locked", reason, str(error), retry_after=error.retry_after)
    if isinstance(error, NotFoundError):
        return Verdict("not_enrolled", "unknown_credential", str(error))
    reason = error.reason if isinstance(error, UnusableAudioError) else error.code
    return Verdict("unusable_audio", reason, str(error))


def no_credential(name: str) -> Verdict:
    return Verdict("not_enrolled", "no_credential", f"{name} is not enrolled on this device.")


def _with_next_counter(wallet: Wallet, credential: Credential, above: int = 0) -> Credential:
    """Following the clock lets a device restored from a backup catch up by itself."""
    for held in wallet.read():
        if held.id == credential.id:
            last = max(held.counter, min(above, _MAX_CATCH_UP))
            counter = max(last + 1, time.time_ns() // 1_000_000)
            wallet.put_first(counted := held.model_copy(update={"counter": counter}))
            return counted
    raise NotFoundError("The credential was deleted or replaced during this login.")
