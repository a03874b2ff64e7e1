"""Puts a timeline's names on SRT, WebVTT or Whisper's JSON, and leaves the rest as it is."""

from __future__ import annotations

import html
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from voxveil.errors import InvalidInputError, TooLargeError

if TYPE_CHECKING:
    from voxveil.device.gallery.turns import Turn

MAX_BYTES = 32 << 20
MAX_CUES = 500_000
MAX_DEPTH = 32
_MAX_SECONDS = 10**8
_SHORTEST_CUE_SECONDS = 0.02

_TIME = r"(?:(\d{1,4}):)?(\d\d?):(\d\d?)(?:[,.](\d{1,9}))?"
_TIMING = re.compile(rf"{_TIME}\s*-->\s*{_TIME}(?:\s|$)", re.ASCII)
_NEARLY_TIMING = re.compile(r"-?\d{1,9}:\d[\d:,. ]{0,30}[-\u2013\u2014 ]{1,5}>")
_VOICE_TAG = re.compile(r"^<v[ .][^>]*>")
# SRT cannot escape anything, so a name's markup becomes the same signs in full width.
_SRT_MARKUP = {ord(sign): ord(sign) + 0xFEE0 for sign in "<>{}\\&"}

Span = tuple[float, float]


class Transcript:
    """Made from a file's bytes, whose content tells the format."""

    def __init__(self, data: bytes) -> None:
        if len(data) > MAX_BYTES:
            raise TooLargeError(f"A transcript can have at most {MAX_BYTES >> 20} MiB.")
        try:
            text = data.decode(json.detect_encoding(data))
        except UnicodeError as error:
            raise InvalidInputError("The transcript is not UTF-8. Save it as UTF-8.") from error
        self._cues = _Whisper(text) if text.lstrip().startswith(("{", "[")) else _Subtitles(text)

    def named(self, turns: Iterable[Turn]) -> str:
        """The same text, with each cue given to whoever speaks for most of it, if that is known."""
        return self._cues.text(_speakers(self._cues.spans, turns))


class _Subtitles:
    def __init__(self, text: str) -> None:
        self._lines = re.split(r"\r\r\n|\r\n|\r|\n", text.rstrip())
        self._is_vtt = text.lstrip().startswith("WEBVTT")
        self.spans: list[Span] = []
        self._first_lines: list[int] = []
        timed: tuple[int, Span] | None = None
        for number, line in enumerate(each.strip("\ufeff \t\xa0") for each in self._lines):
            if timing := _TIMING.match(line):
                timed = number, (_seconds(*timing.groups()[:4]), _seconds(*timing.groups()[4:]))
            elif _NEARLY_TIMING.match(line):
                raise InvalidInputError(
                    f"Line {number + 1} of the transcript should give times such as "
                    f"'00:01:02,500 --> 00:01:04,000', not {line[:60]!r}."
                )
            elif timed and line:
                # After a blank line comes the next cue's number, unless the file is double-spaced.
                if number == timed[0] + 1 or not (self._is_vtt or line.isdecimal()):
                    self.spans.append(timed[1])
                    self._first_lines.append(number)
                    _limit_cues(self.spans)
                timed = None
        if not (self.spans or self._is_vtt):
            raise InvalidInputError(
                "The transcript has no cues. Give SRT, WebVTT or Whisper's JSON."
            )

    def text(self, speakers: Sequence[Turn | None]) -> str:
        lines = self._lines.copy()
        for number, turn in zip(self._first_lines, speakers, strict=True):
            if turn and self._is_vtt:
                voice = f"<v {html.escape(turn.label, quote=False)}>"
                lines[number] = voice + _VOICE_TAG.sub("", lines[number])
            elif turn:
                lines[number] = f"{turn.label.translate(_SRT_MARKUP)}: {lines[number]}"
        return "\n".join(lines)


class _Whisper:
    def __init__(self, text: str) -> None:
        try:
            self._whole = json.loads(text)
        except RecursionError:
            raise _too_deep() from None
        except ValueError as error:
            raise InvalidInputError(f"The transcript is not valid JSON: {error}.") from error
        _limit_depth(self._whole)
        self._entries = list(self._timed_entries())
        _limit_cues(self._entries)
        self.spans = [_span(entry) for entry in self._entries]

    def text(self, speakers: Sequence[Turn | None]) -> str:
        for entry, turn in zip(self._entries, speakers, strict=True):
            entry.update(speaker=turn and turn.speaker, guest=turn and turn.guest)
        return json.dumps(self._whole)

    def _timed_entries(self) -> Iterator[Any]:
        whole = self._whole if isinstance(self._whole, dict) else {"segments": self._whole}
        segments = whole.get("segments", whole.get("transcription"))  # the second is whisper.cpp's
        if not isinstance(segments, list):
            raise InvalidInputError("The transcript's JSON has no list of `segments`.")
        yield from segments
        for parent in (whole, *segments):
            if isinstance(parent, dict) and isinstance(words := parent.get("words"), list):
                yield from (w for w in words if isinstance(w, dict) and w.get("start") is not None)


def _span(entry: Any) -> Span:
    start: Any = None
    end: Any = None
    per_second = 1
    match entry:
        case {"start": start, "end": end}:
            pass
        case {"offsets": {"from": start, "to": end}}:
            per_second = 1000
    if not all(
        type(t) in (int, float) and abs(t) < _MAX_SECONDS * per_second for t in (start, end)
    ):
        raise InvalidInputError(
            "Each segment of the transcript needs a `start` and an `end`, as numbers of seconds. "
            f"This one does not: {json.dumps(entry)[:80]}"
        )
    return start / per_second, end / per_second


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}")


def _speakers(spans: Sequence[Span], turns: Iterable[Turn]) -> list[Turn | None]:
    """For each span, a turn of the person who has most of it."""
    people = defaultdict(list)
    for turn in sorted(turns, key=lambda turn: turn.start):
        people[turn.speaker, turn.guest, turn.channel].append(turn)
    starts, ends = np.reshape(spans, (-1, 2)).T
    ends = np.maximum(ends, starts + _SHORTEST_CUE_SECONDS)
    most, speakers = np.zeros(len(spans)), np.full(len(spans), None)
    for (speaker, guest, _), own in people.items():
        times = np.array([(turn.start, turn.end) for turn in own]).ravel()
        spoken = np.array([(0, turn.seconds) for turn in own]).cumsum()
        share = np.interp(ends, times, spoken) - np.interp(starts, times, spoken)
        speakers[share > most] = own[0] if speaker or guest else None
        most = np.maximum(most, share)
    return list(speakers)


def _limit_cues(cues: Sequence[object]) -> None:
    if len(cues) > MAX_CUES:
        raise TooLargeError(f"A transcript can have at most {MAX_CUES:,} cues and timed words.")


def _limit_depth(whole: Any) -> None:
    level = [whole]
    for _ in range(MAX_DEPTH):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [value for values in inner for value in values if isinstance(value, dict | list)]
    if level:
        raise _too_deep()


def _too_deep() -> TooLargeError:
    return TooLargeError(f"A transcript's JSON can be nested at most {MAX_DEPTH} deep.")
