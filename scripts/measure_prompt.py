"""Print the figures of docs/prompt.md.

python scripts/measure_prompt.py SPEECH [readings] [replays] [voices] [strangers] [waits]
"""

import csv
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np

from voxveil import Client
from voxveil.audio.speech import read_speech
from voxveil.errors import UnusableAudioError
from voxveil.lab.channels import Line, Room, gsm
from voxveil.lab.conditions import usual_conditions
from voxveil.lab.prompt import (
    ENROLLMENT_CLIPS,
    LOGIN_DIGITS,
    Count,
    Utterance,
    heard,
    login_readings,
    measure_checker,
    measure_replays,
    through,
    transcribed,
)
from voxveil.models.loading import load_model
from voxveil.prompt import load_checker

CHANNELS = {
    "clean": None,
    "room": Room.simulated(np.random.default_rng(7), 0.5, 15),
    "telephone": Line(gsm),
}


def groups(speech):
    with (speech / "learners/speakers.tsv").open() as file:
        young = {
            row["speaker"] for row in csv.DictReader(file, delimiter="\t") if int(row["age"]) < 16
        }
    office, learners = (transcribed(speech / name / "eval") for name in ("office", "learners"))
    return {
        "office": office,
        "children": [each for each in learners if each.speaker in young],
        "adult learners": [each for each in learners if each.speaker not in young],
    }


def joined_digits(speech, rng, count):
    """Strings of single words from the Free Spoken Digit Dataset.

    Its first two speakers helped to fix the limits, and are left out.
    """
    for folder in sorted((speech / "digits").iterdir())[2:]:
        for _ in range(count):
            digits = "".join(map(str, rng.integers(10, size=LOGIN_DIGITS)))
            paths = [folder / f"{digit}_{folder.name}_{rng.integers(30)}.flac" for digit in digits]
            yield Utterance(folder.name, tuple(paths), digits)


def show(title, counts):
    print(
        title,
        *(f"{kind}: {c.events}/{c.trials}" for kind, c in counts.items()),
        sep="\n  ",
        flush=True,
    )


def readings(speech, checker):
    sets = groups(speech) | {"digits": list(joined_digits(speech, np.random.default_rng(0), 15))}
    for group, utterances in sets.items():
        strings = [each for each in utterances if each.digits]
        for name, channel in CHANNELS.items():
            show(f"{group}, {name}", measure_checker(checker, strings, channel, tries=10))
        other = [each for each in utterances if not each.digits]
        show(f"{group}, other speech", measure_checker(checker, other, tries=14))


def replays(speech, checker):
    model, sets = load_model("campplus"), groups(speech)
    for group, name in (("office", "clean"), ("children", "clean")):
        show(
            f"{group}, {name}",
            measure_replays(checker, model, sets[group], CHANNELS[name], pairs=40),
        )


def enrolled(utterances, probe, model):
    """Yields each speaker's templates, and the probe of a reading if they have enough digits."""
    for speaker in dict.fromkeys(each.speaker for each in utterances):
        own = [each for each in utterances if each.speaker == speaker]
        words = [
            probe(each) for each in [each for each in own if not each.digits][:ENROLLMENT_CLIPS]
        ]
        words = [each for each in words if each is not None]
        templates, reading = {"all": model.template(words)}, None
        for test in login_readings(own)[:1]:
            reading = probe(test)
            rest = tuple(
                p for each in own if each.digits for p in each.paths if p not in test.paths
            )
            if rest and (digits := probe(Utterance(speaker, rest, ""))) is not None:
                templates["without digits"] = templates["all"]
                templates["with digits"] = model.template([*words[1:], digits])
        yield templates, reading


