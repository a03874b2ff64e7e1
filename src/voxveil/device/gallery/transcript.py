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
MAX_BRACKETS = 2_000_000
_MAX_SECONDS = 10**8
_SHORTEST_CUE_SECONDS = 0.02

_SPACE = r"\ufeff \t\xa0"
_TIME = r"(?:(\d{1,4}):)?(\d\d?):(\d\d?)(?:[,.](\d{1,9}))?"
_TIMING = rf"{_TIME}[{_SPACE}]*+-->[{_SPACE}]*+{_TIME}(?=[{_SPACE}]|$)"
_NEARLY_TIMING = r"-?\d{1,9}:\d[\d:,. ]{0,30}[-\u2013\u2014 ]{1,5}>"
_TIMING_LINE = re.compile(
    rf"^[{_SPACE}]*+(?:{_TIMING}|(?P<malformed>{_NEARLY_TIMING})).*", re.ASCII | re.MULTILINE
)
_NEXT_LINE = re.compile(rf"\n(?P<gap>[\n{_SPACE}]*+)(?P<line>.+)")
_VOICE_TAG = re.compile(rf"<v[.{_SPACE}][^>\n]*+>")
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
    """Holds places in the text and not its lines, of which there can be millions."""

    def __init__(self, text: str) -> None:
        for newline in ("\r\r\n", "\r\n", "\r"):
            text = text.replace(newline, "\n")
        self._text = text = text.rstrip()
        self._is_vtt = text.lstrip().startswith("WEBVTT")
        self.spans: list[Span] = []
        self._starts: list[int] = []
        for timing in _TIMING_LINE.finditer(text):
            if timing["malformed"]:
                number = text.count("\n", 0, timing.start()) + 1
                raise InvalidInputError(
                    f"Line {number} of the transcript should give times such as "
                    f"'00:01:02,500 --> 00:01:04,000', not {timing[0].strip()[:60]!r}."
                )
            if (following := _NEXT_LINE.match(text, timing.end())) and self._is_speech(following):
                times = timing.groups()
                self.spans.append((_seconds(*times[:4]), _seconds(*times[4:8])))
                self._starts.append(following.start("line"))
                _limit_cues(self.spans)
        if not (self.spans or self._is_vtt):
            raise InvalidInputError(
                "The transcript has no cues. Give SRT, WebVTT or Whisper's JSON."
            )

    def text(self, speakers: Sequence[Turn | None]) -> str:
        parts: list[str] = []
        copied = 0
        for start, turn in zip(self._starts, speakers, strict=True):
            if turn and self._is_vtt:
                parts += self._text[copied:start], f"<v {html.escape(turn.label, quote=False)}>"
                copied = own.end() if (own := _VOICE_TAG.match(self._text, start)) else start
            elif turn:
                parts += self._text[copied:start], f"{turn.label.translate(_SRT_MARKUP)}: "
                copied = start
        return "".join([*parts, self._text[copied:]])

    def _is_speech(self, following: re.Match[str]) -> bool:
        """After a blank line comes the next cue's number, unless the file is double-spaced."""
        line = following["line"].strip()
        is_number = "\n" in following["gap"] and (self._is_vtt or line.isdecimal())
        return not (is_number or _TIMING_LINE.match(line))


class _Whisper:
    def __init__(self, text: str) -> None:
        # Counted first, since an empty list takes twenty times its bytes once it is parsed.
        if text.count("{") + text.count("[") > MAX_BRACKETS:
            raise TooLargeError(f"A transcript's JSON can open at most {MAX_BRACKETS:,} brackets.")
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
