"""How much of the machine this process has."""

import os


def cores() -> int:
    """In a container or under `taskset` they are not all of the machine's."""
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1
