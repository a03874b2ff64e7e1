"""Fits CAM++'s back end, models/campplus/backend.npz, in about ten minutes of CPU.

    python scripts/fit_backend.py ../shared

It reads speech/background, the train folders and the street noise, and needs sox. Stored templates
were made with the released file, so a new fit needs a new identity in cards.py.
"""

import csv
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np
from fitting_channels import random_channel, recorded
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from voxveil.audio.decode import SAMPLE_RATE
from voxveil.audio.speech import LEVEL, Speech, read_speech
from voxveil.cards import CAMPPLUS, CAMPPLUS_PLAIN
from voxveil.errors import UnusableAudioError
from voxveil.lab.training.augment import at_speed
from voxveil.models.campplus.backend import PARAMETERS, Cohort, CohortBackend, Groups
from voxveil.models.lda import unit
from voxveil.models.loading import load_model

CHANNELS, AXES, PEOPLE_A_CENTRE = 20, 64, 3
DAMPING = 0.3
POOLING = 0.3
"""A group of a few dozen people takes this much of its covariance from all groups."""
SPEECH_LOST = 0.001
KEPT_ON_LINES = 0.4
"""Telephone lines differ so much from each other that less of what differs is the voice's."""

KINDS = ["clean", "wideband codec", "noise", "room", "room", "room, telephone"]
KINDS += 3 * ["telephone"] + 2 * ["steep telephone"]
FAMILIES = {"telephone": "line", "room, telephone": "line", "steep telephone": "steep line"}
FAMILIES |= {"noise": "room", "room": "room"}
STEEP_WEIGHT = 0.5
"""Steep lines move an embedding so far that they would claim all the directions."""
SPEEDS = (0.88, 1.12, 0.94, 1.06)
YOUNGER = 1.25


@dataclass
class Heard:
    embedding: np.ndarray
    clean: np.ndarray
    group: str
    person: str
    speed: float


@cache
def model():
    threadpool_limits(1)
    return load_model("campplus")


def through(kind, samples, rng, shared):
    for stage in random_channel(kind, rng, recorded(shared / "sounds/noise/city.ogg")):
        samples = stage(samples, rng)
    return samples


def hear_person(job):
    """A few recordings on every kind of channel, some also sped up or down into another voice."""
    shared, number, (corpus, folder) = job
    rng, heard, short = np.random.default_rng(number), [], []
    files = list(rng.permutation(sorted(folder.iterdir())))
    takes = min(len(files), 2 if corpus == "readers" else 4)
    for take in range(takes):
        joined = files[take::takes][: 1 if corpus == "readers" else 2]
        samples = np.concatenate([recorded(path) for path in joined])
        versions = [(corpus, 1, KINDS)]
        if corpus != "readers":
            versions.append((corpus, SPEEDS[take], ["clean", "telephone", "room"]))
        elif number % 2:
            versions.append(("sped up", YOUNGER, ["clean", rng.choice(["telephone", "room"])]))
        for people, speed, kinds in versions:
            source, clean = at_speed(samples, speed)[: 7 * SAMPLE_RATE], None
            with suppress(UnusableAudioError):
                for kind in kinds:
                    audio = through(kind, source, rng, shared), SAMPLE_RATE
                    speech = read_speech(audio, min_seconds=1, max_seconds=5)
                    embedding = model().embed(speech)
                    clean = embedding if kind == "clean" else clean
                    group = f"{people}, {FAMILIES.get(kind, 'wideband')}"
                    heard.append(Heard(embedding, clean, group, str(folder), speed))
                    if rng.random() < 0.3:
                        short.append(model().embed(excerpt(speech.samples, rng, 2)))
    return heard, short


def excerpt(samples, rng, longest):
    """The loudest of three pieces of 0.6 s or more, as the gate would hand it on."""
    length = round(rng.uniform(0.6, longest) * SAMPLE_RATE)
    starts = rng.integers(max(1, len(samples) - length), size=3)
    piece = max((samples[start : start + length] for start in starts), key=np.std)
    piece = (piece - piece.mean()) * (LEVEL / (piece.std() + 1e-9))
    return Speech(piece.astype(np.float32), length / SAMPLE_RATE)


def hear_sound(job):
    shared, number, path = job
    rng, samples = np.random.default_rng(number), recorded(path)
    samples = samples[np.convolve(np.abs(samples), np.ones(160), "same") > 1e-4]
    if len(samples) < SAMPLE_RATE // 4:
        return []
    kinds = ["clean", "clean", "clean", "clean", "noise", "room", "telephone", "wideband codec"]
    played = (np.resize(at_speed(samples, rng.uniform(0.6, 1.5)), 5 * SAMPLE_RATE) for _ in kinds)
    heard = (through(kind, sound, rng, shared) for kind, sound in zip(kinds, played, strict=True))
    return [model().embed(excerpt(sound, rng, 4)) for sound in heard]


