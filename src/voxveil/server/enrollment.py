"""Enrolment: the server takes its share of a new credential."""

import time

from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from voxveil.api import logins as api
from voxveil.api.operation import Empty
from voxveil.errors import ConflictError, ModelError, NotAllowedError, ProtocolError
from voxveil.modelfile import ModelFile
from voxveil.schemes.contract import LoginScheme
from voxveil.schemes.envelope import Replacement
from voxveil.schemes.login.group import is_valid
from voxveil.schemes.registry import DEFAULT_LOGIN_SCHEME
from voxveil.server import trail
from voxveil.server.callers import Caller, handles
from voxveil.server.credential_service import CredentialService
from voxveil.server.lockout import Failures, current_failures
from voxveil.server.store.credentials import (
    add_credential,
    credentials_of,
    erase_credentials,
    find_user,
)
from voxveil.server.store.database import AnyRow
from voxveil.server.store.tables import users
from voxveil.server.tickets import prompt_rule, spend, unspent_ticket


class Enrollments(CredentialService):
    @handles(api.DESCRIBE_TICKET)
    def describe(self, caller: Caller, request: api.DescribeRequest) -> api.TicketDetails:
        ticket, now = unspent_ticket(caller), time.time()
        with self._database.read() as connection:
            user = find_user(connection, caller.application_id, ticket.user_name, lock=False)
            held = credentials_of(connection, user) if user else []
        if plan := request.enrolling:
            unspent_ticket(caller, "enroll", plan.user)
            self._scheme_and_model(caller, plan)
            self._make_room(held, plan, now)
        cards = self._catalogue.cards(caller.application_id)
        live = [row for row in held if not self._policy.is_idle(row.last_used, now)]
        return api.TicketDetails(
            application_id=caller.application_id,
            user=ticket.user_name,
            purpose=ticket.purpose,
            devices=[row.id.hex() for row in live],
            retry_after=self._retry_after(user, now) if user else 0,
            models=[card for card in cards if card.threshold is not None],
            prompt=prompt_rule(ticket),
            passkeys=[
                api.Passkey(device=row.id.hex(), passkey_id=row.passkey_id)
                for row in live
                if row.passkey_id
            ],
        )

    @handles(api.ENROLL)
    def enroll(self, caller: Caller, request: api.EnrollmentRequest) -> Empty:
        ticket = unspent_ticket(caller, "enroll", request.user)
        secret = self._admit(caller, request)
        id_, copy, now = bytes.fromhex(request.device), request.sealed_copy, time.time()
        try:
            with self._database.write() as connection:
                user = self._user_for(connection, caller, request.user)
                spend(connection, ticket)
                replaced, expired = self._make_room(credentials_of(connection, user), request, now)
                _check_signatures(replaced, request, ticket)
                erase_credentials(connection, self._slots, replaced + expired)
                for old in replaced + expired:
                    why: trail.EventName = "replaced" if old in replaced else "expired"
                    trail.record(connection, caller, why, user.id, old.id)
                add_credential(
                    connection,
                    self._slots,
                    secret,
                    copy.data if copy else None,
                    id=id_,
                    user_id=user.id,
                    scheme=request.scheme,
                    model=request.model,
                    public_key=request.public_key,
                    counter=0,
                    label=request.label,
                    consent_purpose=request.consent.purpose,
                    consent_notice=request.consent.notice,
                    enrolled=now,
                    last_used=now,
                    passkey_id=copy.passkey_id if copy else None,
                )
                trail.record(connection, caller, "enrolled", user.id, id_)
        except IntegrityError:
            raise ConflictError("That credential id is taken. Draw a new one.") from None
        if replaced or expired:
            self._database.scrub()
        return Empty()

    def _retry_after(self, user: AnyRow, now: float) -> int:
        failures = Failures.of(user)
        if failures.as_of(now) != failures:  # a device that is told to wait starts no login
            with self._database.write() as connection:
                if locked := find_user(connection, user.application_id, user.name):
                    failures = current_failures(connection, locked, now)
        return failures.retry_after(now, self._policy)

    def _admit(self, caller: Caller, request: api.EnrollmentRequest) -> bytes:
        scheme, model = self._scheme_and_model(caller, request)
        if not is_valid(request.public_key):
            raise ProtocolError("The public key is not a valid Ed25519 key.")
        return scheme.admit(model, request.secret)

    def _scheme_and_model(
        self, caller: Caller, plan: api.EnrollmentPlan
    ) -> tuple[LoginScheme, ModelFile]:
        scheme = self._catalogue.login_scheme(plan.scheme)
        calibrated = self._catalogue.calibrated_cards(caller.application_id).get(plan.model)
        model, _ = self._catalogue.model(plan.model, calibrated)
        if model.card.kind != scheme.model_kind:
            raise ModelError(f"The scheme {scheme.name} does not work with {model.card.name}.")
        return scheme, model

    def _make_room(
        self, held: list[AnyRow], plan: api.EnrollmentPlan, now: float
    ) -> tuple[list[AnyRow], list[AnyRow]]:
        """The credentials that the new one replaces, and the expired ones whose place it needs."""
        if plan.scheme != DEFAULT_LOGIN_SCHEME and any(row.scheme != plan.scheme for row in held):
            raise ConflictError(
                f"{plan.user} is enrolled under another scheme, and is never downgraded to "
                f"{plan.scheme}. Use another name, or delete this one first."
            )
        replaced = [row for row in held if row.id.hex() in plan.replaces]
        others = sorted((row for row in held if row not in replaced), key=lambda row: row.last_used)
        in_the_way = others[: max(0, len(others) + 1 - api.MAX_DEVICES)]
        if not all(self._policy.is_idle(row.last_used, now) for row in in_the_way):
            raise ConflictError(
                f"A user can have {api.MAX_DEVICES} devices. Have one revoked first: the one "
                f"unused for longest is {others[0].id.hex()} (`voxveil delete NAME --device ID`)."
            )
        return replaced, in_the_way

    def _user_for(self, connection: Connection, caller: Caller, name: str) -> AnyRow:
        """The user's row, made if it is new, and locked either way."""
        key = {"application_id": caller.application_id, "name": name}
        new = self._database.upsert(users).values({**key, **Failures().columns()})
        touch = new.on_conflict_do_update(index_elements=list(key), set_={"name": name})
        connection.execute(touch)
        return find_user(connection, caller.application_id, name)


def _check_signatures(
    replaced: list[AnyRow], request: api.EnrollmentRequest, ticket: AnyRow
) -> None:
    """A ticket alone ends no credential, since it can read all the user's ids."""
    new = Replacement(ticket.digest, bytes.fromhex(request.device), request.public_key)
    signatures = dict(zip(request.replaces, request.signatures, strict=False))
    for old in replaced:
        if not new.is_signed(old.public_key, signatures.get(old.id.hex(), b"")):
            raise NotAllowedError(
                "Replacing a credential needs that credential's signature. "
                "Upgrade the device's Voxveil, or have the old credential revoked."
            )
