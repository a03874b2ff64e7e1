"""The published methods' experiments, redone on open speech."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from voxveil._util.progress import Progress, no_progress
from voxveil.errors import InvalidInputError

if TYPE_CHECKING:
    from pathlib import Path

    from voxveil.lab.reproduce.report import Report

METHODS = ("masked-gmm", "agree", "fmpm-caes")


def reproduce(
    method: str,
    background: Path,
    audio: Path,
    out: Path,
    *,
    seed: int = 0,
    quick: bool = False,
    progress: Progress = no_progress,
) -> Report:
    """Train on `background`, test on `audio`, and write the tables and plots to `out`.

    `quick` is a trial run, on less speech or with less training.
    """
    from voxveil.lab.reproduce.report import Report

    if method not in METHODS:
        raise InvalidInputError(f"Cannot reproduce {method!r}. Choose from: {', '.join(METHODS)}.")
    if background.resolve() == audio.resolve():
        raise InvalidInputError("--background and --audio must hold different speakers.")
    experiments = import_module(f"{__name__}.{method.replace('-', '_')}")
    report = Report(method, out)
    experiments.reproduce(background, audio, report, seed=seed, quick=quick, progress=progress)
    report.save()
    return report
