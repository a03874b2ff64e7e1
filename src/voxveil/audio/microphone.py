"""Speech from a microphone, through PortAudio. Nothing is written to disk."""

import copy
import math
import queue
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from voxveil._util.arrays import Floats
from voxveil.audio.decode import resampled
from voxveil.audio.endpoint import Endpointer
from voxveil.audio.speech import Speech
from voxveil.errors import MicrophoneError

BLOCKS_PER_SECOND = 10
STALL_SECONDS = 3

# PortAudio keeps its open streams in a list that has no lock.
_STREAMS = threading.RLock()

Given = TypeVar("Given")


@dataclass(frozen=True)
class Level:
    """What a meter shows: the loudness in dBFS, and the speech still wanted, if any is."""

    decibels: float
    seconds_needed: float | None


class Microphone:
    """`device` is a number or part of a name. It is open only while something listens."""

    def __init__(
        self, device: int | str | None = None, on_level: Callable[[Level], None] | None = None
    ) -> None:
        self._device = int(device) if isinstance(device, str) and device.isdecimal() else device
        self._on_level = on_level
        self._begun: Generator[Floats, None, None] | None = None

    @contextmanager
    def started(self, seconds_needed: float | None = None) -> Iterator[Self]:
        """This microphone, recording already. What first listens to it hears all from now on."""
        with closing(self._record()) as recording:
            first = next(recording)
            self._report(first, seconds_needed)
            early = copy.copy(self)
            early._begun = _resumed(first, recording)
            yield early

    def blocks(self) -> Generator[Floats, None, None]:
        """Mono 16 kHz samples, a tenth of a second at a time, until the iterator is closed."""
        with closing(self._recording()) as recording:
            for block in recording:
                self._report(block, None)
                yield block

    def listen(self, seconds: float, *, min_seconds: float | None = None) -> Speech:
        """Record until there are `seconds` of speech, or `min_seconds` and then a pause.

        If too little is said in twice the time and ten seconds more, this raises
        UnusableAudioError.
        """
        heard = Endpointer(seconds, min_seconds)
        self.feed(heard.add, lambda: heard.seconds_needed)
        return heard.speech()

    def feed(self, add: Callable[[Floats], bool], needed: Callable[[], float | None]) -> None:
        """Record into `add` until it returns true. The meter shows the seconds still `needed`."""
        with closing(self._recording()) as recording:
            for block in recording:
                enough = add(block)
                self._report(block, needed())
                if enough:
                    return

    def _report(self, block: Floats, seconds_needed: float | None) -> None:
        if self._on_level:
            self._on_level(Level(20 * math.log10(block.std() + 1e-6), seconds_needed))

    def _recording(self) -> Generator[Floats, None, None]:
        begun, self._begun = self._begun, None
        return begun or self._record()

    def _record(self) -> Generator[Floats, None, None]:
        portaudio = _portaudio()
        arrivals: queue.SimpleQueue[Floats] = queue.SimpleQueue()
        try:
            # Every device offers its own rate; not every one offers 16 kHz.
            facts = portaudio.query_devices(self._device, "input")
            rate = int(facts["default_samplerate"])
            with _STREAMS:
                stream = portaudio.InputStream(
                    device=self._device,
                    samplerate=rate,
                    channels=min(2, facts["max_input_channels"]),
                    dtype="float32",
                    blocksize=rate // BLOCKS_PER_SECOND,
                    callback=lambda samples, *_: arrivals.put(samples.copy()),
                )
            try:
                stream.start()
                yield from resampled(_drained(arrivals), rate)
            finally:
                # The stream's own `with` would first wait for the device's next buffer.
                with _STREAMS:
                    stream.close()
        except (portaudio.PortAudioError, ValueError) as error:
            raise MicrophoneError(self._explanation(portaudio, error)) from error

    def _explanation(self, portaudio: Any, error: Exception) -> str:
        inputs = "".join(
            f"\n  {number}: {facts['name']}"
            for number, facts in enumerate(portaudio.query_devices())
            if facts["max_input_channels"]
        )
        if not inputs:
            return "No microphone was found. Connect one, or give an audio file instead."
        which = "the default microphone" if self._device is None else f"microphone {self._device!r}"
        cause = str(error).splitlines()[0].rstrip(":")
        return f"Cannot record from {which} ({cause}). Choose one with --input-device:{inputs}"


def at_once(
    given: Given, seconds: float | None = None
) -> AbstractContextManager[Given | Microphone]:
    """A microphone starts to record now, so that the person can speak while a model loads."""
    source = Microphone() if given is None else given
    return source.started(seconds) if isinstance(source, Microphone) else nullcontext(source)


def _resumed(first: Floats, rest: Generator[Floats, None, None]) -> Generator[Floats, None, None]:
    with closing(rest):
        yield first
        yield from rest


def _drained(arrivals: "queue.SimpleQueue[Floats]") -> Iterator[Floats]:
    while True:
        try:
            yield arrivals.get(timeout=STALL_SECONDS)
        except queue.Empty:
            raise MicrophoneError("The microphone sends nothing. Was it unplugged?") from None


def _portaudio() -> Any:
    try:
        import sounddevice
    except OSError as error:
        raise MicrophoneError(
            "Recording from a microphone needs the PortAudio library. Install it (on Debian or "
            "Ubuntu: sudo apt install libportaudio2), or give an audio file instead."
        ) from error
    except Exception as error:  # importing starts PortAudio, and its error's class is not yet here
        raise MicrophoneError(
            f"The sound system did not start ({error}). Check that it is running, or give an "
            "audio file instead."
        ) from error
    return sounddevice
