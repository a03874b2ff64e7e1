"""`voxveil evaluate`."""

from __future__ import annotations

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option, Typer

from voxveil.cli import lab_options as lab
from voxveil.cli.options import Json, Models
from voxveil.cli.output import progress_bars, show, table

if TYPE_CHECKING:
    from voxveil.lab.prompt import Utterance
    from voxveil.lab.study import Study

commands = Typer()


@commands.command()
def evaluate(
    audio: lab.Audio = None,
    embeddings: lab.Embeddings = None,
    trials: Annotated[
        Path | None, Option(help="A VoxCeleb or Kaldi trial list. [default: all pairs]")
    ] = None,
    model: Annotated[
        list[str] | None, Option(help="A model's name, or the path of its file. Repeatable.")
    ] = None,
    scheme: Annotated[
        list[str] | None, Option(help="Also run trials through a scheme, or 'all'. Repeatable.")
    ] = None,
    sample: Annotated[
        str | None, Option(metavar="N|all", help="How many trials. [default: by scheme]")
    ] = None,
    cross_session: Annotated[
        bool, Option("--cross-session", help="Leave out target trials within one session.")
    ] = False,
    conditions: Annotated[
        bool, Option("--conditions", help="Also measure on telephone lines and in a room.")
    ] = False,
    prompt: Annotated[
        bool, Option("--prompt", help="Also measure the spoken prompt. Needs transcripts.tsv.")
    ] = False,
    enroll_clips: Annotated[int, Option(min=1, help="Recordings in each enrolment.")] = 1,
    threshold: lab.Threshold = None,
    prior: Annotated[float, Option(help="The share of target trials that minDCF assumes.")] = 0.01,
    as_norm: Annotated[
        Path | None, Option(metavar="COHORT", help="Normalise scores by these other speakers.")
    ] = None,
    as_norm_top: Annotated[int, Option(min=2, help="The closest speakers that count.")] = 300,
    groups: Annotated[Path | None, Option(help="Lines of 'speaker group', or a table.")] = None,
    group_by: Annotated[str | None, Option(metavar="COLUMN", help="That table's column.")] = None,
    intervals: Annotated[bool, Option(help="Resample speakers for 95% intervals.")] = True,
    max_trials: Annotated[
        int | None, Option(min=2, help="Sample a folder's pairs down to this many.")
    ] = None,
    scores: Annotated[
        Path | None, Option(dir_okay=False, help="Write 'enrol test score label' lines.")
    ] = None,
    report: lab.Report = None,
    audit: Annotated[
        bool | None, Option("--audit/--no-audit", help="Audit the schemes. [default: for a report]")
    ] = None,
    utt2spk: lab.Utt2Spk = None,
    cache: lab.Cache = None,
    workers: lab.Workers = None,
    models: Models = None,
    as_json: Json = False,
) -> None:
    """Measure accuracy on your own speech, and what protection costs."""
    from voxveil.lab.evaluation import Settings
    from voxveil.lab.report.outputs import check_outputs, write_scores
    from voxveil.lab.study import StudyInputs, run_study

    if report:
        from voxveil.lab.report.page import write_report
    size = _sample_size(sample)
    catalogue = lab.open_catalogue(audio, embeddings, utt2spk)
    inputs = [*catalogue.sources, trials, groups, as_norm, *(model or ())]
    check_outputs([scores, report], inputs=inputs)
    utterances = _transcribed(audio) if prompt else None
    settings = Settings(
        trials=trials,
        enroll_clips=enroll_clips,
        cross_session=cross_session,
        max_trials=max_trials,
        threshold=threshold,
        prior=prior,
        cohort=as_norm,
        cohort_top=as_norm_top,
        groups=groups,
        group_by=group_by,
        intervals=intervals,
    )
    with progress_bars() as progress:
        study_inputs = StudyInputs(
            catalogue, model or (), models, cache, workers, progress, lab.calibrated
        )
        audited = bool(report) if audit is None else audit
        study = run_study(
            study_inputs, settings, scheme or (), sample=size, audit=audited, conditions=conditions
        )
        text, summary, of_prompt = _text(study), study.summary(), []
        if utterances:
            from voxveil.lab.prompt_study import prompt_tables, study_prompt

            counts = study_prompt(study_inputs, study, utterances)
            of_prompt = prompt_tables(counts)
            text = "\n\n".join([text, *(table(*each) for each in of_prompt)])
            summary["prompt"] = {
                condition: {kind: asdict(count) for kind, count in measured.items()}
                for condition, measured in counts.items()
            }
    with lab.shown_if_unsaved(text):
        if scores:
            write_scores(study.evaluations[0], scores)
        if report:
            write_report(study, report, of_prompt)
    show(summary, text, as_json=as_json)
    failures = dict.fromkeys(failure for each in study.evaluations for failure in each.failures)
    several = len(study.evaluations) > 1
    notes = [f"{e.model.card.name}: " * several + n for e in study.evaluations for n in e.notes]
    lab.remark_on(failures, [*notes, *study.notes])


def _transcribed(audio: Path | None) -> list[Utterance]:
    from voxveil.lab.prompt import transcribed

    if audio is None:
        raise BadParameter("It needs recordings, in --audio.", param_hint="--prompt")
    return transcribed(audio)


def _sample_size(sample: str | None) -> int | None:
    if sample is None:
        return None
    if sample.lower() == "all":
        return sys.maxsize
    if not sample.isdecimal() or len(sample) > 12 or not int(sample):
        raise BadParameter("Give a number of trials, or 'all'.", param_hint="--sample")
    return int(sample)


def _text(study: Study) -> str:
    from voxveil.lab.leaks.audit import CAVEAT
    from voxveil.lab.report import tables

    parts = []
    for evaluation in study.evaluations:
        name, trials = evaluation.model.card.name, tables.trials_sentence(evaluation)
        parts.append(f"{name}: {trials}\nIt {tables.headline(evaluation)}")
        parts.append(table(*tables.accuracy_table(evaluation)))
        if evaluation.identification:
            parts.append(table(*tables.identification_table(evaluation.identification)))
        if evaluation.groups:
            parts.append(table(*tables.group_table(evaluation.groups)))
    if study.conditions:
        parts.append(table(*tables.condition_table(study)))
    if study.schemes:
        parts.append(table(*tables.scheme_table(study.schemes)))
    if audits := [result.audit for result in study.schemes if result.audit]:
        parts += [table(*tables.leak_table(audits)), CAVEAT]
    return "\n\n".join(parts)
