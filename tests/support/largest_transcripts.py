"""Names transcripts at each limit and just past it, in a process that a test has capped."""

import pytest

from voxveil.device.gallery.transcript import (
    MAX_BRACKETS,
    MAX_BYTES,
    MAX_CUES,
    MAX_DEPTH,
    Transcript,
)
from voxveil.device.gallery.turns import Turn
from voxveil.errors import TooLargeError

CUE, SEGMENT = b"0:01 --> 0:02\nHi\n", b'{"start": 1, "end": 2}'
TURNS = [Turn(start, start + 2, f"Ada {start % 50}") for start in range(0, 10**5, 2)]


def filled(start, unit):
    return lambda size: (start + unit * (size // len(unit)))[: size - 1] + b"x"


def with_extra(value):
    """It opens three brackets of its own."""
    return b'{"segments": [%s], "extra": %s}' % (SEGMENT, value)


# What each makes of a size, the largest size, the names that it gets, and the refusal past it.
CASES = [
    *((filled(CUE, unit), MAX_BYTES, 1, "32 MiB") for unit in (b"\r", b"ab\n", b"0:", b" ")),
    (filled(CUE + b"0:03", b" "), MAX_BYTES, 1, "32 MiB"),
    (filled(b"WEBVTT\n\n0:01 --> 0:02\n", b"<v "), MAX_BYTES, 1, "32 MiB"),
    (lambda size: CUE * size, MAX_CUES, MAX_CUES, "500,000 cues"),
    (lambda size: b"[%s]" % b",".join([SEGMENT] * size), MAX_CUES, MAX_CUES, "500,000 cues"),
    (lambda size: with_extra(b"[%s0]" % (b"{}," * (size - 4))), MAX_BRACKETS, 1, "brackets"),
    (lambda size: with_extra(b"[" * (size - 1) + b"]" * (size - 1)), MAX_DEPTH, 1, "32 deep"),
]

if __name__ == "__main__":
    for make, most, names, refusal in CASES:
        assert Transcript(make(most)).named(TURNS).count("Ada 0") == names
        with pytest.raises(TooLargeError, match=refusal):
            Transcript(make(most + 1))
