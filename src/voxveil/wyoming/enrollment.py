"""One person's enrolment, from the commands that they speak."""

import threading
import time
from typing import Literal

from voxveil.audio.speech import Speech
from voxveil.device.gallery import Gallery
from voxveil.errors import (
    ConflictError,
    DuplicateVoiceError,
    UnavailableError,
    UnusableAudioError,
    VoxveilError,
)
from voxveil.wyoming.announcement import Finding

# More than the least for an enrolment, since commands are short and spoken across a room.
ENROLLMENT_SECONDS = 12
MOST_SECONDS = 60
PATIENCE_SECONDS = 120
"""How long a satellite is listened to without progress, since its speaker may have left."""

Stage = Literal["listening", "saving", "enrolled", "stopped"]


class Enrollment:
    """Without a `satellite` it takes every command, and waits for ever. Speech stays in memory."""

    def __init__(
        self,
        gallery: Gallery,
        name: str,
        satellite: str | None = None,
        *,
        more: bool = False,
        allow_duplicate: bool = False,
    ) -> None:
        self.name, self.satellite, self.allow_duplicate = name, satellite, allow_duplicate
        self._gallery, self._more = gallery, more
        self._lock = threading.RLock()
        self._stage: Stage = "listening"
        self._speeches: list[Speech] = []
        self._commands = 0
        self._message = f"Enrolling {name}."
        self._progressed = time.monotonic()

    @property
    def stage(self) -> Stage:
        if self.satellite and time.monotonic() - self._progressed > PATIENCE_SECONDS:
            self.cancel()
        return self._stage

    def status(self) -> dict[str, object]:
        with self._lock:
            return {
                "name": self.name,
                "satellite": self.satellite,
                "stage": self.stage,
                "percent": self._percent,
                "commands": self._commands,
                "message": self._message,
            }

    def cancel(self) -> None:
        with self._lock:
            if self._stage == "listening":
                self._end("stopped", f"I have stopped enrolling {self.name}. Nothing was kept.")

    def pass_over(self, why: str) -> None:
        with self._lock:
            if self._stage == "listening":
                self._commands += 1
                self._message = why

    def take(self, speech: Speech) -> Finding | None:
        """None if the enrolment is no longer listening."""
        with self._lock:
            if self.stage != "listening":
                return None
            self._commands += 1
            self._speeches.append(speech)
            self._progressed = time.monotonic()
            if self._seconds < ENROLLMENT_SECONDS:
                return self._go_on(f"Enrolling {self.name}: {self._percent} percent done.")
            self._stage = "saving"
        try:
            return self._save()
        finally:
            if self._stage == "saving":  # a fault that nobody foresaw
                self._end("stopped", f"{self.name} could not be enrolled.")

    def _save(self) -> Finding:
        try:
            self._write()
        except (UnusableAudioError, UnavailableError) as error:
            reason = error.reason if isinstance(error, UnusableAudioError) else error.code
            if reason != "different_speakers" and self._seconds < MOST_SECONDS:
                return self._go_on(f"Enrolling {self.name}: a little more, please.", reason)
            self._speeches = []
            cause = "I heard another voice. " if reason == "different_speakers" else ""
            return self._go_on(f"{cause}Enrolling {self.name} afresh.", reason)
        except VoxveilError as error:
            cause = str(error)
            if isinstance(error, DuplicateVoiceError):
                cause = f"That voice is enrolled already, as {error.speaker}."
            return Finding("error", self._end("stopped", cause), reason=error.code)
        return Finding("enrolled", self._end("enrolled", f"{self.name} is enrolled."))

    def _write(self) -> None:
        add = self._gallery.add_more if self._more else self._gallery.add
        try:
            add(self.name, self._speeches, allow_duplicate=self.allow_duplicate)
        except ConflictError:
            # Another program may have added the name, or an earlier try whose reply was lost.
            if self._more or self.name not in self._gallery.names():
                raise

    def _go_on(self, message: str, reason: str | None = None) -> Finding:
        with self._lock:
            self._stage, self._message = "listening", message
        return Finding("enrolling", message, reason=reason)

    def _end(self, stage: Stage, message: str) -> str:
        with self._lock:
            self._stage, self._message, self._speeches = stage, message, []
        return message

    @property
    def _seconds(self) -> float:
        return sum(speech.seconds for speech in self._speeches)

    @property
    def _percent(self) -> int:
        if self._stage == "enrolled":
            return 100
        return min(99, int(100 * self._seconds / ENROLLMENT_SECONDS))
