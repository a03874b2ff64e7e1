"""A login from live audio, whose caller owns the loop."""

from __future__ import annotations

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Self

import numpy as np

from voxveil.api import logins as api
from voxveil.audio.decode import SAMPLE_RATE
from voxveil.audio.frames import Frame, FrameConverter
from voxveil.device.attempt import REFUSALS, Attempt, draw_digits, no_credential, refused
from voxveil.device.tickets import new_ticket
from voxveil.errors import (
    InvalidInputError,
    LockedError,
    ModelUnavailableError,
    NotFoundError,
    PromptRequiredError,
    UnusableAudioError,
)
from voxveil.models.live import LOGIN_SECONDS, ProbeListener

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil._util.settings import PathLike
    from voxveil.api.bearers import Bearer
    from voxveil.device.context import Device
    from voxveil.device.credentials import Credential
    from voxveil.device.results import Verdict
    from voxveil.models.contract import SpeakerModel
    from voxveil.prompt import Checker

# Audio is judged in steps, so that the result does not depend on how it was cut into frames.
_STEP = SAMPLE_RATE // 10
# No login ends this soon, so until then frames need not wait for the models to load.
_HEAD_START = SAMPLE_RATE


class Login:
    """Use it in `with` or `async with`: feed it frames, and then finish. It serves one attempt.

    Leaving the block without finishing cancels it, and costs the user nothing.
    """

    def __init__(
        self,
        device: Device,
        name: str,
        frames: FrameConverter,
        *,
        prompt: bool | None = None,
        ticket: Bearer | None = None,
        nonce: str | None = None,
        wanted_model: PathLike | None = None,
    ) -> None:
        self._device, self._name, self._frames = device, name, frames
        self._wants_prompt, self._wanted_model = prompt, wanted_model
        self._given_ticket, self._nonce = ticket, nonce
        self._worker = ThreadPoolExecutor(1, "voxveil-login")
        self._turn = threading.RLock()
        self._pending: Floats = np.zeros(0, np.float32)
        self._digits = ""
        self._verdict: Verdict | None = None
        self._begun = self._heard_enough = self._closed = False

    @property
    def prompt(self) -> str | None:
        """The digits to show, or None if there are none to read."""
        self._begin()
        return self._digits or None

    @property
    def verdict(self) -> Verdict | None:
        """Set from the start if there is no use in speaking, as when the user is locked."""
        self._begin()
        return self._verdict

    @property
    def seconds_needed(self) -> float | None:
        """The speech still wanted, for a meter. A prompt ends with its last digit instead."""
        if self.prompt or self._verdict is not None:
            return None
        return self._listener.result().seconds_needed if self._listener.done() else LOGIN_SECONDS

    def feed(self, frame: Frame) -> bool:
        """True once it has heard enough. Later frames are ignored."""
        with self._turn:
            if self.verdict is None and not self._heard_enough:
                self._require_open()
                self._pending = np.concatenate([self._pending, self._frames.add(frame)])
                if self._listener.done() or len(self._pending) >= _HEAD_START:
                    self._listen()
            return self._heard_enough or self._verdict is not None

    def finish(self) -> Verdict:
        """The verdict on what has been heard. Asking again gives the same one."""
        with self._turn:
            if (verdict := self.verdict) is None:
                self._require_open()
                try:
                    verdict = self._attempt.result().send(self._probe())
                except REFUSALS as error:
                    verdict = refused(error)
                finally:
                    self.close()
                self._verdict = verdict
            return verdict

    async def afeed(self, frame: Frame) -> bool:
        import asyncio

        return await asyncio.to_thread(self.feed, frame)

    async def afinish(self) -> Verdict:
        import asyncio

        return await asyncio.to_thread(self.finish)

    def close(self) -> None:
        """It waits for nothing, and may be called from any thread."""
        self._closed = True
        self._worker.shutdown(wait=False)

    def __enter__(self) -> Self:
        self._begin()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        import asyncio

        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def _begin(self) -> None:
        if self._begun:  # without the lock, which a slow server could be holding
            return
        with self._turn:
            if not self._begun:
                self._require_open()
                try:
                    self._verdict = self._ask_server()
                except REFUSALS as error:
                    self._verdict = refused(error)
                self._begun = True

    def _ask_server(self) -> Verdict | None:
        """Any refusal comes now, so that nobody speaks in vain. The models load afterwards."""
        device, link, wanted = self._device, self._device.link, self._wanted_model
        wallet = device.wallet(self._name, self._given_ticket)
        if not (held := wallet.usable()):
            return no_credential(self._name)
        ticket = self._given_ticket or new_ticket(link, self._name, "verify", self._nonce)
        details = link.call(api.DESCRIBE_TICKET, api.DescribeRequest(), ticket)
        self._ticket, self._credential = ticket, _still_honoured(held, details)
        if details.retry_after:
            raise LockedError.lasting(details.retry_after)
        if _is_prompted(details.prompt, self._wants_prompt):
            self._digits = draw_digits(link, self._credential, ticket)
        source = device.models.source_of(wanted, ticket) if wanted else None

        def model() -> SpeakerModel:
            return device.models.load(
                source or self._credential.model_source, self._credential.model
            )

        def listener() -> ProbeListener | _PromptListener:
            if self._digits:
                return _PromptListener(_checker(device), model(), self._digits)
            return ProbeListener(model())

        def attempt() -> Attempt:
            self._listener.result()  # a model that could not be had is not sought twice
            return Attempt(link, wallet, self._credential, model(), ticket, self._digits)

        self._listener: Future[ProbeListener | _PromptListener] = self._worker.submit(listener)
        self._attempt = self._worker.submit(attempt)
        return None

    def _listen(self) -> None:
        listener = self._listener.result()
        while len(self._pending) >= _STEP and not self._heard_enough:
            self._heard_enough = listener.add(self._pending[:_STEP])
            self._pending = self._pending[_STEP:]

    def _probe(self) -> Floats:
        self._listen()
        listener = self._listener.result()
        if not self._heard_enough:
            listener.add(np.concatenate([self._pending, self._frames.finish()]))
        try:
            probe = listener.finish()
        except UnusableAudioError as error:
            if self._digits and is_misreading(error.reason):
                draw_digits(self._device.link, self._credential, self._ticket, misread=True)
            raise
        self._require_open()  # the last moment at which a cancel can stop the login
        return probe

    def _require_open(self) -> None:
        if self._closed:
            raise InvalidInputError("This login has ended. Begin another.")


