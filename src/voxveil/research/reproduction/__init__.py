"""Redoing a published method's experiments on open speech: what the methods share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from voxveil._util.progress import Progress, no_progress
from voxveil._util.registries import load_entry
from voxveil.errors import InvalidInputError

if TYPE_CHECKING:
    from pathlib import Path

    from voxveil.research.reproduction.report import Report

METHODS = {
    "masked-gmm": "voxveil.research.masked_gmm.reproduce:reproduce",
    "agree": "voxveil.research.agree.reproduce:reproduce",
    "fmpm-caes": "voxveil.research.fmpm_caes.reproduce:reproduce",
}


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
    from voxveil.research.reproduction.report import Report

    if method not in METHODS:
        raise InvalidInputError(f"Cannot reproduce {method!r}. Choose from: {', '.join(METHODS)}.")
    if background.resolve() == audio.resolve():
        raise InvalidInputError("--background and --audio must hold different speakers.")
    experiments = load_entry(method, METHODS[method])
    report = Report(method, out)
    experiments(background, audio, report, seed=seed, quick=quick, progress=progress)
    report.save()
    return report
