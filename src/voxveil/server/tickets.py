"""Tickets: short-lived, single-use leave to do one thing for one user."""

import time

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from voxveil.api import logins as api
from voxveil.api.bearers import Bearer, Kind
from voxveil.errors import UnauthorizedError
from voxveil.schemes.envelope import Challenged
from voxveil.schemes.login.score_range import SCORES
from voxveil.server.applications import unless_revoked
from voxveil.server.callers import Caller, handles
from voxveil.server.policy import CLOCK_SKEW_SECONDS, Policy
from voxveil.server.store.database import AnyRow, Database
from voxveil.server.store.tables import applications, tickets

_SWEEP_SECONDS = 60

_THIS = tickets.c.digest == bindparam("ticket")
_FIND = (
    select(tickets, applications.c.name, applications.c.require_prompt)
    .join(applications)
    .where(_THIS)
)
_INSERT = insert(tickets)
_HOLD = update(tickets).where(_THIS, tickets.c.challenge.is_(None))
_SPEND = delete(tickets).where(_THIS)


def _no_good() -> UnauthorizedError:
    return UnauthorizedError("The ticket is unknown, spent or expired. Ask for a new one.")


class Tickets:
    def __init__(self, database: Database, policy: Policy) -> None:
        self._database = database
        self._policy = policy
        self._last_sweep = 0.0

    @handles(api.ISSUE_TICKET)
    def issue(self, caller: Caller, request: api.TicketRequest) -> api.Ticket:
        if request.purpose == "verify":
            SCORES.prepare()  # now, and not after the last word
        bearer, now = Bearer.new(Kind.TICKET, caller.application_id), time.time()
        row = {
            "digest": bearer.digest,
            "application_id": caller.application_id,
            "user_name": request.user,
            "purpose": request.purpose,
            "nonce": request.nonce,
            "prompt": request.prompt,
            "valid_from": now,
            "issued_by": caller.key_digest,
        }
        with unless_revoked(), self._database.write() as connection:
            connection.execute(_INSERT, row)
            if abs(now - self._last_sweep) > _SWEEP_SECONDS:
                self._last_sweep = now
                life = self._policy.ticket_seconds
                stale = ~tickets.c.valid_from.between(now - life, now + life)
                connection.execute(delete(tickets).where(stale))
        return api.Ticket(ticket=bearer.text, expires_in=self._policy.ticket_seconds)

    def authenticate(self, bearer: Bearer) -> Caller:
        policy = self._policy
        for row in self._database.rows(_FIND, {"ticket": bearer.digest}):
            life = policy.ticket_seconds if row.challenge is None else policy.challenge_seconds
            # The lower bound keeps a clock that was set back from stretching its life.
            if -CLOCK_SKEW_SECONDS < time.time() - row.valid_from < life:
                return Caller(Kind.TICKET, row.application_id, row.name, ticket=row)
        raise _no_good()


def unspent_ticket(
    caller: Caller, purpose: api.Purpose | None = None, user: str | None = None
) -> AnyRow:
    """The caller's ticket, which must be for this purpose and this user if they are given."""
    ticket = caller.ticket
    if ticket is None or ticket.challenge is not None:
        raise _no_good()
    if purpose not in (None, ticket.purpose):
        raise UnauthorizedError(f"The ticket is for {ticket.purpose}, not for {purpose}.")
    if user not in (None, ticket.user_name):
        raise UnauthorizedError("The ticket is for another user.")
    return ticket


def prompt_rule(ticket: AnyRow) -> api.PromptRule:
    return ticket.prompt or ("required" if ticket.require_prompt else "optional")


def hold_digits(connection: Connection, ticket: AnyRow, digits: str | None) -> None:
    if not connection.execute(_HOLD, {"ticket": ticket.digest, "digits": digits}).rowcount:
        raise _no_good()


def hold_challenge(connection: Connection, ticket: AnyRow, login: Challenged, now: float) -> None:
    """Tie a login to the ticket, which from now on serves only to answer its challenge."""
    state = {
        "ticket": ticket.digest,
        "start_message": login.start.message,
        "server_name": login.server_name,
        "challenge": login.challenge,
        "digits": login.digits or None,
        "valid_from": now,
    }
    if not connection.execute(_HOLD, state).rowcount:
        raise _no_good()


def spend(connection: Connection, ticket: AnyRow) -> None:
    """Of any number of callers with one ticket, one gets past this."""
    if not connection.execute(_SPEND, {"ticket": ticket.digest}).rowcount:
        raise _no_good()
