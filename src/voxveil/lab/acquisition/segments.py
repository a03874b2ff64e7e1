"""The speech in parts of one file, which is decoded once and never held whole."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from voxveil.audio.decode import SAMPLE_RATE, blocks
from voxveil.audio.speech import Speech, SpeechCollector, read_speech
from voxveil.lab.inputs.recording import Span


def collect_speech(
    path: Path, spans: Sequence[Span]
) -> Iterator[tuple[Span, Callable[[], Speech]]]:
    """For each span, a call that gives its speech or says why there is none."""
    if None in spans:
        yield None, partial(read_speech, path)
    waiting = sorted((span for span in spans if span), reverse=True)
    started: dict[tuple[float, float], SpeechCollector] = {}
    position = 0
    for block in blocks(path) if waiting else ():
        while waiting and waiting[-1][0] * SAMPLE_RATE < position + len(block):
            started[waiting.pop()] = SpeechCollector()
        for span, collector in list(started.items()):
            start, end = (seconds * SAMPLE_RATE - position for seconds in span)
            collector.add(block[round(max(start, 0)) : round(min(end, len(block)))])
            if end <= len(block) or collector.full:
                yield span, started.pop(span).speech
        position += len(block)
        if not waiting and not started:
            break
    yield from ((span, collector.speech) for span, collector in started.items())
    yield from ((span, SpeechCollector().speech) for span in waiting)
