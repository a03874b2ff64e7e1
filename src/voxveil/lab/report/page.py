"""The page itself. It has no script, loads nothing, and holds no voiceprint."""

import base64
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from voxveil._util.extras import needs_extra
from voxveil._util.files import write_private
from voxveil.lab.contract import TOPICS
from voxveil.lab.leaks.audit import CAVEAT, Audit
from voxveil.lab.report import tables
from voxveil.lab.report.advice import advice
from voxveil.lab.report.outputs import followed
from voxveil.lab.report.plots import det_curves, histogram
from voxveil.lab.study import Study

with needs_extra("lab"):
    import jinja2


def write_report(study: Study, path: Path, prompt: Sequence[tables.Table] = ()) -> None:
    audits = [result.audit for result in study.schemes if result.audit]
    _write(path, study.source, study, audits, prompt)


def write_audit_report(source: str, audit: Audit, path: Path) -> None:
    _write(path, source, None, [audit])


def _write(
    path: Path,
    source: str,
    study: Study | None,
    audits: Sequence[Audit],
    prompt: Sequence[tables.Table] = (),
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("voxveil.lab.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(image=_image)
    environment.globals.update(tables=tables, det_curves=det_curves, histogram=histogram)
    schemes = [each.scheme.name for each in (study.schemes if study else audits)]
    page = environment.get_template("page.html").render(
        source=source,
        study=study,
        audits=audits,
        prompt=prompt,
        topics=TOPICS,
        caveat=CAVEAT,
        advice=advice(schemes, audits),
        run=_run(source, study, audits),
    )
    write_private(followed(path), page.encode(errors="replace"))


def _run(source: str, study: Study | None, audits: Sequence[Audit]) -> dict[str, object]:
    """What it takes to run it again. Files go by name alone, since a report is passed around."""
    run: dict[str, object] = {"Voxveil version": version("voxveil"), "Speech": source}
    if study:
        s = study.settings
        pairs = "pairs of recordings" + (f", at most {s.max_trials:,}" if s.max_trials else "")
        run |= {
            "Trials": s.trials.name if s.trials else pairs,
            "Recordings in an enrolment": "as listed" if s.trials else s.enroll_clips,
            "Target trials within one session": "left out" if s.cross_session else "kept",
            "Prior of minDCF": s.prior,
            "AS-norm": f"the nearest {s.cohort_top} of {s.cohort.name}" if s.cohort else "none",
            "Groups": ", ".join(filter(None, [s.groups.name, s.group_by])) if s.groups else "none",
        }
        for number, evaluation in enumerate(study.evaluations, 1):
            card, threshold = evaluation.model.card, evaluation.accuracy.threshold
            bar = "no threshold" if threshold is None else f"threshold {threshold:g}"
            run[f"Model {number}"] = f"{card.name} ({card.identity}), {bar}"
    for a in audits:
        run[f"Audits with {a.model}"] = f"{a.speakers} speakers, threshold {a.threshold:g}"
    return run


def _image(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
