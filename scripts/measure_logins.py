"""Whole logins through `Client` on the eval folders, and a thief with the train folders' voices.

    python scripts/measure_logins.py ../shared

Short recordings are joined, so that people enrol with 10 s of speech and log in with 4 s.
"""

import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
from fit_backend import people
from sklearn.cluster import KMeans

from voxveil import Client
from voxveil.audio.decode import blocks
from voxveil.audio.speech import SpeechCollector
from voxveil.errors import UnusableAudioError
from voxveil.lab.leaks.chosen_probes import TRIES
from voxveil.models.lda import unit
from voxveil.models.loading import load_model

LOGINS = 3


def utterances(folder, first_seconds, seconds):
    collector = SpeechCollector(wanted := first_seconds)
    for file in sorted(folder.iterdir()):
        for block in blocks(file):
            collector.add(block)
        if collector.seconds >= wanted:
            yield collector.speech()
            collector = SpeechCollector(wanted := seconds)


def logins(speeches):
    """Everybody tries their own account, and their first login against every other."""
    owners, strangers = [], []
    with (
        tempfile.TemporaryDirectory() as folder,
        Client("", home=f"{folder}/home", keys=f"{folder}/keys") as client,
    ):
        for name, (enrollment, *own) in speeches.items():
            try:
                client.enroll(name, enrollment)
            except UnusableAudioError as error:
                print(f"{name} could not enrol: {error}")
                continue
            others = [theirs[1] for other, theirs in speeches.items() if other != name]
            for results, attempts in (owners, own), (strangers, others):
                for speech in attempts:
                    results.append(bool(client.verify(name, speech)))
                    client.unlock(name)
    return f"{sum(strangers)}/{len(strangers)} strangers, {sum(owners)}/{len(owners)} owners"


def main(speech):
    model, young = load_model("campplus"), set()
    known = {"readers": [], "learners": [], "children": [], "office": []}
    for corpus, folder in people(speech):
        known[corpus] += [model.embed(each) for each in islice(utterances(folder, 5, 5), 1)]
    for line in (speech / "learners/speakers.tsv").read_text().splitlines()[1:]:
        young |= {line.split()[1]} if int(line.split()[3]) < 10 else set()
    learners = sorted((speech / "learners/eval").iterdir())
    groups = {
        "children": [folder for folder in learners if folder.name in young],
        "office": sorted((speech / "office/eval").iterdir()),
        "learners": [folder for folder in learners if folder.name not in young],
        "readers": sorted((speech / "eval").iterdir()),
    }
    for group, folders in groups.items():
        heard = {f.name: list(islice(utterances(f, 10, 4), 1 + LOGINS)) for f in folders}
        heard = {name: own for name, own in heard.items() if len(own) > 1}
        templates = model.backend.templates(np.array([model.embed(s[0]) for s in heard.values()]))
        for space in model.cohort.voices, model.backend.templates:
            centres = KMeans(TRIES, random_state=0).fit(space(np.array(known[group])))
            best = (templates @ unit(centres.cluster_centers_).T).max(axis=1)
            opened = best >= model.card.threshold
            print(f"{group}: centres of {space.__name__} open {opened.sum()} of {len(opened)}")
        if group in ("children", "office"):
            print(f"{group}: accepted {logins(heard)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "speech")
