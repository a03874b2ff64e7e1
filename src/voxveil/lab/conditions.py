"""Error rates on telephones and in rooms, with every stranger on the owner's channel."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from voxveil._util.arrays import Floats
from voxveil._util.cores import cores
from voxveil.audio.decode import SAMPLE_RATE, blocks
from voxveil.audio.speech import MAX_SPEECH_SECONDS, read_speech
from voxveil.cards import CAMPPLUS, CAMPPLUS_PLAIN
from voxveil.errors import InvalidInputError, ModelError, UnusableAudioError
from voxveil.lab.acoustics import Channel
from voxveil.lab.acquisition import Acquirer
from voxveil.lab.channels import LOW_RATE_OPUS, MU_LAW, Line, Room, gsm
from voxveil.lab.inputs.catalogue import session
from voxveil.lab.inputs.recording import Recording
from voxveil.lab.scoring import ReadyEmbeddings, scorer_for, unknown_card
from voxveil.lab.trials import ENROLLMENT_CLIPS, Side, spread
from voxveil.models.contract import SpeakerModel
from voxveil.models.live import LOGIN_SECONDS

MAX_TESTS, MAX_SPEAKERS = 12, 100
_MAX_SECONDS = 30


@dataclass(frozen=True)
class Condition:
    """What an enrollment and a login are heard through. None is the recording as it is."""

    enrollment: Channel | None
    login: Channel | None


@dataclass(frozen=True)
class Errors:
    false_accepts: int
    impostors: int
    false_rejects: int
    targets: int


@dataclass(frozen=True)
class Measured:
    condition: str
    errors: Errors
    plain: Errors | None
    """For campplus, those of its plain cosine at 0.5."""
    unusable: int
    """Recordings that gave no embedding, and so are in no trial."""


@dataclass(frozen=True)
class Person:
    enrollment: Sequence[Recording]
    tests: Sequence[Recording]


def usual_conditions() -> dict[str, Condition]:
    lines = {"mu-law": Line(MU_LAW), "GSM": Line(gsm), "Opus at 8 kbit/s": Line(LOW_RATE_OPUS)}
    room = Room.simulated(np.random.default_rng(0), 0.5, 15)
    return {
        "As recorded": Condition(None, None),
        **{f"Telephone both times, {name}": Condition(c, c) for name, c in lines.items()},
        **{f"As recorded, then {name}": Condition(None, c) for name, c in lines.items()},
        "One room (0.5 s, 15 dB) both times": Condition(room, room),
    }


def choose_people(recordings: Sequence[Recording], *, cross_session: bool) -> list[Person]:
    """Each enrols with their first three recordings or, across sessions, the first three of one."""
    by_speaker = defaultdict(list)
    for recording in recordings:
        if recording.speaker is not None and isinstance(recording.content, Path):
            by_speaker[recording.speaker].append(recording)
    people = list(filter(None, (_person(own, cross_session) for own in by_speaker.values())))
    if len(people) < 2:
        raise InvalidInputError(
            f"Conditions need audio of two speakers, each with {ENROLLMENT_CLIPS} recordings to "
            f"enrol and one more{' from another session' * cross_session}."
        )
    return [people[i] for i in spread(len(people), MAX_SPEAKERS, np.random.default_rng(0))]


def _person(own: list[Recording], cross_session: bool) -> Person | None:
    """None if the speaker lacks recordings to enrol with, or any others to test."""
    enrollment, rest = own[:ENROLLMENT_CLIPS], own[ENROLLMENT_CLIPS:]
    if cross_session:
        sizes = Counter(map(session, own))
        chosen = max(sizes, key=lambda each: min(sizes[each], ENROLLMENT_CLIPS))
        enrollment = [each for each in own if session(each) == chosen][:ENROLLMENT_CLIPS]
        rest = [each for each in own if session(each) != chosen]
    if len(enrollment) < ENROLLMENT_CLIPS or not rest:
        return None
    tests = [rest[i] for i in spread(len(rest), MAX_TESTS, np.random.default_rng(0))]
    return Person(enrollment, tests)


def measure_conditions(
    people: Sequence[Person],
    acquire: Acquirer,
    threshold: float | None,
    conditions: Mapping[str, Condition],
) -> list[Measured]:
    model = acquire.model
    if threshold is None:
        raise ModelError(f"{model.card.name} has no measured threshold. Give one with --threshold.")
    everyone = []
    with ThreadPoolExecutor(acquire.workers or cores()) as pool, threadpool_limits(1, "blas"):
        for each in pool.map(partial(_probes_of, model, conditions), range(len(people)), people):
            everyone.append(each)
            acquire.progress("Simulating lines and rooms", len(everyone), len(people))
    recordings = sum(len(person.enrollment) + len(person.tests) for person in people)
    results = []
    for name in conditions:
        probes, plain = [each[name] for each in everyone], None
        errors = _errors(probes, model, threshold)
        if model.card == CAMPPLUS and CAMPPLUS_PLAIN.threshold:
            cosine = ReadyEmbeddings(unknown_card(CAMPPLUS.dimension))
            plain = _errors(probes, cosine, CAMPPLUS_PLAIN.threshold)
        usable = sum(len(enrollment) + len(tests) for enrollment, tests in probes)
        results.append(Measured(name, errors, plain, recordings - usable))
    return results


_Probes = tuple[list[Floats], list[Floats]]


def _probes_of(
    model: SpeakerModel, conditions: Mapping[str, Condition], seed: int, person: Person
) -> dict[str, _Probes]:
    rng = np.random.default_rng(seed)

    def through(
        channels: list[Channel | None], recordings: Sequence[Recording], seconds: float
    ) -> dict[Channel | None, list[Floats]]:
        probes: dict[Channel | None, list[Floats]] = {channel: [] for channel in channels}
        for recording in recordings:
            samples = _samples(recording)
            for channel, own in probes.items():
                with suppress(UnusableAudioError):
                    audio = channel(samples, rng) if channel else samples, SAMPLE_RATE
                    own.append(model.probe(read_speech(audio, max_seconds=seconds)))
        return probes

    pairs = conditions.values()
    enrolled = through([c.enrollment for c in pairs], person.enrollment, MAX_SPEECH_SECONDS)
    tested = through([c.login for c in pairs], person.tests, LOGIN_SECONDS)
    return {name: (enrolled[c.enrollment], tested[c.login]) for name, c in conditions.items()}


def _samples(recording: Recording) -> Floats:
    start, end = recording.span or (0, np.inf)
    first, last = (round(SAMPLE_RATE * at) for at in (start, min(end, start + _MAX_SECONDS)))
    kept, position = [], 0
    for block in blocks(Path(str(recording.content))):
        kept.append(block[max(first - position, 0) : last - position].copy())
        if (position := position + len(block)) >= last:
            break
    return np.concatenate(kept)


def _errors(probes: list[_Probes], model: SpeakerModel, threshold: float) -> Errors:
    enrolled = [number for number, (enrollment, _) in enumerate(probes) if enrollment]
    speakers = [number for number, (_, tests) in enumerate(probes) for _ in tests]
    if not (enrolled and speakers):
        return Errors(0, 0, 0, 0)
    sides = [Side("", [], probes[number][0]) for number in enrolled]
    sides += [Side("", [], [probe]) for _, tests in probes for probe in tests]
    enrollments, tests = np.split(np.arange(len(sides)), [len(enrolled)])
    accepted = scorer_for(model, sides).table(enrollments, tests) >= threshold
    is_owner = np.equal.outer(enrolled, speakers)
    strangers, owners = accepted[~is_owner], accepted[is_owner]
    return Errors(int(strangers.sum()), len(strangers), int((~owners).sum()), len(owners))
