"""The spoken prompt's part of `evaluate`."""

from collections.abc import Sequence

from voxveil.lab.prompt import (
    PLAYED_DB,
    Channel,
    Count,
    Utterance,
    measure_checker,
    measure_replays,
)
from voxveil.lab.report.tables import Table
from voxveil.lab.study import Study, StudyInputs
from voxveil.prompt import load_checker

Counts = dict[str, dict[str, Count]]
"""By condition, and then by what was tried."""

_CHECKS = {
    "right_reading_refused": "Right reading refused",
    "one_wrong_digit_accepted": "One wrong digit accepted",
    "other_prompt_accepted": "Another prompt accepted",
    "other_speech_accepted": "Other speech accepted",
}
_LOGINS = {
    "owner": "The owner reads",
    "recording_without_prompt": "The owner's recording, without a prompt",
    "recording_alone": "The owner's recording alone",
    "stranger_alone": "A stranger reads",
    "played_before": "A stranger plays the recording, then reads",
    "played_after": "A stranger reads, then plays it",
    "played_halfway": "A stranger plays it halfway",
    "played_in_each_gap": "A stranger plays it in every gap",
    **{
        f"played_at_once_{gain:+}_db": f"A stranger plays it throughout, at {gain:+} dB"
        for gain in PLAYED_DB
    },
}


def study_prompt(inputs: StudyInputs, study: Study, utterances: Sequence[Utterance]) -> Counts:
    """With the study's first model and, if it has conditions, on telephones and in a room too."""
    checker, model = load_checker(inputs.model_folder, inputs.progress), study.evaluations[0].model
    given = None if study.settings.cohort else study.settings.threshold
    threshold = inputs.threshold(model.card, given, [])
    channels, counts = _channels() if study.conditions else {"As recorded": None}, Counts()
    for name, channel in channels.items():
        inputs.progress("Measuring the prompt", len(counts), len(channels))
        counts[name] = measure_checker(checker, utterances, channel)
        if threshold is not None:
            logins = measure_replays(checker, model, utterances, channel, threshold=threshold)
            counts[name] |= {f"logs_in_{kind}": count for kind, count in logins.items()}
    inputs.progress("Measuring the prompt", len(counts), len(channels))
    return counts


def prompt_tables(counts: Counts) -> list[Table]:
    """The check of the digits and, if the speech was enough for any, the logins."""

    def cell(count: Count | None) -> str:
        return f"{count.events:,} of {count.trials:,}" if count else ""

    def rows(names: dict[str, str]) -> list[list[str]]:
        return [
            [name, *(cell(measured.get(kind)) for measured in counts.values())]
            for kind, name in names.items()
            if any(kind in measured for measured in counts.values())
        ]

    checks = ["Spoken prompt", *counts], rows(_CHECKS)
    logins = rows({f"logs_in_{kind}": name for kind, name in _LOGINS.items()})
    return [checks, (["Logs in", *counts], logins)] if logins else [checks]


def _channels() -> dict[str, Channel | None]:
    from voxveil.lab.conditions import usual_conditions

    usual = usual_conditions().items()
    return {name: each.login for name, each in usual if each.enrollment is each.login}
