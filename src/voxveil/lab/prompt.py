"""How often the spoken prompt refuses a right reading, and what gets past it."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.audio.decode import SAMPLE_RATE, blocks
from voxveil.audio.speech import Speech, read_speech
from voxveil.errors import InvalidInputError, ModelError, UnusableAudioError
from voxveil.lab.corpus import speaker_folder
from voxveil.lab.inputs.lists import lines, readings
from voxveil.models.contract import SpeakerModel
from voxveil.prompt.alignment import align
from voxveil.prompt.checker import HOP, OFFSET, Checker, levelled
from voxveil.prompt.decision import MAX_DIGITS, MIN_DIGITS, decide
from voxveil.prompt.phones import PRONUNCIATIONS

TRANSCRIPTS = "transcripts.tsv"
LOGIN_DIGITS, ENROLLMENT_CLIPS = 9, 4
PLAYED_DB = 6, 0, -6, -12
"""How much louder than a stranger's reading the owner's recording is played during it."""
_WORDS = "zero one two three four five six seven eight nine".split()  # noqa: SIM905
_DIGITS = {word: str(digit) for digit, word in enumerate(_WORDS)} | {"oh": "0"}

Channel = Callable[[Floats, np.random.Generator], Floats]


@dataclass(frozen=True)
class Utterance:
    """One or more recordings of a speaker, end to end."""

    speaker: str
    paths: tuple[Path, ...]
    digits: str
    """Empty if anything but digits is said."""

    def samples(self) -> Floats:
        whole = (np.concatenate(list(blocks(path))) for path in self.paths)
        return np.concatenate([levelled(samples) for samples in whole])


@dataclass
class Count:
    events: int = 0
    trials: int = 0

    def add(self, happened: bool) -> None:
        self.events += happened
        self.trials += 1


def transcribed(folder: Path) -> list[Utterance]:
    """The folder's recordings that `transcripts.tsv`, in it or beside it, gives the words of."""
    folder = folder.resolve()
    path = next(
        (at for top in (folder, folder.parent) if (at := top / TRANSCRIPTS).is_file()), None
    )
    if path is None:
        raise InvalidInputError(f"There is no {TRANSCRIPTS} in {folder} or beside it.")
    texts: dict[Path, str] = {}
    for _, line in lines(path):
        for name, *words in filter(None, readings(line)):
            texts.setdefault(path.parent / name.replace("\\", "/"), " ".join(words))
    found = [
        Utterance(speaker, (recording,), _digits_in(texts[recording]))
        for speaker, recordings in speaker_folder(folder).items()
        for recording in recordings
        if recording in texts
    ]
    if not any(len(utterance.digits) >= MIN_DIGITS for utterance in found):
        raise InvalidInputError(
            f"{path} names no recording in {folder} of {MIN_DIGITS} or more digits alone."
        )
    return found


