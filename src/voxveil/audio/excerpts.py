"""Parts of a recording, by their times."""

from collections.abc import Sequence

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.audio.decode import SAMPLE_RATE, AudioInput, Downmix, channel_blocks


def excerpts(audio: AudioInput, spans: Sequence[tuple[float, float, int | None]]) -> list[Floats]:
    """16 kHz samples for each start, end and channel. Channels count from 1; None is their mix."""
    parts: list[list[Floats]] = [[np.zeros(0, np.float32)] for _ in spans]
    position, last = 0, max((end for _, end, _ in spans), default=0)
    for columns in channel_blocks(audio):
        for own, (start, end, channel) in zip(parts, spans, strict=True):
            first, stop = (max(0, round(time * SAMPLE_RATE) - position) for time in (start, end))
            if len(rows := columns[first:stop]):
                apart = channel and channel <= rows.shape[1]
                own.append(rows[:, channel - 1] if channel and apart else Downmix()(rows))
        position += len(columns)
        if position >= last * SAMPLE_RATE:
            break
    return [np.concatenate(own) for own in parts]
