"""A login on the server: charge an attempt, challenge, judge, and refund on success."""

import time
from typing import cast

from sqlalchemy import Connection, bindparam, update

from voxveil.api import logins as api
from voxveil.errors import (
    LockedError,
    NotFoundError,
    PromptRequiredError,
    ProtocolError,
    TooManyMisreadingsError,
)
from voxveil.schemes.envelope import Challenged, Draw, ServerLogin, Start
from voxveil.server import trail
from voxveil.server.callers import Caller, handles
from voxveil.server.catalogue import Catalogue
from voxveil.server.credential_service import CredentialService
from voxveil.server.lockout import Failures, current_failures, store_failures
from voxveil.server.policy import Policy
from voxveil.server.prompts import prompt_of, store_prompt, use_digits
from voxveil.server.signing import Signer
from voxveil.server.store.credentials import credential_for_login, find_user, open_copy, open_secret
from voxveil.server.store.database import AnyRow, Database
from voxveil.server.store.key_slots import KeySlots
from voxveil.server.store.tables import credentials
from voxveil.server.tickets import hold_challenge, hold_digits, prompt_rule, spend, unspent_ticket

_UPDATE_CREDENTIAL = update(credentials).where(credentials.c.id == bindparam("credential"))


class Logins(CredentialService):
    def __init__(
        self,
        database: Database,
        slots: KeySlots,
        catalogue: Catalogue,
        policy: Policy,
        signer: Signer | None,
    ) -> None:
        super().__init__(database, slots, catalogue, policy)
        self._signer = signer

    @handles(api.FETCH_SEALED_COPY)
    def fetch_sealed_copy(self, caller: Caller, request: api.DeviceRequest) -> api.SealedCopy:
        ticket, id_ = unspent_ticket(caller, "verify"), bytes.fromhex(request.device)
        with self._database.read() as connection:
            _, credential = self._find(connection, ticket, id_, lock=False)
            if credential.passkey_id is None:
                raise NotFoundError("That credential has no sealed copy.")
            data = open_copy(connection, self._slots, credential)
        return api.SealedCopy(passkey_id=credential.passkey_id, data=data)

    @handles(api.DRAW_PROMPT)
    def draw_prompt(self, caller: Caller, request: api.PromptRequest) -> api.Prompt:
        ticket, policy = unspent_ticket(caller, "verify"), self._policy
        draw = Draw(ticket.digest, bytes.fromhex(request.device))
        with self._database.write() as connection:
            user, credential = self._find(connection, ticket, draw.credential_id)
            if not draw.is_signed(credential.public_key, request.signature):
                raise ProtocolError("Asking for a prompt needs the credential's signature.")
            now = time.time()
            locked = current_failures(connection, user, now).retry_after(now, policy)
            prompt = prompt_of(connection, credential).as_of(now, policy)
            if request.misread and not prompt.retry_after(now, policy):
                prompt = prompt.misread(now)
            if not (wait := locked or prompt.retry_after(now, policy)):
                if ticket.digits is None or ticket.digits != prompt.digits:
                    prompt = prompt.shown(now, policy)
                hold_digits(connection, ticket, prompt.digits)
            store_prompt(connection, credential, prompt)
        if wait:
            raise (LockedError if locked else TooManyMisreadingsError).lasting(wait)
        return api.Prompt(digits=cast(str, prompt.digits))

    @handles(api.START_LOGIN)
    def start(self, caller: Caller, message: bytes) -> bytes:
        """Any error undoes the transaction, and so costs neither an attempt nor the ticket."""
        ticket, start, policy = unspent_ticket(caller, "verify"), Start(message), self._policy
        with self._database.write() as connection:
            user, credential = self._find(connection, ticket, start.credential_id)
            now = time.time()
            failures = current_failures(connection, user, now)
            if not (wait := failures.retry_after(now, policy)):
                login = self._login(ticket, credential).start(
                    start,
                    server_names=policy.server_names,
                    last_counter=credential.counter,
                    digits=ticket.digits or "",
                )
                if login.digits:
                    use_digits(connection, credential, login.digits)
                elif prompt_rule(ticket) == "required":
                    raise PromptRequiredError.unread()
                hold_challenge(connection, ticket, login, now)
                store_failures(connection, user, failures.charged(now, policy))
                connection.execute(
                    _UPDATE_CREDENTIAL, {"credential": credential.id, "counter": start.counter}
                )
                trail.record(connection, caller, "attempted", user.id, credential.id)
                return login.challenge
        raise LockedError.lasting(wait)  # after the commit, which keeps any corrected dates

    @handles(api.FINISH_LOGIN)
    def finish(self, caller: Caller, message: bytes) -> api.Decision:
        """The verdict leaves only after the transaction that spends the challenge is on disk."""
        ticket = caller.ticket
        if ticket is None or ticket.challenge is None:
            raise ProtocolError("There is no challenge to answer with this ticket.")
        pending = Challenged(
            Start(ticket.start_message), ticket.server_name, ticket.challenge, ticket.digits or ""
        )
        sign = self._signer and self._signer.current()
        with self._database.write() as connection:
            user, credential = self._find(connection, ticket, pending.start.credential_id)
            spend(connection, ticket)
            accepted = self._login(ticket, credential, pending).finish(message)
            wait = self._settle(connection, caller, user, credential, ticket.valid_from, accepted)
        reenroll = accepted and self._catalogue.is_outdated(credential.model)
        if not (accepted and sign):
            return api.Decision(accepted=accepted, reenroll=reenroll, retry_after=wait)
        model, _ = self._catalogue.model(credential.model, credential.card)
        claims = {
            "sub": user.name,
            "aud": caller.application_name,
            "nonce": ticket.nonce,
            "device": credential.id.hex(),
            "scheme": credential.scheme,
            "model": model.card.name,
            "reenroll": reenroll,
            "prompt": bool(pending.digits),
            "prompt_waived": (ticket.prompt == "waived" and not pending.digits) or None,
        }
        return api.Decision(accepted=True, token=sign(claims), reenroll=reenroll)

    def _find(
        self, connection: Connection, ticket: AnyRow, id_: bytes, *, lock: bool = True
    ) -> tuple[AnyRow, AnyRow]:
        user = find_user(connection, ticket.application_id, ticket.user_name, lock=lock)
        credential = user and credential_for_login(connection, user, id_)
        if not (user and credential):
            raise NotFoundError(
                "The server has no such credential for this user: it was deleted, revoked or "
                "replaced, or the ticket is for someone else."
            )
        if self._policy.is_idle(credential.last_used, time.time()):
            raise NotFoundError("The credential has expired from disuse. Enrol again.")
        return user, credential

    def _login(
        self, ticket: AnyRow, credential: AnyRow, challenged: Challenged | None = None
    ) -> ServerLogin:
        """The scheme, the model and the threshold come from the server's own records."""
        scheme = self._catalogue.login_scheme(credential.scheme)
        model, threshold = self._catalogue.model(credential.model, credential.card)
        return ServerLogin(
            scheme.verifier(model, open_secret(self._slots, credential), threshold),
            public_key=credential.public_key,
            suite=scheme.suite(model.card),
            context=ticket.digest,
            challenged=challenged,
        )

    def _settle(
        self,
        connection: Connection,
        caller: Caller,
        user: AnyRow,
        credential: AnyRow,
        charged_at: float,
        accepted: bool,
    ) -> int:
        """Returns the seconds for which a rejection leaves the user locked."""
        failures, now = Failures.of(user), time.time()
        trail.record(
            connection, caller, "accepted" if accepted else "rejected", user.id, credential.id
        )
        if accepted:
            store_failures(connection, user, failures.refunded(charged_at))
            used = max(now, credential.last_used)  # a slow clock must not age it
            connection.execute(_UPDATE_CREDENTIAL, {"credential": credential.id, "last_used": used})
            return 0
        if wait := failures.retry_after(now, self._policy):
            trail.record(connection, caller, "locked", user.id)
        return wait
