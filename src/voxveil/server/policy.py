"""What the operator decides."""

from dataclasses import dataclass

from voxveil.api.bearers import EMBEDDED
from voxveil.schemes.registry import RESEARCH_SCHEMES

DAY = 86400
CLOCK_SKEW_SECONDS = 60  # between replicas


@dataclass(frozen=True)
class Policy:
    """The defaults allow only the default schemes and model."""

    server_names: tuple[str, ...] = (EMBEDDED,)
    issuer: str | None = None  # without one, no tokens are signed
    schemes: tuple[str, ...] = ()  # research schemes, allowed beside the defaults
    models: tuple[str, ...] = ()  # allowed beside the default model
    outdated: tuple[str, ...] = ()  # models that are allowed too, but are being replaced
    any_model: bool = False
    ray_address: str | None = None

    ticket_seconds: int = 300
    challenge_seconds: int = 30
    token_seconds: int = 120
    idle_seconds: float = 1096 * DAY

    failures_before_lock: int = 5
    first_lock_seconds: int = 30
    longest_lock_seconds: int = DAY
    failure_budget: int = 30
    budget_seconds: int = 30 * DAY

    prompt_seconds: int = 120  # until unused digits may be drawn again
    redraw_budget: int = 10  # in budget_seconds
    misreading_budget: int = 10
    misreading_seconds: int = 600

    def is_idle(self, last_used: float, now: float) -> bool:
        """Whether a credential has gone unused for so long that it has expired."""
        return now - last_used > self.idle_seconds


EMBEDDED_POLICY = Policy(schemes=RESEARCH_SCHEMES, any_model=True)
"""The device is the operator too, so what it names is allowed."""
