"""identify."""

import io
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxveil._util.names import clean_name
from voxveil.cli import options
from voxveil.cli.gallery_choice import with_voices
from voxveil.cli.listening import or_microphone
from voxveil.cli.output import remark, show
from voxveil.errors import InvalidInputError, NotFoundError, UnusableAudioError

if TYPE_CHECKING:
    from voxveil.device.gallery import Gallery, Identification
    from voxveil.device.gallery.transcript import Transcript
    from voxveil.device.gallery.turns import Turn

commands = typer.Typer()

_STDIN = Path("-")


@commands.command()
@with_voices
def identify(
    gallery: "Gallery",
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Recordings, or - for standard input. Without any, the microphone."),
    ] = None,
    timeline: Annotated[bool, typer.Option("--timeline", help="Say who spoke when.")] = False,
    rttm: Annotated[bool, typer.Option("--rttm", help="Print the timeline as RTTM.")] = False,
    transcript: Annotated[
        Path | None, typer.Option(help="Print this SRT, WebVTT or Whisper JSON file with names.")
    ] = None,
    enroll_guest: Annotated[
        tuple[int, str] | None,
        typer.Option(metavar="NUMBER NAME", help="Add this guest of the timeline to the gallery."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="In place of the one that follows the gallery's size.")
    ] = None,
    input_device: options.InputDevice = None,
    as_json: options.Json = False,
) -> None:
    """Say who is speaking. Exits with 2 if any recording was unusable."""
    from voxveil.audio.microphone import at_once

    sources: Sequence[Path | None] = files or [None]
    if rttm + as_json + bool(transcript) > 1:
        raise InvalidInputError("Choose one of --rttm, --json and --transcript.")
    _check_inputs(files or [], transcript, enrolls=bool(enroll_guest))
    cues = _read_transcript(transcript) if transcript else None
    as_timeline, usable = bool(timeline or rttm or cues or enroll_guest), True
    if as_timeline:
        _remark_if_missing(gallery)
    elif not files:
        gallery.describe()  # a missing one is refused before anybody speaks
    for file in sources:
        given = sys.stdin.buffer if file == _STDIN else file
        with or_microphone(given, input_device) as source, at_once(source) as audio:
            try:
                if as_timeline:
                    turns: Iterable[Turn] = gallery.timeline(audio, threshold=threshold)
                    if enroll_guest and file:
                        turns = _enroll(gallery, file, list(turns), *enroll_guest)
                    if cues:
                        _show_in_utf8(cues.named(turns))
                    else:
                        _show_turns(file, turns, rttm=rttm, as_json=as_json)
                    continue
                answer = gallery.identify(audio, threshold=threshold)
            except (UnusableAudioError, InvalidInputError) as error:
                answer = _unusable(error)
        usable &= answer.outcome != "unusable_audio"
        _show_answer(file, answer, as_remark=as_timeline and not as_json, as_json=as_json)
    raise typer.Exit(0 if usable else 2)


def _check_inputs(files: list[Path], transcript: Path | None, *, enrolls: bool) -> None:
    if [*files, transcript].count(_STDIN) > 1:
        raise InvalidInputError("Only one input can be standard input.")
    if transcript and len(files) != 1:
        raise InvalidInputError("--transcript needs the one recording that it was made from.")
    if enrolls and not (len(files) == 1 and files[0].is_file()):
        raise InvalidInputError("--enroll-guest needs one recording, in a file.")


def _read_transcript(path: Path) -> "Transcript":
    from voxveil.device.gallery.transcript import MAX_BYTES, Transcript

    try:
        with nullcontext(sys.stdin.buffer) if path == _STDIN else path.open("rb") as file:
            return Transcript(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from error


def _remark_if_missing(gallery: "Gallery") -> None:
    try:
        gallery.describe()
    except NotFoundError:
        remark(f"There is no gallery {gallery.name!r}, so everybody is a guest.")


def _enroll(
    gallery: "Gallery", file: Path, turns: list["Turn"], guest: int, name: str
) -> list["Turn"]:
    """The turns, with the guest's under their new name."""
    if not (own := [turn for turn in turns if turn.guest == guest]):
        raise InvalidInputError(f"{file} has no guest {guest}. See its --timeline.")
    name = clean_name(name)
    addition = gallery.add_turns(name, file, own)
    remark(f"Added guest {guest} as {name}, from {addition.speech_seconds} s of speech.")
    return [replace(t, speaker=name, guest=None) if t.guest == guest else t for t in turns]


def _unusable(error: UnusableAudioError | InvalidInputError) -> "Identification":
    """One file that cannot be read does not stop the others."""
    from voxveil.device.gallery import Identification

    if isinstance(error, InvalidInputError) and not isinstance(error.__cause__, OSError):
        raise error
    reason = error.reason if isinstance(error, UnusableAudioError) else "unreadable"
    return Identification("unusable_audio", reason=reason, message=str(error))


def _show_answer(
    file: Path | None, answer: "Identification", *, as_remark: bool, as_json: bool
) -> None:
    found = (
        f"{answer.speaker} ({answer.score:.2f})"
        if answer
        else f"{answer.outcome}. {answer.message}"
    )
    text = f"{file}: {found}" if file else found
    if as_remark:
        remark(text)
    else:
        show({"file": file and str(file), **asdict(answer)}, text, as_json=as_json)


def _show_in_utf8(text: str) -> None:
    """Whatever the locale, since the output becomes a file that players read as UTF-8."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    show(None, text, as_json=False)


def _show_turns(file: Path | None, turns: Iterable["Turn"], *, rttm: bool, as_json: bool) -> None:
    """A line a turn, printed as soon as the turn is over."""
    if not (rttm or as_json):
        where = "" if file in (None, _STDIN) else f" in {file}"
        typer.echo(f"{'Start':>11}  {'End':>11}  Speaker{where}")
    for turn in turns:
        row = f"{_clock(turn.start)}  {_clock(turn.end)}  {turn.label}"
        text = turn.rttm(file.stem if file else "microphone") if rttm else row
        show({"file": file and str(file), **asdict(turn)}, text, as_json=as_json)


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 1), 60)
    return f"{minutes // 60:3.0f}:{minutes % 60:02.0f}:{rest:04.1f}"
