"""Who spoke when. A window slides over the audio, and its voice names the step at its middle."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.audio.decode import SAMPLE_RATE
from voxveil.audio.detector import HOP, speech_frames
from voxveil.audio.speech import Speech, SpeechCollector
from voxveil.errors import UnusableAudioError

_STEP = SAMPLE_RATE // 2
_CONTEXT = 64 * HOP
_MIN_SPEECH_SECONDS = 1.0
_SILENT_STEPS_IN_A_PAUSE = 2
# Windows that straddle a change of speaker can fit nobody, or the wrong person, for this long.
_DOUBT_SECONDS = 1.05

Namer = Callable[[Speech], str | None]


@dataclass(frozen=True)
class Turn:
    """Seconds from the start of the audio. The speaker is None for an unknown voice."""

    start: float
    end: float
    speaker: str | None

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def rttm(self, recording: str) -> str:
        """A line of RTTM, whose fields cannot hold spaces."""
        file, name = ("_".join(text.split()) for text in (recording, self.speaker or "<unknown>"))
        return f"SPEAKER {file} 1 {self.start:.2f} {self.seconds:.2f} <NA> <NA> {name} <NA> <NA>"


def timeline(blocks: Iterable[Floats], name: Namer) -> Iterator[Turn]:
    """The turns in order, each as soon as it is over. Only one window of audio is ever held."""
    interrupted = False

    def steps() -> Iterator[Turn | None]:
        """Ctrl-C is how a microphone's timeline ends, so the turns under way still come out."""
        nonlocal interrupted
        try:
            yield from _steps(blocks, name)
        except KeyboardInterrupt:
            interrupted = True

    for _, passage in groupby(steps(), key=bool):
        turns = _joined(step for step in passage if step)
        trusted = (t if t.seconds > _DOUBT_SECONDS else replace(t, speaker=None) for t in turns)
        yield from _joined(_bridged(_joined(trusted)))
    if interrupted:
        raise KeyboardInterrupt


def _windows(blocks: Iterable[Floats]) -> Iterator[tuple[int, Floats, int]]:
    """Each step's first sample, the audio around it, and where in that audio the step begins."""
    held, position, lead = np.zeros(0, np.float32), 0, 0
    source = iter(blocks)
    while True:
        needed = lead + _STEP + _CONTEXT
        while len(held) < needed and (block := next(source, None)) is not None:
            held = np.concatenate([held, block])
        if len(held) <= lead:
            return
        yield position, held[:needed], lead
        position += _STEP
        dropped = max(0, lead + _STEP - _CONTEXT)
        held, lead = held[dropped:], lead + _STEP - dropped


def _steps(blocks: Iterable[Floats], name: Namer) -> Iterator[Turn | None]:
    """The speech in each step, and None during a pause."""
    silent = 0
    for position, window, lead in _windows(blocks):
        spoken = np.flatnonzero(speech_frames(window)[lead // HOP : (lead + _STEP) // HOP])
        silent = 0 if len(spoken) else silent + 1
        if len(spoken):
            start, end = (position + int(frame) * HOP for frame in (spoken[0], spoken[-1] + 1))
            yield Turn(start / SAMPLE_RATE, end / SAMPLE_RATE, _speaker(window, name))
        elif silent >= _SILENT_STEPS_IN_A_PAUSE:
            yield None


def _speaker(window: Floats, name: Namer) -> str | None:
    collector = SpeechCollector()
    try:
        collector.add(window)
        return name(collector.speech(_MIN_SPEECH_SECONDS))
    except UnusableAudioError:
        return None


def _joined(turns: Iterable[Turn]) -> Iterator[Turn]:
    for _, same_speaker in groupby(turns, key=lambda turn: turn.speaker):
        yield reduce(lambda whole, turn: replace(whole, end=turn.end), same_speaker)


def _bridged(turns: Iterable[Turn]) -> Iterator[Turn]:
    """Share each short stretch of doubt between the turns beside it."""
    before = doubt = None
    for turn in turns:
        if turn.seconds <= _DOUBT_SECONDS:
            doubt = turn
            continue
        if doubt and before:
            middle = (doubt.start + doubt.end) / 2
            before, turn = replace(before, end=middle), replace(turn, start=middle)
        elif doubt:
            turn = replace(turn, start=doubt.start)
        if before:
            yield before
        before, doubt = turn, None
    if before:
        yield replace(before, end=doubt.end) if doubt else before
    elif doubt:
        yield doubt