class _PromptListener:
    """Embeds only the audio of the digits."""

    seconds_needed = None

    def __init__(self, checker: Checker, model: SpeakerModel, digits: str) -> None:
        from voxveil.prompt import Listener

        self._reading, self._model = Listener(checker, digits), model

    def add(self, block: Floats) -> bool:
        return self._reading.add(block)

    def finish(self) -> Floats:
        return self._model.probe(self._reading.finish())


def is_misreading(reason: str | None) -> bool:
    from voxveil.prompt.checker import REASONS

    return reason in REASONS


def _checker(device: Device) -> Checker:
    try:
        return device.models.checker()
    except ModelUnavailableError as error:
        raise ModelUnavailableError(
            f"{error} Only the spoken prompt needs it: where that is optional, --no-prompt "
            "(prompt=False in Python) logs in without."
        ) from None


def _still_honoured(held: list[Credential], details: api.TicketDetails) -> Credential:
    for credential in held:
        if credential.id in details.devices:
            return credential
    raise NotFoundError(
        "The server has no such credential for this user: it has expired or was revoked, or "
        "the ticket is for someone else."
    )


def _is_prompted(rule: api.PromptRule, wanted: bool | None) -> bool:
    if rule == "required" and wanted is False:
        raise PromptRequiredError.unread()
    return rule == "required" or (rule == "optional" and bool(wanted))
