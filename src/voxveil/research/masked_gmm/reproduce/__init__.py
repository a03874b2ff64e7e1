"""The experiments of the masked GMM-UBM paper.

As there, one group of speakers trains the UBM, a second enrols, and a third only impersonates.
"""

from pathlib import Path

import numpy as np

from voxveil._util.arrays import Floats
from voxveil._util.progress import Progress
from voxveil.models.gmm import fit_gmm
from voxveil.models.gmm_ubm import GmmUbm
from voxveil.models.loading import load_model
from voxveil.research import masked_gmm
from voxveil.research.masked_gmm import lab as lab_schemes
from voxveil.research.masked_gmm.reproduce import accuracy, costs
from voxveil.research.masked_gmm.reproduce.accuracy import Result, Split
from voxveil.research.masked_gmm.reproduce.trials import across_sessions, nine_tenths, plain_scores
from voxveil.research.masked_gmm.scheme import gmm_model
from voxveil.research.reproduction.measuring import report_leaks
from voxveil.research.reproduction.report import Cell, Report
from voxveil.research.reproduction.speakers import (
    BACKGROUND_SPEAKERS,
    CLIPS,
    QUICK_CLIPS,
    TEST_SPEAKERS,
    Speakers,
    check_folders,
    read_speakers,
    shuffled,
)

SIZES = (32, 64, 128)
_ENROLLED_SHARE = 258 / 353
_HELD_OUT_SHARE = 1 / 3
_MOST_HELD_OUT = 40
_UBM_FRAMES = 300_000


def reproduce(
    background: Path, audio: Path, report: Report, *, seed: int, quick: bool, progress: Progress
) -> None:
    check_folders(background, audio, least_background=6)
    rng = np.random.default_rng(seed)
    # The built-in model serves as the front end: its probes are standardised cepstra.
    built_in = gmm_model(load_model("gmm"))
    clips = QUICK_CLIPS if quick else CLIPS
    others, tested = (
        read_speakers(folder, built_in, report, progress, speakers=most, clips=clips)
        for folder, most in ((background, BACKGROUND_SPEAKERS), (audio, TEST_SPEAKERS))
    )
    frames, splits = _divide(others, tested, report, rng)

    models = {}
    for done, size in enumerate((16, *SIZES)):
        progress("Training the background models", done, len(SIZES) + 1)
        models[size] = built_in.with_ubm(fit_gmm(frames, size, seed=seed))
    model = models[SIZES[0]]

    results = []
    for done, split in enumerate(splits):
        progress("Scoring the trials", done, len(splits))
        found = [
            Result.of(model, "em", split),
            *(Result.of(models[m], "map", split) for m in SIZES),
        ]
        scores = plain_scores(built_in, split.test)
        found.append(Result("Built-in gmm", scores, built_in.card.threshold or 0))
        accuracy.report_rates(report, split, found)
        results.append(found)
    by_em, by_map = results[0][:2]
    accuracy.report_scores(report, [by_em, by_map])

    progress("Running the protocols", 0, 3)
    first = splits[0].test[0]
    speech = np.concatenate([clip.probe for clip in first.tests])
    enrollment = np.concatenate(first.probes(0))
    accuracy.report_masking(report, model, first, by_map.threshold)
    accuracy.report_hashing(report, model, splits)
    progress("Running the protocols", 1, 3)
    costs.report_masks(report, model, speech)
    costs.report_multiplications(report)
    costs.report_times(report, [models[size] for size in SIZES], enrollment, speech)
    progress("Running the protocols", 2, 3)
    forms = lab_schemes.PUBLISHED, lab_schemes.REPAIRED
    report_leaks(report, *forms, model, by_map.threshold, tested, rng)
    _report_recovery(report, models, enrollment, speech[: costs.FRAMES])
    progress("Running the protocols", 3, 3)


def _divide(
    others: Speakers, tested: Speakers, report: Report, rng: np.random.Generator
) -> tuple[Floats, list[Split]]:
    """The frames that train the UBM, and the kinds of trial that the speech allows."""
    several, single = (
        shuffled([name for name, clips in others.items() if (len(clips) > 1) is many], rng)
        for many in (True, False)
    )
    calibrating = several[: int(np.clip(len(several) * _HELD_OUT_SHARE, 2, _MOST_HELD_OUT))]
    held_out = {n: others[n] for n in calibrating + single[: int(len(single) * _HELD_OUT_SHARE)]}
    frames = np.concatenate([c.probe for n in others if n not in held_out for c in others[n]])

    candidates = shuffled([name for name, clips in tested.items() if len(clips) > 1], rng)
    enrolled = candidates[: round(len(tested) * _ENROLLED_SHARE)]
    report.text(
        f"{len(others) - len(held_out)} background speakers train the UBM and {len(held_out)} set "
        f"the threshold. Of the test speakers, {len(enrolled)} enrol and "
        f"{len(tested) - len(enrolled)} only impersonate (the paper: 258 and 95)."
    )
    splits = [
        Split(name, rounds(held_out, calibrating), rounds(tested, enrolled))
        for name, rounds in (
            ("nine tenths enrol", nine_tenths),
            ("across sessions", across_sessions),
        )
    ]
    if not (splits[1].held_out and splits[1].test):
        report.text(
            "Trials across sessions need names like `speaker-session-clip` in both folders."
        )
        del splits[1]
    return frames[rng.permutation(len(frames))[:_UBM_FRAMES]], splits


def _report_recovery(
    report: Report, models: dict[int, GmmUbm], enrollment: Floats, probe: Floats
) -> None:
    rows: list[list[Cell]] = []
    for size, model in models.items():
        moves = model.speaker_gmm(model.template([enrollment])).means - model.ubm.means
        for scheme in (masked_gmm.PUBLISHED, masked_gmm.SPOC, masked_gmm.REPAIRED):
            account = lab_schemes.MaskedAccount(scheme, model, [enrollment], 0)
            error = np.mean(np.square(account.recovered_frames(probe) - probe))
            means = np.sqrt(np.mean(np.square(account.recovered_means(probe) - moves)))
            rows.append([size, scheme.name, np.sqrt(error), 1 - error / probe.var(0).mean(), means])
    report.table(
        "What the server recovers from one login",
        ["M", "Scheme", "Features: RMS error", "Features: R²", "Means: RMS error"],
        rows,
        note="Features and means are in standard deviations of the background's features.",
    )