def voices(speech, checker):
    """Speaker errors on the digits alone, with and without other digits in the enrollment."""
    model, rng = load_model("campplus"), np.random.default_rng(0)

    def probe(channel, utterance):
        audio, digits = (through(utterance.samples(), channel, rng), 16000), utterance.digits
        try:
            return model.probe(
                checker.check(digits, audio) if digits else read_speech(audio, min_seconds=0)
            )
        except UnusableAudioError:
            return None

    for (group, utterances), name in product(groups(speech).items(), CHANNELS):
        people = list(enrolled(utterances, partial(probe, CHANNELS[name]), model))
        counts, scores = defaultdict(Count), defaultdict(list)
        for owner, reader in product(people, [each for each in people if each[1] is not None]):
            for text, template in owner[0].items():
                score = model.score(template, reader[1])
                if owner is reader:
                    counts[f"{text}, owner refused"].add(score < model.card.threshold)
                    scores[text].append(score)
                else:
                    counts[f"{text}, stranger accepted"].add(score >= model.card.threshold)
        means = {text: round(float(np.mean(values)), 3) for text, values in scores.items()}
        show(f"{group}, {name}, owners' mean scores {means}", counts)


def strangers(speech, checker):
    """False accepts on the digits alone, with the reader on the owner's channel and of their group.

    An owner enrolls on three recordings, of which one is digits if they have any, as is advised.
    """
    model, rng = load_model("campplus"), np.random.default_rng(0)

    @cache
    def template(own, channel):
        words = sorted((u for u in own if not u.digits), key=lambda u: -len(u.samples()))
        clips = [*[u for u in own if u.digits][:1], *words][:3]
        speeches = filter(None, (heard(clip.samples(), channel, rng) for clip in clips))
        return model.template([model.probe(each) for each in speeches])

    @cache
    def probe(reading, channel):
        with suppress(UnusableAudioError):
            audio = through(reading.samples(), channel, rng), 16000
            return model.probe(checker.check(reading.digits, audio))

    conditions, sets = usual_conditions(), groups(speech)
    for group in ("office", "children"):
        utterances, counts = sets[group], defaultdict(Count)
        for (name, condition), owner, reading in product(
            conditions.items(), sorted({u.speaker for u in utterances}), login_readings(utterances)
        ):
            if reading.speaker != owner and (read := probe(reading, condition.login)) is not None:
                own = tuple(u for u in utterances if u.speaker == owner)
                score = model.score(template(own, condition.enrollment), read)
                counts[name].add(score >= model.card.threshold)
        show(f"{group}, strangers accepted", counts)


def waits(speech, checker):
    """Embedded logins, from the arrival of the frame that ends the recording to the verdict."""
    rng, spent, folder = np.random.default_rng(0), [], speech / "digits/jackson"

    def say(digits):
        paths = [folder / f"{digit}_{folder.name}_{rng.integers(30)}.flac" for digit in digits]
        words = np.concatenate([np.pad(Utterance("", (p,), "").samples(), 1200) for p in paths])
        return np.pad(words, (0, 3 * 16000)) + rng.normal(0, 2e-4, len(words) + 3 * 16000)

    with (
        tempfile.TemporaryDirectory() as top,
        Client(home=f"{top}/home", keys=f"{top}/keys") as client,
    ):
        client.enroll("owner", [(say("0123456789"), 16000) for _ in range(3)])
        while len(spent) < 20:
            client.unlock("owner")
            with client.login("owner", rate=16000, prompt=True) as login:
                samples = say(login.prompt)
                for at in range(0, len(samples), 320):
                    started = time.perf_counter(), time.process_time()
                    if login.feed(samples[at : at + 320]):
                        break
                if login.finish():
                    ended = time.perf_counter(), time.process_time()
                    spent.append([at / 16, *np.subtract(ended, started) * 1000])
    for name, values in zip(("reading", "wait", "its CPU"), np.transpose(spent), strict=True):
        print(f"{name}: median {np.median(values):.0f} ms, most {values.max():.0f} ms")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (readings, replays, voices, strangers, waits)}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]), load_checker())
