"""Times and audits, as the reproductions report them."""

import statistics
import time
from collections.abc import Callable

import numpy as np

from voxveil.lab.contract import Check, Scheme, Voices
from voxveil.models.contract import SpeakerModel
from voxveil.research.reproduction.report import Report
from voxveil.research.reproduction.speakers import Speakers, evenly

_AUDITED_SPEAKERS, _AUDITED_CLIPS = 40, 4


def cpu_ms(job: Callable[[], object], seconds: float = 0.05) -> float:
    """The median CPU time of a job, from batches that fill about `seconds`, after a warm-up."""
    batch, times, until = 1, list[float](), time.process_time() + seconds
    job()
    while len(times) < 3 or time.process_time() < until:
        started = time.process_time()
        for _ in range(batch):
            job()
        if (spent := time.process_time() - started) < seconds / 20:
            batch *= 2
        else:
            times.append(spent / batch)
    return 1000 * statistics.median(times)


def report_leaks(
    report: Report,
    published: Scheme,
    repaired: Scheme,
    model: SpeakerModel,
    threshold: float,
    speakers: Speakers,
    rng: np.random.Generator,
) -> None:
    """Audit both forms, side by side."""
    usable = [clips for clips in speakers.values() if len(clips) > 1]
    probes = {
        clips[0].speaker: [clip.probe for clip in evenly(clips, _AUDITED_CLIPS)]
        for clips in evenly(usable, _AUDITED_SPEAKERS)
    }
    voices = Voices(model, threshold, probes, rng)
    before, after = ({c.name: c for c in each.audit(voices)} for each in (published, repaired))
    report.table(
        "What each form gives away",
        ["Check", "Measure", "As published", "Leaks", "Repaired", "Leaks"],
        ([name, c.unit, *_verdict(c), *_verdict(after.get(name))] for name, c in before.items()),
        note="\n".join(f"- `{name}`: {check.attack}" for name, check in before.items()),
    )


def _verdict(check: Check | None) -> tuple[float | None, str | None]:
    if check is None:
        return None, None
    leaks = "yes" if check.leaks else "no" if check.conclusive else "unclear"
    return round(check.measure, 4), leaks
