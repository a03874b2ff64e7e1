"""Finds speech that was given before, in any container, at any level and from any offset."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from voxveil._util.arrays import Floats, Integers
from voxveil.audio.speech import Speech

SAME_SOUND = 0.55
"""Two fingerprints that correlate this well are one recording, if their neighbours do too."""
_SAME_SOUND_ALONE = 0.85  # one second of the same words, said again, reaches 0.7

_FRAME, _HOP = 512, 160
_FIRST_BIN, _BANDS, _BINS_A_BAND = 10, 24, 3  # about 300 to 2,550 Hz, which a telephone keeps
_STEP, _SPAN = 4, 100  # in hops: a fingerprint samples one second every 40 ms
_SHORTEST_NEW = 3  # spans. Fewer beside a repeat are where two copies' pauses were cut differently


class RepeatFilter:
    """Remembers what it has let through. The time that a call takes grows with that."""

    def __init__(self) -> None:
        self._known: list[Floats] = []

    def new_part(self, speech: Speech) -> Speech | None:
        """The speech without what repeats itself or earlier speech. None if that is all of it."""
        prints = _fingerprints(speech.samples)
        if not len(prints):
            return speech
        starts = np.arange(0, len(prints), _SPAN)
        likeness = self._likeness(prints, starts)
        alike = np.pad(likeness >= SAME_SOUND, 1, constant_values=len(starts) == 1)
        new = ~(alike[1:-1] & (alike[:-2] | alike[2:])) & (likeness < _SAME_SOUND_ALONE)
        if new.all():
            self._known.append(prints)
            return speech
        for run in np.split(new, np.flatnonzero(np.diff(new)) + 1):
            run &= len(run) >= _SHORTEST_NEW
        if not new.any():
            return None
        self._known.append(prints[new.repeat(_SPAN)[: len(prints)]])
        spans = np.split(speech.samples, starts[1:] * _HOP)
        samples = np.concatenate([span for span, is_new in zip(spans, new, strict=True) if is_new])
        return Speech(samples, speech.seconds * len(samples) / len(speech.samples))

    def _likeness(self, prints: Floats, starts: Integers) -> Floats:
        """For the span at each start, its best correlation with anything before it."""
        spans = prints[starts].T
        earlier = np.arange(len(prints))[:, None] <= starts - _SPAN
        best = [(prints @ spans * earlier).max(axis=0)]
        best += [(known @ spans).max(axis=0) for known in self._known]
        likeness: Floats = np.max(best, axis=0)
        return likeness


def _fingerprints(samples: Floats) -> Floats:
    """For each hop, how the spectrum's slopes change over the next span, as a unit vector."""
    if len(samples) < _FRAME + _SPAN * _HOP:
        return np.zeros((0, 0), np.float32)
    frames = sliding_window_view(samples, _FRAME)[::_HOP] * np.hanning(_FRAME).astype(np.float32)
    bins = np.fft.rfft(frames)[:, _FIRST_BIN : _FIRST_BIN + _BANDS * _BINS_A_BAND]
    power = np.square(np.abs(bins)).reshape(-1, _BANDS, _BINS_A_BAND).sum(axis=2)
    # The floor hides the quiet parts, which are what a codec changes most.
    slopes = np.diff(np.log(power + 0.03 * power.mean(axis=0) + 1e-12), axis=1)
    changes = slopes[_STEP:] - slopes[:-_STEP]
    windows = sliding_window_view(changes, _SPAN - _STEP + 1, axis=0)[..., ::_STEP]
    rows = windows.reshape(len(windows), -1)
    prints: Floats = rows / np.sqrt(np.vecdot(rows, rows) + 1e-12)[:, None]
    return prints
