"""Turns each command into one announcement, within a deadline and whatever goes wrong."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from json import dumps

from voxveil.errors import UnusableAudioError, VoxveilError
from voxveil.wyoming.announcement import Announcement, Finding
from voxveil.wyoming.command import Command
from voxveil.wyoming.judge import Judge
from voxveil.wyoming.publishers import Publisher
from voxveil.wyoming.wire import Event

IDENTIFY_SECONDS = 2.0

log = logging.getLogger(__name__)


class Utterance:
    """A command under way, with what will be said of it."""

    def __init__(self, command: Command) -> None:
        self.command = command
        self.overlapping = False
        self.finding = asyncio.create_task(_finding(command))
        self.announced: asyncio.Task[Announcement] | None = None


class Announcer:
    def __init__(
        self,
        judge_at: Callable[[str | None], Judge],
        publishers: Sequence[Publisher],
        on_announcement: Callable[[Announcement], None],
    ) -> None:
        self._judge_at = judge_at
        self._publishers = publishers
        self._on_announcement = on_announcement
        # One thread, since its working memory would otherwise be needed once for each command.
        self._worker = ThreadPoolExecutor(1, "voxveil-judge")
        # Saving a voice takes seconds, in which other satellites must still be answered.
        self._enrollment_worker = ThreadPoolExecutor(1, "voxveil-enrollment")
        self._utterances: set[Utterance] = set()

    def begin(self, satellite: str | None = None) -> Utterance:
        judge = self._judge_at(satellite)
        worker = self._enrollment_worker if judge.enrollment else self._worker
        utterance = Utterance(Command(judge, worker))
        self._utterances.add(utterance)
        if len(self._utterances) > 1:
            for each in self._utterances:
                each.overlapping = True
        return utterance

    def hear(self, utterance: Utterance, chunk: Event) -> None:
        utterance.command.add(chunk, sum(each.command.backlog for each in self._utterances))

    def conclude(self, utterance: Utterance) -> "asyncio.Task[Announcement]":
        """End the command's audio. The task is done once the announcement is out."""
        if utterance.announced is None:
            utterance.command.end()
            utterance.announced = asyncio.create_task(self._announce(utterance))
        return utterance.announced

    def forget(self, utterance: Utterance) -> None:
        """Its transcript has been returned, or never will be."""
        self._utterances.discard(utterance)
        utterance.finding.cancel()
        if utterance.announced:
            utterance.announced.cancel()

    async def close(self) -> None:
        for worker in (self._worker, self._enrollment_worker):
            worker.shutdown(wait=False, cancel_futures=True)
        await asyncio.gather(*(publisher.close() for publisher in self._publishers))

    async def _announce(self, utterance: Utterance) -> Announcement:
        try:
            finding = await asyncio.wait_for(utterance.finding, IDENTIFY_SECONDS)
        except TimeoutError:
            message = f"Identification took more than {IDENTIFY_SECONDS:g} s."
            finding = Finding("error", message, reason="timeout")
        announcement = Announcement(finding, time.time(), utterance.overlapping)
        message = dumps(announcement.fields())
        failures = await asyncio.gather(
            *(publisher.publish(message) for publisher in self._publishers), return_exceptions=True
        )
        for failure in filter(None, failures):
            log.warning("Not published. %s", _explain(failure))
        try:
            self._on_announcement(announcement)
        except (OSError, UnicodeError) as error:
            log.warning("Not printed. %s", _explain(error))
        return announcement


async def _finding(command: Command) -> Finding:
    try:
        return await command.finding()
    except UnusableAudioError as error:
        return Finding("unusable_audio", str(error), reason=error.reason)
    except Exception as error:  # noqa: BLE001 - no fault of ours may cost the transcript
        code = error.code if isinstance(error, VoxveilError) else "error"
        return Finding("error", _explain(error), reason=code)


def _explain(error: BaseException) -> str:
    """Only our own messages are known to hold no secret."""
    return str(error) if isinstance(error, VoxveilError) else f"Unexpected {type(error).__name__}."
