"""One voice command, from its first audio to the finding on who spoke it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Protocol, TypeVar

import numpy as np

from voxveil.audio.decode import MAX_RATE, MIN_RATE, resampled
from voxveil.audio.speech import Speech, SpeechCollector
from voxveil.errors import UnavailableError, UnusableAudioError, VoxveilError
from voxveil.wyoming.announcement import Finding
from voxveil.wyoming.wire import Event

MIN_SPEECH_SECONDS, MAX_SPEECH_SECONDS = 0.6, 10
MAX_AUDIO_SECONDS = 30
MAX_CHANNELS = 8
MAX_BACKLOG_BYTES = 16 << 20
_STEP_SECONDS = 0.2
# A detector's count drifts by a few frames as it hears more of the room.
_DRIFT_SECONDS = 0.1

Result = TypeVar("Result")
Format = tuple[int, int, int]


class Judge(Protocol):
    @property
    def enrolling(self) -> bool:
        """Whether judging changes anything, and so must wait for the command's end."""

    def judge(self, speech: Speech) -> Finding: ...


class Command:
    """Listens as audio arrives, and judges in the pause by which a satellite detects the end."""

    def __init__(self, judge: Judge, worker: Executor) -> None:
        self._judge = judge
        self._worker = worker
        self._collector = SpeechCollector(MAX_SPEECH_SECONDS)
        self._format: Format | None = None
        self._waiting = bytearray()
        self._in_hand = 0
        self._seconds = self._step_bytes = 0.0
        self._ended = False
        self._news = asyncio.Event()
        self._fault: VoxveilError | None = None

    @property
    def backlog(self) -> int:
        """The bytes of audio that the worker has yet to get through."""
        return len(self._waiting) + self._in_hand

    def add(self, chunk: Event, backlog_of_all: int) -> None:
        if self._fault or self._seconds >= MAX_AUDIO_SECONDS:
            return
        if backlog_of_all >= MAX_BACKLOG_BYTES:
            self._fault = UnavailableError("Audio is arriving faster than it can be listened to.")
            return
        found = _format_of(chunk)
        self._format = self._format or found
        if found is None or found != self._format:
            self._fault = UnusableAudioError(
                "format",
                f"A command must be PCM of one format: {MIN_RATE} to {MAX_RATE} Hz, "
                f"1 to 4 bytes a sample and 1 to {MAX_CHANNELS} channels.",
            )
            return
        rate, width, channels = found
        per_second = rate * width * channels
        room = round((MAX_AUDIO_SECONDS - self._seconds) * rate) * width * channels
        audio = (chunk.payload or b"")[:room]
        self._waiting += audio
        self._seconds += len(audio) / per_second
        self._step_bytes = _STEP_SECONDS * per_second
        if len(self._waiting) >= self._step_bytes:
            self._news.set()

    def end(self) -> None:
        self._ended = True
        self._news.set()

    async def finding(self) -> Finding:
        """Follow the command to its end. Raises UnusableAudioError, or the judge's error."""
        try:
            return await self._follow()
        finally:
            # The transcript may be long in coming, and no audio waits for it.
            self._collector, self._seconds = SpeechCollector(), MAX_AUDIO_SECONDS
            self._waiting, self._in_hand = bytearray(), 0

    async def _follow(self) -> Finding:
        early: Finding | None = None
        heard = judged = 0.0
        while True:
            await self._news.wait()
            self._news.clear()
            last, before = self._ended, heard
            if last and early and len(self._waiting) < self._step_bytes:
                break  # too little has come since the pause to change the finding
            heard = await self._in_worker(self._collect, self._take())
            self._in_hand = 0
            if heard > judged + _DRIFT_SECONDS:
                early = None
            if last:
                break
            paused = MIN_SPEECH_SECONDS <= heard <= before
            if paused and not (early or self._ended or self._judge.enrolling):
                early, judged = await self._in_worker(self._try_early), heard
        if self._fault:
            raise self._fault
        return early or await self._in_worker(self._decide)

    def _take(self) -> bytes:
        """The whole frames that are waiting. A chunk may end in the middle of one."""
        _, width, channels = self._format or (0, 1, 1)
        size = len(self._waiting) - len(self._waiting) % (width * channels)
        audio = bytes(self._waiting[:size])
        del self._waiting[:size]
        self._in_hand = size
        return audio

    def _collect(self, audio: bytes) -> float:
        if self._format and audio:
            rate, width, channels = self._format
            for block in resampled([_samples(audio, width).reshape(-1, channels)], rate):
                self._collector.add(block)
        return self._collector.seconds

    def _decide(self) -> Finding:
        return self._judge.judge(self._collector.speech(MIN_SPEECH_SECONDS))

    def _try_early(self) -> Finding | None:
        try:
            return self._decide()
        except UnusableAudioError:
            return None  # what follows may yet make it usable

    async def _in_worker(self, job: Callable[..., Result], *arguments: object) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._worker, job, *arguments)


def _format_of(chunk: Event) -> Format | None:
    match chunk.data:
        case {"rate": int(rate), "width": int(width), "channels": int(channels)} if (
            MIN_RATE <= rate <= MAX_RATE and 1 <= width <= 4 and 1 <= channels <= MAX_CHANNELS
        ):
            return rate, width, channels
    return None


def _samples(audio: bytes, width: int) -> np.ndarray:
    """As in WAV: unsigned at one byte, and otherwise signed and little-endian."""
    if width == 3:
        triples = np.frombuffer(audio, np.uint8).reshape(-1, 3)
        return np.pad(triples, ((0, 0), (1, 0))).view("<i4")
    return np.frombuffer(audio, "u1" if width == 1 else f"<i{width}")
