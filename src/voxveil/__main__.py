"""The `voxveil` program. Only here is anything set for the whole process."""

import atexit
import gc
import os
import sys
import threading
from contextlib import suppress

# The commands that somebody waits for, and whose time goes mostly on starting and ending.
_BRIEF_COMMANDS = ("enroll", "verify", "identify")
_START_UP_SECONDS = 2


def main() -> None:
    # Finding pydantic's plug-ins reads every installed package, and they would be shown secrets.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    atexit.register(gc.freeze)  # a process that is ending need not collect its garbage
    statuses: list[object] = []
    if len(sys.argv) > 1 and sys.argv[1] in _BRIEF_COMMANDS:
        _start_quickly()
        atexit.register(_end_quickly, statuses)  # now, so that it runs after the libraries' own

    from voxveil.cli import app

    try:
        app.main()
    except SystemExit as stop:
        statuses.append(stop.code)
        raise


def _start_quickly() -> None:
    # Imports make many objects and hardly any garbage.
    gc.disable()
    resume = threading.Timer(_START_UP_SECONDS, gc.enable)
    resume.daemon = True
    resume.start()
    # The matrices are small, and OpenBLAS's idle threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # httpx would import its own command line, with Rich, Click and Pygments. It can do without.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]


def _end_quickly(statuses: list[object]) -> None:
    """Files are closed and threads have ended, so the system can free the rest, and faster."""
    if statuses and isinstance(status := statuses[0], int):
        # If the output cannot be written, Python's own ending says so.
        with suppress(OSError):
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(status)


if __name__ == "__main__":
    main()
