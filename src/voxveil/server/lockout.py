"""A user's failed attempts, and the wait that they have earned."""

import math
import struct
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, update

from voxveil.server.policy import CLOCK_SKEW_SECONDS, Policy
from voxveil.server.store.database import AnyRow
from voxveil.server.store.tables import users

_UPDATE_USER = update(users).where(users.c.id == bindparam("user"))


@dataclass(frozen=True)
class Failures:
    """An attempt counts as failed from its challenge on, until it is accepted."""

    in_a_row: int = 0
    times: tuple[float, ...] = ()

    @classmethod
    def of(cls, user: AnyRow) -> "Failures":
        packed = user.failure_times
        return cls(user.failures, struct.unpack(f"<{len(packed) // 8}d", packed))

    def columns(self) -> dict[str, int | bytes]:
        packed = struct.pack(f"<{len(self.times)}d", *self.times)
        return {"failures": self.in_a_row, "failure_times": packed}

    def as_of(self, now: float) -> "Failures":
        """Failures dated in the future, by a clock that was wrong, count as happening now."""
        times = (now if time > now + CLOCK_SKEW_SECONDS else time for time in self.times)
        return Failures(self.in_a_row, tuple(times))

    def recent(self, now: float, policy: Policy) -> list[float]:
        return [time for time in self.times if time > now - policy.budget_seconds]

    def retry_after(self, now: float, policy: Policy) -> int:
        """Seconds until the next attempt is allowed, or 0."""
        until = now
        if self.times and (doublings := self.in_a_row - policy.failures_before_lock) >= 0:
            lock = min(policy.first_lock_seconds << doublings, policy.longest_lock_seconds)
            until = max(until, self.times[-1] + lock)
        if len(recent := sorted(self.recent(now, policy))) >= policy.failure_budget:
            until = max(until, recent[-policy.failure_budget] + policy.budget_seconds)
        return math.ceil(until - now)

    def charged(self, now: float, policy: Policy) -> "Failures":
        return Failures(self.in_a_row + 1, (*self.recent(now, policy), now))

    def refunded(self, charged_at: float) -> "Failures":
        """Success ends the run, but gives the budget back only this one attempt."""
        times = list(self.times)
        if charged_at in times:
            times.remove(charged_at)
        return Failures(0, tuple(times))


def store_failures(connection: Connection, user: AnyRow, failures: Failures) -> None:
    connection.execute(_UPDATE_USER, {"user": user.id, **failures.columns()})


def current_failures(connection: Connection, user: AnyRow, now: float) -> Failures:
    """For a locked row. Corrected dates are stored, or the wait would never begin to run."""
    stored = Failures.of(user)
    if (failures := stored.as_of(now)) != stored:
        store_failures(connection, user, failures)
    return failures
