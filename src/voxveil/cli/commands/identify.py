"""identify."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxveil.cli import options
from voxveil.cli.gallery_choice import with_voices
from voxveil.cli.listening import or_microphone
from voxveil.cli.output import remark, show
from voxveil.errors import InvalidInputError, UnusableAudioError

if TYPE_CHECKING:
    from voxveil.device.gallery import Gallery, Identification
    from voxveil.device.gallery.turns import Turn

commands = typer.Typer()


@commands.command()
@with_voices
def identify(
    gallery: "Gallery",
    files: Annotated[
        list[Path] | None, typer.Argument(help="Recordings. Without any, the microphone.")
    ] = None,
    timeline: Annotated[bool, typer.Option("--timeline", help="Say who spoke when.")] = False,
    rttm: Annotated[bool, typer.Option("--rttm", help="Print the timeline as RTTM.")] = False,
    threshold: Annotated[
        float | None, typer.Option(help="In place of the one that follows the gallery's size.")
    ] = None,
    input_device: options.InputDevice = None,
    as_json: options.Json = False,
) -> None:
    """Say who is speaking. Exits with 2 if any recording was unusable."""
    if rttm and as_json:
        raise InvalidInputError("Choose one of --rttm and --json.")
    as_timeline, usable = timeline or rttm, True
    sources: Sequence[Path | None] = files or [None]
    for file in sources:
        with or_microphone(file, input_device) as audio:
            try:
                if as_timeline:
                    turns = gallery.timeline(audio, threshold=threshold)
                    _show_turns(file, turns, rttm=rttm, as_json=as_json)
                    continue
                answer = gallery.identify(audio, threshold=threshold)
            except (UnusableAudioError, InvalidInputError) as error:
                answer = _unusable(error)
        usable &= answer.outcome != "unusable_audio"
        _show_answer(file, answer, as_remark=as_timeline and not as_json, as_json=as_json)
    raise typer.Exit(0 if usable else 2)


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


def _show_turns(file: Path | None, turns: Iterable["Turn"], *, rttm: bool, as_json: bool) -> None:
    """A line a turn, printed as soon as the turn is over."""
    if not (rttm or as_json):
        typer.echo(f"{'Start':>11}  {'End':>11}  Speaker" + (f" in {file}" if file else ""))
    for turn in turns:
        row = f"{_clock(turn.start)}  {_clock(turn.end)}  {turn.label}"
        text = turn.rttm(file.stem if file else "microphone") if rttm else row
        show({"file": file and str(file), **asdict(turn)}, text, as_json=as_json)


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 1), 60)
    return f"{minutes // 60:3.0f}:{minutes % 60:02.0f}:{rest:04.1f}"
