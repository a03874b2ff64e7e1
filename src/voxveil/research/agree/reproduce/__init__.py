"""The comparisons on the AGREE poster. It prints no values, so only its claims can be checked."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from voxveil._util.progress import Progress
from voxveil.cards import DEFAULT_MODEL
from voxveil.errors import ModelUnavailableError
from voxveil.models.loading import load_model
from voxveil.models.plda import Plda
from voxveil.research.agree.lab import PUBLISHED, REPAIRED
from voxveil.research.agree.reproduce import accuracy, costs
from voxveil.research.reproduction.measuring import report_leaks
from voxveil.research.reproduction.report import Report
from voxveil.research.reproduction.speakers import (
    BACKGROUND_SPEAKERS,
    CLIPS,
    QUICK_CLIPS,
    TEST_SPEAKERS,
    check_folders,
    read_speakers,
)

_PLDA_CLIPS = 12


def reproduce(
    background: Path, audio: Path, report: Report, *, seed: int, quick: bool, progress: Progress
) -> None:
    check_folders(background, audio, least_background=3)
    rng = np.random.default_rng(seed)
    report.text(
        "The poster gives no data set and no values. Its claims stand beside our measurements. "
        "The extractors are used as they come, and each one's PLDA is fitted to the background."
    )
    models = [load_model("ivector", threads=1)]
    try:
        models.append(load_model(DEFAULT_MODEL, threads=1, progress=progress))
    except ModelUnavailableError:
        report.text(
            f"Neural embeddings are left out, as `{DEFAULT_MODEL}` could not be had. "
            f"`voxveil models download {DEFAULT_MODEL}` says why."
        )

    to_fit, to_test = (QUICK_CLIPS, QUICK_CLIPS) if quick else (_PLDA_CLIPS, CLIPS)
    systems = []
    for model in models:
        others = read_speakers(
            background, model, report, progress, speakers=BACKGROUND_SPEAKERS, clips=to_fit
        )
        clips = [clip for clips in others.values() for clip in clips]
        embeddings = np.array([clip.probe for clip in clips])
        plda = Plda.fit(embeddings, [clip.speaker for clip in clips], len(others) - 1)
        tested = read_speakers(
            audio, model, report, progress, speakers=TEST_SPEAKERS, clips=to_test
        )
        systems.append(accuracy.System(model, plda, tested))

    first = systems[0]
    steps: tuple[Callable[[], None], ...] = (
        lambda: accuracy.report_accuracy(report, systems),
        lambda: costs.report_query_times(report, rng),
        lambda: costs.report_sweeps(report, rng),
        lambda: accuracy.report_conditioning(report, rng),
        lambda: report_leaks(report, PUBLISHED, REPAIRED, first.model, 0, first.tested, rng),
        lambda: accuracy.report_known_samples(report, first, rng),
    )
    for done, step in enumerate(steps):
        progress("Running the protocols", done, len(steps))
        step()
    progress("Running the protocols", len(steps), len(steps))
