"""One voice command's audio, on its way from the connection to its judge."""

import asyncio
from concurrent.futures import Executor
from contextlib import suppress

import numpy as np

from voxveil.audio.decode import MAX_RATE, MIN_RATE
from voxveil.audio.frames import FrameConverter
from voxveil.errors import UnavailableError, UnusableAudioError, VoxveilError
from voxveil.wyoming.announcement import Finding
from voxveil.wyoming.judge import Judge
from voxveil.wyoming.wire import Event

MAX_AUDIO_SECONDS = 30
MAX_CHANNELS = 8
MAX_BACKLOG_BYTES = 16 << 20
_STEP_SECONDS = 0.1

Format = tuple[int, int, int]


class Command:
    """The audio waits here for the worker, so that the connection never does."""

    def __init__(self, judge: Judge, worker: Executor) -> None:
        self._judge = judge
        self._worker = worker
        self._format: Format | None = None
        self._converter: FrameConverter | None = None
        self._waiting = bytearray()
        self._in_hand = 0
        self._seconds = 0.0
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
        if len(self._waiting) >= _STEP_SECONDS * per_second:
            self._news.set()

    def end(self) -> None:
        self._ended = True
        self._news.set()

    async def finding(self) -> Finding:
        """Follow the command to its end. Raises UnusableAudioError, or the judge's error."""
        loop, last = asyncio.get_running_loop(), False
        try:
            while not last:
                await self._news.wait()
                self._news.clear()
                last = self._ended
                await loop.run_in_executor(self._worker, self._pass_on, self._take())
                self._in_hand = 0
            if self._fault:
                raise self._fault
            return await loop.run_in_executor(self._worker, self._judge.finding)
        finally:
            # The transcript may be long in coming, and no audio waits for it.
            self._waiting, self._in_hand, self._seconds = bytearray(), 0, MAX_AUDIO_SECONDS
            with suppress(RuntimeError):  # the proxy is stopping
                self._worker.submit(self._judge.close)

    def _take(self) -> bytes:
        """The whole frames that are waiting. A chunk may end in the middle of one."""
        _, width, channels = self._format or (0, 1, 1)
        size = len(self._waiting) - len(self._waiting) % (width * channels)
        audio = bytes(self._waiting[:size])
        del self._waiting[:size]
        self._in_hand = size
        return audio

    def _pass_on(self, audio: bytes) -> None:
        if self._format and audio:
            rate, width, channels = self._format
            self._converter = self._converter or FrameConverter(rate, channels)
            self._judge.hear(self._converter.add(_samples(audio, width).ravel()))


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
