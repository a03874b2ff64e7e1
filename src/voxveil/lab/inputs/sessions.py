"""One speaker's recordings, grouped by the session in which they were made."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, zip_longest
from typing import TypeVar

Item = TypeVar("Item")


def by_session(items: Iterable[Item], session: Callable[[Item], str | None]) -> list[list[Item]]:
    """A list for each session, the largest first."""
    sessions: dict[str | None, list[Item]] = {}
    for item in items:
        sessions.setdefault(session(item), []).append(item)
    return sorted(sessions.values(), key=len, reverse=True)


def largest_and_rest(
    items: Iterable[Item], session: Callable[[Item], str | None]
) -> tuple[list[Item], list[Item]]:
    """The largest session, to enrol from, and the others, to test with."""
    largest, *others = by_session(items, session)
    return largest, list(chain(*others))


def in_turn(sessions: Sequence[Sequence[Item]]) -> list[Item]:
    """The first of every session, then the second of every session, and so on."""
    return [item for item in chain(*zip_longest(*sessions)) if item is not None]
