"""The digits that a credential must read next.

They belong to the credential, so a new ticket or a cancelled login draws nothing. New digits
cost a charged attempt, or one of a few redraws. When those run out the digits stay, which locks
nobody out.
"""

import math
import secrets
from dataclasses import asdict, dataclass, replace

from sqlalchemy import Connection, delete, insert, select, update

from voxveil.api.logins import PROMPT_DIGITS
from voxveil.errors import PromptExpiredError
from voxveil.server.policy import Policy
from voxveil.server.store.database import AnyRow
from voxveil.server.store.tables import credentials, prompts


@dataclass(frozen=True)
class Prompt:
    digits: str | None = None  # None once a login has used them
    drawn: float = 0
    redraws: tuple[float, ...] = ()  # when unused digits were replaced
    misreadings: tuple[float, ...] = ()

    def as_of(self, now: float, policy: Policy) -> "Prompt":
        """Without what has aged out. Dates in the future, by a clock that was wrong, become now."""

        def within(seconds: float, times: tuple[float, ...]) -> tuple[float, ...]:
            return tuple(min(time, now) for time in times if time > now - seconds)

        return Prompt(
            self.digits,
            min(self.drawn, now),
            within(policy.budget_seconds, self.redraws),
            within(policy.misreading_seconds, self.misreadings),
        )

    def shown(self, now: float, policy: Policy) -> "Prompt":
        """Unused digits give way after a while, since somebody may have recorded their reading."""
        if self.digits is None:
            return replace(self, digits=_draw(), drawn=now)
        if now - self.drawn > policy.prompt_seconds and len(self.redraws) < policy.redraw_budget:
            return replace(self, digits=_draw(), drawn=now, redraws=(*self.redraws, now))
        return self

    def misread(self, now: float) -> "Prompt":
        return replace(self, misreadings=(*self.misreadings, now))

    def retry_after(self, now: float, policy: Policy) -> int:
        """Seconds until another reading is allowed, or 0."""
        if len(self.misreadings) < policy.misreading_budget:
            return 0
        return math.ceil(min(self.misreadings) + policy.misreading_seconds - now)


def prompt_of(connection: Connection, credential: AnyRow) -> Prompt:
    """Here and below, the user's row is locked."""
    row = connection.execute(
        select(prompts).where(prompts.c.credential_id == credential.id)
    ).first()
    if row is None:
        return Prompt()
    return Prompt(row.digits, row.drawn, tuple(row.redraws), tuple(row.misreadings))


def store_prompt(connection: Connection, credential: AnyRow, prompt: Prompt) -> None:
    connection.execute(delete(prompts).where(prompts.c.credential_id == credential.id))
    connection.execute(insert(prompts), {"credential_id": credential.id, **asdict(prompt)})


def use_digits(connection: Connection, credential: AnyRow, digits: str) -> None:
    """One reading serves one attempt, however many tickets were shown the digits."""
    current = prompts.c.credential_id == credential.id, prompts.c.digits == digits
    if not connection.execute(update(prompts).where(*current).values(digits=None)).rowcount:
        raise PromptExpiredError("Another login has used or replaced these digits. Start again.")


def forgive_prompts(connection: Connection, user: AnyRow) -> None:
    own = select(credentials.c.id).where(credentials.c.user_id == user.id)
    connection.execute(delete(prompts).where(prompts.c.credential_id.in_(own)))


def _draw() -> str:
    return f"{secrets.randbelow(10**PROMPT_DIGITS):0{PROMPT_DIGITS}}"
