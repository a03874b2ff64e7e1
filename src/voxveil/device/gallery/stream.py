"""`Stream`, which `Gallery.stream` returns."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Self

from voxveil.audio.decode import SAMPLE_RATE, Downmix
from voxveil.audio.frames import Frame, FrameConverter
from voxveil.audio.phrases import LIVE, Pause
from voxveil.audio.sides import Event, Sides
from voxveil.audio.speech import Speech, SpeechCollector
from voxveil.device.gallery.decision import SHORTEST_SECONDS, Identification
from voxveil.device.gallery.follower import Follower, Roster
from voxveil.device.gallery.searches import Answer, Searches
from voxveil.errors import InvalidInputError, UnusableAudioError, VoxveilError

if TYPE_CHECKING:
    from voxveil.device.gallery.gallery import Gallery
    from voxveil.device.gallery.turns import Turn
    from voxveil.device.results import Addition

COMMAND_SECONDS = 10
_SEARCH_WAIT_SECONDS = 0.015
# The detector's count drifts by a few hops as it hears more of the room.
_DRIFT_SECONDS = 0.1


class Stream:
    """Live audio, pushed in frames of any length. Closing it forgets every voice that it heard.

    Each method that can wait has an awaitable twin, whose name starts with `a`.
    """

    def __init__(
        self,
        gallery: Gallery,
        roster: Callable[[], Roster],
        rate: int,
        channels: int,
        *,
        turns: bool,
        threshold: float | None,
    ) -> None:
        self._gallery, self._roster, self._follows = gallery, roster, turns
        self._identify = partial(gallery.identify, threshold=threshold)
        self._converter, self._sides = FrameConverter(rate, channels), Sides(LIVE, channels)
        self._downmix, self._command = Downmix(), SpeechCollector(COMMAND_SECONDS)
        self._searches, self._lock = Searches(), threading.Lock()
        self._follower: Follower | None = None
        self._early: tuple[float, Answer] | None = None
        self._finished = self._closed = False
        self.speaker: str | None = None
        """The member who is speaking now, or who stopped within the last second."""
        self.guest: int | None = None
        """The same for a guest who has had a turn."""

    def feed(self, frame: Frame) -> list[Turn]:
        """Take more audio, and return the turns that are now settled.

        After an error from the server the stream goes on, and the turns come with the next frame.
        """
        with self._open():
            if self._finished:
                raise InvalidInputError("The stream has finished. Start another for more audio.")
            columns = self._converter.add_unmixed(frame)
            if not self._command.full:
                self._command.add(self._downmix(columns))
            # A slow server can hold up half of the audio's own time, and so never all of it.
            deadline = time.monotonic() + len(columns) / SAMPLE_RATE / 2
            events = self._sides.add(columns)
            return self._settle(events, deadline + _SEARCH_WAIT_SECONDS * bool(events))

    def finish(self) -> list[Turn]:
        """Say that the audio has ended, and return the last turns."""
        with self._open():
            events = [] if self._finished else self._sides.finish()
            self._finished = True
            return self._settle(events, None)

    def identify(self) -> Identification:
        """One answer for the first 10 s of speech, as for a voice command. Ask at any time."""
        with self._open():
            try:
                speech = self._command.speech(SHORTEST_SECONDS)
            except UnusableAudioError as error:
                return Identification.unusable(error)
            if early := self._early_answer(speech):
                with suppress(VoxveilError):  # the server may be back by now
                    return early.result()
            return self._identify(speech)

    def speech(self) -> Speech:
        """What `identify` judges, which `Gallery.add` takes too. Raises UnusableAudioError."""
        with self._open():
            return self._command.speech(SHORTEST_SECONDS)

    def enroll(self, guest: int, name: str, *, allow_duplicate: bool = False) -> Addition:
        """Add a guest to the gallery, from about 8 s of their turns so far."""
        with self._open():
            follower = self._following()
            if not (speeches := follower.speech_of(guest)):
                raise UnusableAudioError("too_short", f"Guest {guest} has said too little so far.")
            addition = self._gallery.add(name, speeches, allow_duplicate=allow_duplicate)
            follower.roster = self._roster()
            return addition

    def close(self) -> None:
        with self._lock:
            self._closed, self._follower, self._early = True, None, None
            self._sides, self._command = Sides(LIVE, 1), SpeechCollector()
            self.speaker = self.guest = None
            self._searches.close()

    async def afeed(self, frame: Frame) -> list[Turn]:
        return await asyncio.to_thread(self.feed, frame)

    async def afinish(self) -> list[Turn]:
        return await asyncio.to_thread(self.finish)

    async def aidentify(self) -> Identification:
        return await asyncio.to_thread(self.identify)

    async def aenroll(self, guest: int, name: str, *, allow_duplicate: bool = False) -> Addition:
        return await asyncio.to_thread(self.enroll, guest, name, allow_duplicate=allow_duplicate)

    async def aclose(self) -> None:
        await asyncio.to_thread(self.close)

    def __enter__(self) -> Self:
        """Loads the model and opens the gallery, so that the first frames wait for neither."""
        if self._follows:
            with self._open():
                self._following()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    @contextmanager
    def _open(self) -> Iterator[None]:
        # A cancelled `afeed` goes on in its thread.
        with self._lock:
            if self._closed:
                raise InvalidInputError("The stream is closed.")
            yield

    def _following(self) -> Follower:
        self._follower = self._follower or Follower(self._roster(), self._searches)
        return self._follower

    def _settle(self, events: list[Event], deadline: float | None) -> list[Turn]:
        if not self._follows:
            if any(isinstance(event, Pause) for _, event in events):
                self._answer_early()
            return []
        if not (events or self._follower):
            return []
        follower = self._following()
        for side, event in events:
            follower.add(side, event)
            self._searches.wait(deadline)
        self._searches.wait(deadline)
        try:
            self._searches.raise_failure()
            return list(follower.turns())
        finally:
            self.speaker, self.guest = follower.now(self._sides)

    def _answer_early(self) -> None:
        """A command's end is known only after a pause, in which its answer can be made ready."""
        with suppress(VoxveilError):  # `identify` tries again, and reports it
            self._searches.raise_failure()
        with suppress(UnusableAudioError):
            speech = self._command.speech(SHORTEST_SECONDS)
            if not self._early_answer(speech):
                answer = self._searches.start(partial(self._identify, speech))
                self._early = (speech.seconds, answer) if answer else None

    def _early_answer(self, speech: Speech) -> Answer | None:
        fresh = self._early and speech.seconds <= self._early[0] + _DRIFT_SECONDS
        return self._early[1] if self._early and fresh else None