def people(speech):
    with (speech / "learners/speakers.tsv").open() as file:
        ages = {row["speaker"]: int(row["age"]) for row in csv.DictReader(file, delimiter="\t")}
    for folder in sorted((speech / "learners/train").iterdir()):
        yield "children" if ages[folder.name] < 16 else "learners", folder
    for corpus, name in ("readers", "background"), ("office", "office/train"):
        yield from ((corpus, folder) for folder in sorted((speech / name).iterdir()))


def leading(rows, count):
    return np.linalg.eigh(rows.T @ rows)[1][:, -count:]


def centres_of(voices, persons):
    """The closest three people, then the closest three of the rest, so that none stands alone."""
    means = unit(np.array([voices[persons == each].mean(axis=0) for each in np.unique(persons)]))
    while len(means) >= PEOPLE_A_CENTRE:
        cosines = means @ means.T
        nearest = np.argsort(-cosines, axis=1)[:, :PEOPLE_A_CENTRE]
        taken = nearest[np.take_along_axis(cosines, nearest, 1).sum(axis=1).argmax()]
        yield means[taken].mean(axis=0)
        means = np.delete(means, taken, axis=0)


def speech_classifier(voices, sounds):
    labels = np.arange(len(voices) + len(sounds)) < len(voices)
    fitted = LogisticRegression(C=3, class_weight="balanced", max_iter=1000)
    weights = fitted.fit(np.vstack([voices, sounds]), labels).coef_.T
    return weights, -np.quantile(voices @ weights, [SPEECH_LOST])


def fit(heard, short, sounds):
    embeddings, clean, groups, persons = (
        np.array([getattr(each, name) for each in heard])
        for name in ("embedding", "clean", "group", "person")
    )
    weights = np.where(np.char.endswith(groups, "steep line"), STEEP_WEIGHT, 1)
    channels = leading((embeddings - clean) * weights[:, None], CHANNELS)
    names = np.unique(groups)
    members = [groups == name for name in names]
    raw_means = np.array([embeddings[rows].mean(axis=0) for rows in members])
    kept = np.where(np.char.endswith(names, "line"), KEPT_ON_LINES, 1)[:, None]
    voices, clean = map(Groups(channels, raw_means, kept).voices, (embeddings, clean))
    drift = (voices - clean).T @ (voices - clean)
    identity = np.eye(len(drift))
    damping = np.linalg.inv(identity + DAMPING * drift / drift.diagonal().mean())

    covariances = np.array([np.cov(voices[rows].T) for rows in members])
    variances, axes = np.linalg.eigh(
        (1 - POOLING) * covariances + POOLING * covariances.mean(axis=0)
    )
    rest = variances[:, CHANNELS:-AXES].mean(axis=1)
    return Cohort(
        channels,
        raw_means,
        kept,
        damping,
        np.array([each for rows in members for each in centres_of(voices[rows], persons[rows])]),
        np.array([voices[rows].mean(axis=0) for rows in members]),
        np.hstack(axes[:, :, -AXES:]),
        (variances[:, -AXES:] - rest[:, None]).ravel(),
        rest,
        (names == "children, room")[:, None],
        *speech_classifier(np.vstack([embeddings, short]), sounds),
    )


def hear_all(shared):
    sounds = sorted((shared / "sounds/train").glob("*/*"))
    with ProcessPoolExecutor() as pool:
        jobs = ((shared, *each) for each in enumerate(people(shared / "speech")))
        heard, short = (sum(part, []) for part in zip(*pool.map(hear_person, jobs), strict=True))  # noqa: RUF017
        others = pool.map(hear_sound, ((shared, *each) for each in enumerate(sounds)))
        return heard, short, [embedding for each in others for embedding in each]


def save(cohort):
    arrays = {name: np.ascontiguousarray(a, np.float16) for name, a in asdict(cohort).items()}
    np.savez(PARAMETERS, **arrays)


def report_left_out(corpus, heard, *rest):
    """How a kind of speaker fares whom the cohort lacks: three takes enrol, and one is tested."""
    backend = CohortBackend(fit([h for h in heard if not h.group.startswith(corpus)], *rest))
    takes = defaultdict(list)
    for each in heard:
        if each.group.startswith(corpus) and each.speed == 1 and each.embedding is each.clean:
            takes[each.person].append(each.embedding)
    takes = np.array([own for own in takes.values() if len(own) == 4])
    means, tests = unit(takes[:, :3].mean(axis=1)), takes[:, 3]
    strangers = ~np.eye(len(takes), dtype=bool)
    ours = backend.templates(means) @ backend.probes(tests).T >= CAMPPLUS.threshold
    plain = means @ tests.T >= CAMPPLUS_PLAIN.threshold
    counts = ours[strangers].sum(), strangers.sum(), plain[strangers].sum()
    print("Without {}: {} false accepts of {}, and {} with plain cosines".format(corpus, *counts))


if __name__ == "__main__":
    everything = hear_all(Path(sys.argv[1]))
    save(fit(*everything))
    for corpus in ("office", "children"):
        report_left_out(corpus, *everything)
