"""How long jobs report their progress. The library itself never prints."""

from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Called with the task's name, the amount done and the total."""


def no_progress(task: str, done: float, total: float) -> None:
    """The default: tell nobody."""