def login_readings(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Each speaker's strings of digits, joined until they are about as long as a login's."""
    made, open_ = [], dict[str, Utterance]()
    for each in utterances:
        if each.digits:
            start = open_.pop(each.speaker, Utterance(each.speaker, (), ""))
            longer = Utterance(each.speaker, start.paths + each.paths, start.digits + each.digits)
            if len(longer.digits) >= LOGIN_DIGITS - 1:
                made.append(longer)
            else:
                open_[each.speaker] = longer
    return made


def measure_checker(
    checker: Checker,
    utterances: Sequence[Utterance],
    channel: Channel | None = None,
    tries: int = 20,
) -> dict[str, Count]:
    """Each recording is checked against `tries` prompts of each wrong kind."""
    rng, counts = np.random.default_rng(0), defaultdict[str, Count](Count)
    for utterance in utterances:
        digits = utterance.digits
        if 0 < len(digits) < MIN_DIGITS:
            continue
        frames = checker.frames(through(utterance.samples(), channel, rng))
        if digits:
            counts["right_reading_refused"].add(bool(decide(digits, *frames).fault))
        for kind, prompt in _wrong_prompts(digits, tries, rng):
            counts[kind].add(not decide(prompt, *frames).fault)
    return dict(counts)


def measure_replays(
    checker: Checker,
    model: SpeakerModel,
    utterances: Sequence[Utterance],
    channel: Channel | None = None,
    pairs: int = 100,
    threshold: float | None = None,
) -> dict[str, Count]:
    """How many attempts of each kind log in, with everybody on the same channel.

    Owners enroll on recordings that are not digits, and their other such recordings are played.
    """
    threshold = model.card.threshold if threshold is None else threshold
    if threshold is None:
        raise ModelError(f"{model.card.name} has no threshold. Calibrate it first.")
    rng, counts = np.random.default_rng(0), defaultdict[str, Count](Count)
    owners, strings = dict(_owners(model, utterances, channel, rng)), login_readings(utterances)

    def logs_in(template: Floats, samples: Floats, digits: str | None) -> bool:
        audio = through(samples, channel, rng), SAMPLE_RATE
        try:
            speech = checker.check(digits, audio) if digits else read_speech(audio)
        except UnusableAudioError:
            return False
        return model.score(template, model.probe(speech)) >= threshold

    for string in strings:
        if string.speaker in owners:
            counts["owner"].add(logs_in(owners[string.speaker][0], string.samples(), string.digits))
    strangers = [
        (owner, s) for owner, s in itertools.product(owners, strings) if owner != s.speaker
    ]
    for at in rng.permutation(len(strangers))[:pairs]:
        owner, string = strangers[at]
        template, played = owners[owner]
        if reading := heard(string.samples(), None, rng):
            counts["recording_without_prompt"].add(logs_in(template, played, None))
            for kind, samples in _attempts(
                reading.samples, _gaps(checker, string, reading), played
            ):
                counts[kind].add(logs_in(template, samples, string.digits))
    return dict(counts)


def _attempts(reading: Floats, gaps: list[int], played: Floats) -> Iterator[tuple[str, Floats]]:
    yield "recording_alone", played
    yield "stranger_alone", reading
    yield "played_before", np.concatenate([played, reading])
    yield "played_after", np.concatenate([reading, played])
    middle = gaps[len(gaps) // 2]
    yield "played_halfway", np.concatenate([reading[:middle], played, reading[middle:]])
    digits = np.split(reading, gaps)
    scraps = np.resize(played, (len(digits), SAMPLE_RATE // 8))
    yield (
        "played_in_each_gap",
        np.concatenate([*itertools.chain(*zip(digits, scraps, strict=True))]),
    )
    for decibels in PLAYED_DB:
        under = np.resize(played, len(reading)) * 10 ** (decibels / 20)
        yield f"played_at_once_{decibels:+}_db", reading + under


def _gaps(checker: Checker, string: Utterance, speech: Speech) -> list[int]:
    """The sample halfway between each digit and the next."""
    words = align(
        checker.frames(speech.samples)[0], [PRONUNCIATIONS[d] for d in string.digits]
    ).words
    frames = np.flatnonzero(words >= 0)
    changes = np.flatnonzero(np.diff(words[frames]))
    return [OFFSET + int(frames[at] + frames[at + 1] + 1) * HOP // 2 for at in changes] or [0]


def _owners(
    model: SpeakerModel,
    utterances: Sequence[Utterance],
    channel: Channel | None,
    rng: np.random.Generator,
) -> Iterator[tuple[str, tuple[Floats, Floats]]]:
    """Each speaker's template, and a recording of them that it was not made from."""
    for speaker in dict.fromkeys(each.speaker for each in utterances):
        own = [each.samples() for each in utterances if each.speaker == speaker and not each.digits]
        if len(own) < ENROLLMENT_CLIPS + 2:
            continue
        own.sort(key=len, reverse=True)
        clips = [heard(samples, channel, rng) for samples in own[:ENROLLMENT_CLIPS]]
        played = heard(np.concatenate(own[ENROLLMENT_CLIPS:][:2]), None, rng)
        if played and (probes := [model.probe(speech) for speech in clips if speech]):
            yield speaker, (model.template(probes), played.samples)


def _wrong_prompts(digits: str, tries: int, rng: np.random.Generator) -> Iterator[tuple[str, str]]:
    for _ in range(tries):
        other = "".join(map(str, rng.integers(10, size=len(digits) or LOGIN_DIGITS)))
        if not digits:
            yield "other_speech_accepted", other
            continue
        if sum(a != b for a, b in zip(digits, other, strict=True)) > 1:
            yield "other_prompt_accepted", other
        at = rng.integers(len(digits))
        wrong = (int(digits[at]) + rng.integers(1, 10)) % 10
        yield "one_wrong_digit_accepted", f"{digits[:at]}{wrong}{digits[at + 1 :]}"


def through(samples: Floats, channel: Channel | None, rng: np.random.Generator) -> Floats:
    return channel(samples, rng) if channel else samples


def heard(samples: Floats, channel: Channel | None, rng: np.random.Generator) -> Speech | None:
    try:
        return read_speech((through(samples, channel, rng), SAMPLE_RATE), min_seconds=0)
    except UnusableAudioError:
        return None


def _digits_in(text: str) -> str:
    words = "".join(letter if letter.isalnum() else " " for letter in text.lower()).split()
    digits = "".join(_DIGITS.get(word, word) for word in words)
    return digits if digits.isascii() and digits.isdigit() and len(digits) <= MAX_DIGITS else ""
