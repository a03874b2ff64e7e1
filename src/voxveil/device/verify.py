"""A login on the device: from a recording to the server's verdict."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from voxveil._util.arrays import Floats
from voxveil._util.settings import PathLike
from voxveil.api import logins as api
from voxveil.api.bearers import Bearer
from voxveil.audio.microphone import Microphone
from voxveil.device.context import Device
from voxveil.device.credentials import Credential, Wallet
from voxveil.device.hearing import Audio, probe_of
from voxveil.device.results import Verdict, caveat_for
from voxveil.device.tickets import new_ticket
from voxveil.errors import LockedError, NotFoundError, StaleCounterError, UnusableAudioError
from voxveil.models.contract import SpeakerModel
from voxveil.schemes.envelope import Binding, DeviceLogin
from voxveil.schemes.registry import login_scheme

# So that no server can use up a credential's counters.
_MAX_CATCH_UP = 2**52
_OUTDATED = "This enrolment is of an outdated model. Enrol again with --replace, to be safer."


def verify(
    device: Device,
    name: str,
    audio: Audio,
    *,
    wanted_model: PathLike | None = None,
    ticket: Bearer | None = None,
    nonce: str | None = None,
) -> Verdict:
    wallet = device.wallet(name, ticket)
    source = device.models.source_of(wanted_model, ticket) if wanted_model else None
    get_probe: Callable[..., Floats] = cache(lambda model: probe_of(model, audio))
    get_ticket = cache(lambda: ticket or new_ticket(device.link, name, "verify", nonce))

    verdict = Verdict("not_enrolled", "no_credential", f"{name} is not enrolled on this device.")
    for credential in wallet.usable():
        try:
            if isinstance(audio, Microphone | None):
                _check_worth_speaking(device, credential, get_ticket())
            return _attempt(device, wallet, credential, source, get_probe, get_ticket)
        except UnusableAudioError as error:
            return Verdict("unusable_audio", error.reason, str(error))
        except LockedError as error:
            return Verdict("locked", "too_many_failures", str(error), retry_after=error.retry_after)
        except NotFoundError as error:
            verdict = Verdict("not_enrolled", "unknown_credential", str(error))
    return verdict


def _check_worth_speaking(device: Device, credential: Credential, ticket: Bearer) -> None:
    """Asking also opens the connection, so that no handshake follows the last word."""
    details = device.link.call(api.DESCRIBE_TICKET, api.DescribeRequest(), ticket)
    if credential.id not in details.devices:
        raise NotFoundError(
            "The server has no such credential for this user: it has expired or was revoked, or "
            "the ticket is for someone else."
        )
    if details.retry_after:
        raise LockedError.lasting(details.retry_after)


def _attempt(
    device: Device,
    wallet: Wallet,
    credential: Credential,
    source: str | None,
    get_probe: Callable[[SpeakerModel], Floats],
    get_ticket: Callable[[], Bearer],
) -> Verdict:
    link, scheme = device.link, login_scheme(credential.scheme)
    model = device.models.load(source or credential.model_source, credential.model)

    def new_login(ticket: Bearer) -> DeviceLogin:
        binding = Binding(scheme.suite(model.card), link.server_name, ticket.digest)
        return credential.login(scheme.prover(model, credential.share), binding)

    def prepare() -> tuple[DeviceLogin, Bearer, Credential]:
        """All that needs no voice, so that it can be done while the person speaks."""
        ticket = get_ticket()
        with wallet.lock():
            counted = _with_next_counter(wallet, credential)
        return new_login(ticket), ticket, counted

    with ThreadPoolExecutor(1) as meanwhile:
        prepared = meanwhile.submit(prepare)
        meanwhile.shutdown(wait=False)  # so that its thread has ended by the last word
        probe = get_probe(model)
    login, ticket, credential = prepared.result()

    with wallet.lock():  # so that counters reach the server in order
        if credential not in wallet.read():  # another login has come between
            credential = _with_next_counter(wallet, credential)
        try:
            challenge = link.call(api.START_LOGIN, login.start(probe, credential.counter), ticket)
        except StaleCounterError as error:  # a copy of this device, or a faster clock, got ahead
            credential = _with_next_counter(wallet, credential, error.last_counter)
            login = new_login(ticket)
            challenge = link.call(api.START_LOGIN, login.start(probe, credential.counter), ticket)
        decision = link.call(api.FINISH_LOGIN, login.finish(challenge), ticket)
        wallet.note_stored(credential)
    caveat = caveat_for(scheme, source or credential.model_source)
    if not decision.accepted:
        return Verdict("rejected", "no_match", "The voice does not match.", caveat=caveat)
    message = _OUTDATED if decision.reenroll else ""
    return Verdict(
        "accepted", None, message, decision.token, caveat=caveat, reenroll=decision.reenroll
    )


def _with_next_counter(wallet: Wallet, credential: Credential, above: int = 0) -> Credential:
    """Following the clock lets a device restored from a backup catch up by itself."""
    for held in wallet.read():
        if held.id == credential.id:
            last = max(held.counter, min(above, _MAX_CATCH_UP))
            counter = max(last + 1, time.time_ns() // 1_000_000)
            wallet.put_first(counted := held.model_copy(update={"counter": counter}))
            return counted
    raise NotFoundError("The credential was deleted or replaced during this login.")
