"""The operating system's keyring, with a limit on how long it may take to answer."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from types import ModuleType

# Long enough to type a password, where there is somebody to see the prompt.
WAIT_SECONDS = 20
_SERVICE = "voxveil"


class KeyringLockedError(Exception):
    """The keyring is there but will not say what it holds."""


class SystemKeyring:
    def __init__(self) -> None:
        self._unanswered: Future[str | None] | None = None

    def load(self, name: str) -> str | None:
        """None if it lacks the name, or if this machine has no keyring."""
        return self._ask(lambda keyring: keyring.get_password(_SERVICE, name))

    def save(self, name: str, text: str) -> bool:
        try:
            self._ask(lambda keyring: keyring.set_password(_SERVICE, name, text))
            return self.load(name) == text  # the null backend accepts a secret and forgets it
        except KeyringLockedError:
            return False

    def remove(self, name: str) -> bool:
        self._ask(lambda keyring: keyring.delete_password(_SERVICE, name))
        return self.load(name) is None

    def _ask(self, question: Callable[[ModuleType], str | None]) -> str | None:
        """In a thread, because a locked Secret Service waits on its prompt for ever."""
        if self._unanswered and not self._unanswered.done():
            raise KeyringLockedError
        answer: Future[str | None] = Future()
        threading.Thread(target=_answer, args=[question, answer], daemon=True).start()
        if not wait([answer], WAIT_SECONDS).done:
            self._unanswered = answer
            raise KeyringLockedError
        return answer.result()


def _answer(question: Callable[[ModuleType], str | None], answer: Future[str | None]) -> None:
    import keyring

    try:
        answer.set_result(question(keyring))
    except keyring.errors.KeyringLocked:
        answer.set_exception(KeyringLockedError())
    except Exception:  # noqa: BLE001 (each backend lets its own system's errors through)
        answer.set_result(None)
