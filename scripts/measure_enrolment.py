"""Counts what enrolment wrongly refuses and wrongly takes, for docs/enrolment.md.

    python scripts/measure_enrolment.py ../shared/speech

Two people are always of one group and on one channel. It takes about four minutes of CPU.
"""

import csv
import sys
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np

from voxveil.audio.decode import SAMPLE_RATE, blocks
from voxveil.device.gallery.scoring import CosineScoring
from voxveil.device.recordings import hear_voice
from voxveil.errors import UnusableAudioError
from voxveil.lab.channels import Line, Room, gsm
from voxveil.lab.corpus import session_of
from voxveil.models.loading import load_model
from voxveil.models.speaker_count import stranger_score

TURN = 4 * SAMPLE_RATE
RNG = np.random.default_rng(0)


def joined(files):
    return np.concatenate([block for file in files for block in blocks(file)])


def readers(speech):
    """For each, three clips of one chapter and two of another."""
    for folder in sorted((speech / "eval").iterdir()):
        files = sorted(folder.iterdir())
        ((chapter, _),) = Counter(session_of(file.name) for file in files).most_common(1)
        same = [file for file in files if session_of(file.name) == chapter]
        other = [file for file in files if file not in same]
        yield [joined([file])[: 2 * TURN] for file in same[:3] + other[-2:]]


def children(speech):
    """For each, five clips of three short utterances, all from one sitting."""
    with (speech / "learners/speakers.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            if row["folder"] == "eval" and int(row["age"]) < 10:
                files = sorted((speech / "learners/eval" / row["speaker"]).iterdir())
                yield [joined(files[start::5]) for start in range(5)]


def stereo(left, right):
    length = min(len(left), len(right))
    return np.column_stack([left[:length] / left.std(), right[:length] / right.std()]) / 30


def trials(own, other):
    first, second = np.concatenate(own[:3]), np.concatenate(other[:3])
    both = stereo(first, second)[: 4 * TURN]
    speaking = np.arange(len(both))[:, None] // TURN % 2 == [0, 1]
    near, far = (Room.simulated(RNG, 0.3, 30)(first[: 4 * TURN], RNG) for _ in range(2))
    return {
        "one: one sitting": own[:3],
        "one: two sittings": [*own[:2], own[-1]],
        "one: one file": [first],
        "one: stereo": [stereo(near, far)],
        "two: one file of three": [*own[:2], other[0]],
        "two: taking turns": [(both * speaking).sum(axis=1)],
        "two: a channel each, in turn": [both * speaking],
        "two: a channel each, at once": [both],
    }


def measure(model, people):
    wrong, counted, early, late = Counter(), Counter(), {}, {}

    def mean_of(clips):
        return model.template(hear_voice(model, [(clip, SAMPLE_RATE) for clip in clips]).probes)

    def count(trial, is_wrong):
        counted[trial] += 1
        wrong[trial] += bool(is_wrong)

    for number, own in enumerate(people):
        for trial, clips in {**trials(own, people[number - 1]), "later": own[3:]}.items():
            try:
                mean = mean_of(clips)
            except UnusableAudioError as error:
                if error.reason == "different_speakers":
                    count(trial, not trial.startswith("two"))
                else:
                    count(f"not judged: {error.reason}", True)
            else:
                count(trial, trial.startswith("two"))
                {"one: one sitting": early, "later": late}.get(trial, {})[number] = mean

    both = early.keys() & late.keys()
    rule = CosineScoring(model.backend).rule(model.card.threshold, 5)
    duplicate = rule.threshold * rule.duplicate_margin
    for one, other in [*zip(both, both, strict=True), *permutations(both, 2)]:
        score, who = model.score(early[one], late[other]), "same" if one == other else "other"
        count(f"duplicate: {who} person", (score >= duplicate) != (one == other))
        count(f"more: {who} person", (score >= stranger_score(model.card)) != (one == other))
    return {trial: f"{wrong[trial]} of {total}" for trial, total in counted.items()}


if __name__ == "__main__":
    folder, campplus = Path(sys.argv[1]), load_model("campplus")
    clear, line, room = (lambda samples, _: samples), Line(gsm), Room.simulated(RNG, 0.6, 15)
    for name, group, channel in (
        ("Children", children, clear),
        ("Wideband", readers, clear),
        ("GSM", readers, line),
        ("Room", readers, room),
        ("Children, GSM", children, line),
    ):
        heard = [[channel(clip, RNG) for clip in clips] for clips in group(folder)]
        print(name, measure(campplus, heard), flush=True)
