"""The spoken prompt's part of `evaluate`."""

from collections.abc import Sequence

from voxveil.lab.prompt import Channel, Count, Utterance, measure_checker, measure_replays
from voxveil.lab.study import Study, StudyInputs
from voxveil.prompt import load_checker

Counts = dict[str, dict[str, Count]]
"""By condition, and then by what was tried."""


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


def prompt_table(counts: Counts) -> tuple[list[str], list[list[str]]]:
    def cell(count: Count | None) -> str:
        return f"{count.events} of {count.trials}" if count else ""

    kinds = dict.fromkeys(kind for measured in counts.values() for kind in measured)
    return ["Spoken prompt", *counts], [
        [
            kind.replace("logs_in_", "logs in: ").replace("_", " ").capitalize(),
            *(cell(measured.get(kind)) for measured in counts.values()),
        ]
        for kind in kinds
    ]


def _channels() -> dict[str, Channel | None]:
    from voxveil.lab.conditions import usual_conditions

    usual = usual_conditions().items()
    return {name: each.login for name, each in usual if each.enrollment is each.login}
