"""The default model's error rates on the eval folders, as the tables of docs/accuracy.md.

python scripts/measure_conditions.py ../shared
"""

import csv
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from fitting_channels import UNSEEN_CODECS, recorded
from scipy import signal

from voxveil.cards import CAMPPLUS_PLAIN
from voxveil.lab.acquisition import Acquirer
from voxveil.lab.channels import MU_LAW, Line, Room
from voxveil.lab.conditions import Condition, choose_people, measure_conditions, usual_conditions
from voxveil.lab.inputs.catalogue import Catalogue
from voxveil.lab.leaks.chosen_probes import chosen_probe_scores
from voxveil.models.loading import load_model

AS_RECORDED = Condition(None, None)


def shoebox(size=(5.0, 4.0, 2.7), source=(1.2, 1.5, 1.6), microphone=(2.8, 2.4, 0.9)):
    """A room by the method of images. The fitting knows only echoes of decaying noise."""
    orders = np.stack(np.meshgrid(*[np.arange(-40, 41)] * 3), -1).reshape(-1, 3)
    images = orders * size + np.where(orders % 2, np.subtract(size, source), source)
    metres = np.linalg.norm(images - microphone, axis=1)
    delays = np.rint((metres - metres.min()) / 343 * 16_000).astype(int)
    response = np.bincount(delays, 0.85 ** np.abs(orders).sum(axis=1) / metres)[:8000]
    return signal.sosfilt(signal.butter(2, 100, "highpass", fs=16_000, output="sos"), response)


def unseen_conditions(shared):
    room = Room(shoebox(), recorded(shared / "sounds/noise/train.ogg"), 15)
    channels = {f"Telephone both times, {name}": Line(c) for name, c in UNSEEN_CODECS.items()}
    channels["One room (mirror images, train noise at 15 dB) both times"] = room
    conditions = {f"{name}, unseen": Condition(c, c) for name, c in channels.items()}
    conditions["As recorded, then G.726, unseen"] = Condition(None, Line(UNSEEN_CODECS["G.726"]))
    return conditions


def cells(errors):
    counts = (errors.false_accepts, errors.impostors), (errors.false_rejects, errors.targets)
    return " | ".join(
        f"{n / of:.{d}%} ({n:,}/{of:,})" for (n, of), d in zip(counts, (2, 1), strict=True)
    )


def main(shared):
    speech, acquire = shared / "speech", Acquirer(load_model("campplus"))
    with (speech / "learners/speakers.tsv").open() as file:
        young = {
            row["speaker"] for row in csv.DictReader(file, delimiter="\t") if int(row["age"]) < 10
        }
    readers, learners, office = (
        Catalogue(speech / name).recordings for name in ("eval", "learners/eval", "office/eval")
    )
    line = Condition(Line(MU_LAW), Line(MU_LAW))
    both = {"As recorded": AS_RECORDED, "Telephone both times, mu-law": line}
    groups = {
        "Readers": (readers, usual_conditions() | unseen_conditions(shared)),
        "Children of 6 to 9": ([r for r in learners if r.speaker in young], both),
        "Older learners": ([r for r in learners if r.speaker not in young], both),
        "Office": (office, both),
    }
    model, earlier = acquire.model, acquire.model.for_plain_templates()
    for group, (recordings, conditions) in groups.items():
        usable = acquire(recordings).probes
        recordings = [each for each in recordings if each.name in usable]
        people = choose_people(recordings, cross_session=group == "Readers")
        for row in measure_conditions(people, acquire, model.card.threshold, conditions):
            print(
                f"| {group} | {row.condition} | {cells(row.errors)} | {cells(row.plain)} |",
                row.unusable,
            )
        stored = replace(acquire, model=earlier)
        for row in measure_conditions(people, stored, CAMPPLUS_PLAIN.threshold, both):
            print(f"| {group}, outdated | {row.condition} | {cells(row.errors)} |")
        enrollments = [[usable[each.name] for each in person.enrollment] for person in people]
        for scorer in model, earlier:
            opened = chosen_probe_scores(scorer, enrollments) >= scorer.card.threshold
            print(f"Chosen probes open {opened.sum()} of {len(opened)}: {scorer.card.weights}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
