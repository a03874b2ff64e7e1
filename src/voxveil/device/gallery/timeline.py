"""Who spoke when: in a recording, with hindsight, or in audio that is still arriving."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from voxveil._util.cores import cores
from voxveil._util.progress import Progress
from voxveil.audio.decode import SAMPLE_RATE, AudioInput, Downmix, channel_blocks
from voxveil.audio.excerpts import excerpts
from voxveil.audio.phrases import RECORDED, Pause, Window
from voxveil.audio.sides import Event, Sides
from voxveil.device.gallery.diarizer import Segment, embedding_of
from voxveil.device.gallery.hindsight import Heard, segments_of
from voxveil.device.gallery.turns import Labeller, Turn, joined
from voxveil.errors import InvalidInputError

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil.device.gallery.follower import Roster
    from voxveil.device.gallery.stream import Stream

_WINDOWS_AHEAD, _MAX_THREADS = 64, 8
_UNREPORTED_SECONDS = 120
_CLIPS, _CLIP_SECONDS, _MARGIN = 8, 20, 0.3


def live_timeline(
    blocks: Generator[Floats, None, None], stream: Callable[[int], Stream]
) -> Iterator[Turn]:
    """Each turn as it is settled. `stream` makes one for 16 kHz and a number of channels."""
    with ExitStack() as stack:
        stack.callback(blocks.close)
        live = None
        try:
            for columns in _alike(block.reshape(len(block), -1) for block in blocks if len(block)):
                live = live or stack.enter_context(stream(columns.shape[1]))
                yield from live.feed(columns)
        except KeyboardInterrupt:  # which is how a microphone's timeline ends
            yield from live.finish() if live else ()
            raise
        yield from live.finish() if live else ()


def recorded_timeline(audio: AudioInput, roster: Roster, progress: Progress) -> Iterator[Turn]:
    """The turns in order, once the voices have been heard throughout."""
    labeller, pool = Labeller(), ThreadPoolExecutor(min(cores(), _MAX_THREADS), "voxveil-timeline")

    def name(segment: Segment) -> str | None:
        probe = segment.probe
        return roster.name(probe.unit, probe.seconds).speaker if roster.name else None

    try:
        heard = _heard(_embedded(_events(audio, progress), roster, pool))
    finally:
        pool.shutdown(cancel_futures=True)
    segments = segments_of(heard, roster.model)
    with ThreadPoolExecutor(_MAX_THREADS, "voxveil-timeline") as searches:  # they wait on the link
        names = list(searches.map(name, segments))
    for segment, speaker in zip(segments, names, strict=True):
        labeller.note(segment, speaker)
    yield from joined(map(labeller.turn, segments, names))


def clips_of(audio: AudioInput, turns: Iterable[Turn]) -> list[AudioInput]:
    """The longest turns, without their ends, where another voice may overlap."""
    longest = sorted(turns, key=lambda turn: -turn.seconds)[:_CLIPS]
    if not longest:
        raise InvalidInputError("There are no turns to enrol from.")
    spans = [
        (t.start + _MARGIN, min(t.end - _MARGIN, t.start + _CLIP_SECONDS), t.channel)
        for t in longest
    ]
    return [(samples, SAMPLE_RATE) for samples in excerpts(audio, spans)]


def _events(audio: AudioInput, progress: Progress) -> Iterator[Event]:
    sides, samples = None, 0

    def report(task: str, done: float, total: float) -> None:
        if samples > _UNREPORTED_SECONDS * SAMPLE_RATE:
            progress(task, done, total)

    for columns in _alike(channel_blocks(audio, report)):
        sides, samples = sides or Sides(RECORDED, columns.shape[1]), samples + len(columns)
        yield from sides.add(columns)
    yield from sides.finish() if sides else ()


def _alike(blocks: Iterable[Floats]) -> Iterator[Floats]:
    """Where joined files change their number of channels, their mix takes the first channel."""
    channels = 0
    for columns in filter(len, blocks):
        channels = channels or columns.shape[1]
        if columns.shape[1] == channels:
            yield columns
        else:
            yield np.pad(Downmix()(columns)[:, None], ((0, 0), (0, channels - 1)))


def _embedded(
    events: Iterable[Event], roster: Roster, pool: Executor
) -> Iterator[tuple[Event, Floats | None]]:
    ahead: deque[tuple[Event, Future[Floats | None]]] = deque()
    for event in chain(events, [None]):
        if event:
            ahead.append((event, pool.submit(embedding_of, roster.model, event[1])))
        while len(ahead) > (_WINDOWS_AHEAD if event else 0):
            first, embedding = ahead.popleft()
            yield first, embedding.result()


def _heard(embedded: Iterable[tuple[Event, Floats | None]]) -> list[Heard]:
    """The windows that are voices. The last of each phrase reaches to its pause."""
    heard, latest = list[Heard](), dict[int | None, Heard]()
    for (side, event), embedding in embedded:
        if (before := latest.pop(side, None)) and isinstance(event, Pause):
            before.end = max(before.end, event.end)
        elif isinstance(event, Window) and embedding is not None:
            latest[side] = Heard(side, event.start, event.end, embedding)
            heard.append(latest[side])
    return heard
