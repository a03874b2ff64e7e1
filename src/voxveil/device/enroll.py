"""Enrolment on the device, arranged so that it can be cut off at any point and repeated."""

import secrets

from nacl.signing import SigningKey

from voxveil._util.settings import PathLike
from voxveil.api import logins as api
from voxveil.api.bearers import Bearer
from voxveil.audio.microphone import at_once
from voxveil.cards import CAMPPLUS, ModelCard
from voxveil.device.context import Device
from voxveil.device.credentials import Credential, Wallet
from voxveil.device.recordings import Recordings, hear_voice
from voxveil.device.results import Enrolment, caveat_for
from voxveil.device.tickets import new_ticket
from voxveil.errors import (
    ConflictError,
    DamagedFileError,
    ModelError,
    ModelUnavailableError,
    UnauthorizedError,
    VoxveilError,
)
from voxveil.models.contract import SpeakerModel
from voxveil.models.enrollment import ENROLLMENT_SECONDS
from voxveil.schemes.contract import LoginScheme
from voxveil.schemes.envelope import ID_BYTES, Replacement
from voxveil.schemes.registry import login_scheme

_LISTEN_SECONDS = ENROLLMENT_SECONDS + 2


def enroll(
    device: Device,
    name: str,
    recordings: Recordings,
    *,
    scheme_name: str,
    wanted_model: PathLike | None = None,
    ticket: Bearer | None = None,
    replace: bool = False,
    label: str | None = None,
    consent: api.Consent | None = None,
) -> Enrolment:
    link, scheme = device.link, login_scheme(scheme_name)
    wallet = device.wallet(name, ticket)
    if scheme.model_kind != "embedding":
        wanted_model = wanted_model or scheme.model_kind  # any other kind names its default model
    source = device.models.source_of(wanted_model, ticket)
    expected = CAMPPLUS if device.models.loads_later(source) else _load(device, source, scheme).card
    ticket = ticket or new_ticket(link, name, "enroll")

    def check(card: ModelCard) -> None:
        """Any refusal comes early too, so that nobody speaks in vain."""
        if card.kind != (kind := scheme.model_kind):
            raise ModelError(
                f"{scheme.name} needs a model of the kind {kind}, which {source} is not."
            )
        with wallet.lock():
            old = [held.id for held in _to_replace(device, wallet, ticket, replace)]
            plan = api.EnrollmentPlan(
                user=name, scheme=scheme.name, model=card.identity, replaces=old
            )
            link.call(api.DESCRIBE_TICKET, api.DescribeRequest(enrolling=plan), ticket)

    check(expected)
    with at_once(recordings, _LISTEN_SECONDS) as sound:
        model = device.models.load(source)
        if model.card != expected:  # any file can have the default's name
            check(model.card)
        voice = hear_voice(model, sound, _LISTEN_SECONDS)
    shares = scheme.enroll(model, voice.probes)
    credential = Credential(
        id=secrets.token_hex(ID_BYTES),
        scheme=scheme.name,
        model=model.card.identity,
        model_source=source,
        signing_seed=bytes(key := SigningKey.generate()),
        share=shares.device,
        held_at=frozenset({wallet.address}),
    )
    new = Replacement(ticket.digest, bytes.fromhex(credential.id), bytes(key.verify_key))
    with wallet.lock():
        old = _to_replace(device, wallet, ticket, replace)
        request = api.EnrollmentRequest(
            user=name,
            device=credential.id,
            scheme=scheme.name,
            model=model.card.identity,
            public_key=new.public_key,
            secret=shares.server,
            replaces=[held.id for held in old],
            signatures=[new.sign(held.signing_seed) for held in old],
            label=label,
            consent=consent or api.Consent(),
        )
        _register(device, wallet, credential, request, ticket)
    seconds, caveat = round(voice.seconds, 1), caveat_for(scheme, source)
    return Enrolment(
        name, credential.id, scheme.name, model.card.name, seconds, caveat, voice.notes
    )


def _load(device: Device, source: str, scheme: LoginScheme) -> SpeakerModel:
    try:
        return device.models.load(source)
    except ModelUnavailableError:
        if source != scheme.model_kind:
            raise
        raise ModelUnavailableError(
            f"{scheme.name} needs a model trained on your own speech. Make one with "
            f"`voxveil train {source} FOLDER --out {source}.npz`, and name it with --model."
        ) from None


def _to_replace(device: Device, wallet: Wallet, ticket: Bearer, replace: bool) -> list[Credential]:
    """This device's credentials that the server still honours. A half-made one always goes."""
    details = device.link.call(api.DESCRIBE_TICKET, api.DescribeRequest(), ticket)
    try:
        live = [held for held in wallet.read() if held.id in details.devices]
    except DamagedFileError:
        if not replace:
            raise
        return []
    wallet.prune(details.devices)
    if not replace and any(held.confirmed and held in live for held in wallet.usable()):
        raise ConflictError(
            f"{details.user} is already enrolled on this device. "
            "To enrol again, use --replace (replace=True in Python)."
        )
    return live


def _register(
    device: Device,
    wallet: Wallet,
    credential: Credential,
    request: api.EnrollmentRequest,
    ticket: Bearer,
) -> None:
    # Saved first: if the reply is lost, the device holds whichever credential the server has.
    try:
        wallet.put_first(credential)
    except DamagedFileError:  # only an order to replace it gets this far
        wallet.write([credential])
    try:
        device.link.call(api.ENROLL, request, ticket)
    except VoxveilError as error:
        # The ticket may have been spent by this very request, if a proxy sent it twice.
        if error.status < 500 and not isinstance(error, UnauthorizedError):
            wallet.drop([credential.id])
        raise
    wallet.note_stored(credential)
    wallet.note_erased(request.replaces)
