"""Which recordings train, enrol and test. Each is analysed once, and only in memory."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, cycle, islice
from pathlib import Path

import numpy as np

from voxveil._util.arrays import Floats
from voxveil._util.progress import Progress, no_progress
from voxveil.audio.speech import read_speech
from voxveil.errors import InvalidInputError, UnusableAudioError
from voxveil.lab.corpus import session_of
from voxveil.lab.inputs.sessions import by_session, in_turn
from voxveil.lab.training.augment import training_channel
from voxveil.lab.training.clips import MIN_HELD_OUT, Speakers, Voice
from voxveil.research.fmpm_caes.features.fused import Fused


@dataclass(frozen=True, eq=False)
class TrialSet:
    """Enrolments and tests. `owners` has each test's enrolled speaker, or -1 for a stranger."""

    enrollments: list[list[Fused]]
    tests: list[Fused]
    owners: list[int]

    def targets_and_impostors(self, scores: Floats) -> tuple[Floats, Floats]:
        """Sort the scores of tests × enrolled speakers into the two kinds."""
        own = np.equal.outer(self.owners, range(len(self.enrollments)))
        return scores[own], scores[~own]


class Recordings:
    """Analyses recordings as they are needed, and notes those that cannot be used."""

    def __init__(self, speakers: Speakers, progress: Progress = no_progress) -> None:
        self.unusable: dict[Path, str] = {}
        self._sessions = {
            name: by_session(paths, partial(_session, name)) for name, paths in speakers.items()
        }
        self._analysed: dict[Path, Fused] = {}
        self._digest = hashlib.sha256()
        self._progress = progress

    def fingerprint(self) -> str:
        """Changes with any recording analysed so far, or with the speech found in it."""
        return self._digest.hexdigest()

    def testable(self) -> list[str]:
        """Speakers with two recordings or more, those with several sessions first."""
        names = [name for name, sessions in self._sessions.items() if sum(map(len, sessions)) > 1]
        # Names often encode sex or source, so their hashes give a fairer order.
        return sorted(names, key=lambda name: (len(self._sessions[name]) < 2, _shuffled(name)))

    def others(self, taken: Iterable[str]) -> list[str]:
        return sorted(self._sessions.keys() - set(taken), key=_shuffled)

    def several_sessions(self, name: str) -> bool:
        return len(self._sessions[name]) > 1

    def each(self, names: Sequence[str], count: int) -> list[list[Fused]]:
        """Up to `count` recordings of each speaker who has any, across their sessions."""
        found = (self._usable(in_turn(self._sessions[name]), count) for name in self._told(names))
        return [recordings for recordings in found if recordings]

    def same_session(self, names: Sequence[str], enroll: int, test: int) -> TrialSet:
        """Each speaker's recordings from as few sessions as possible, dealt out in turn."""
        splits = []
        for name in self._told(names):
            found = self._usable(chain(*self._sessions[name]), enroll + test)
            tests = found[1::2][:test]
            splits.append(([each for each in found if each not in tests], tests))
        return _trial_set(splits, [])

    def cross_session(
        self, names: Sequence[str], strangers: Sequence[str], enroll: int, test: int
    ) -> TrialSet:
        """Enrol from one session and test on the others, or on the rest if there is only one."""
        splits = []
        for name in self._told(names):
            first, *later = self._sessions[name]
            if not later:
                half = min(enroll, (len(first) + 1) // 2)
                first, later = first[:half], [first[half:]]
            splits.append((self._usable(first, enroll), self._usable(in_turn(later), test)))
        return _trial_set(splits, list(chain(*self.each(strangers, min(test, 4)))))

    def voices(self, names: Sequence[str], enroll: int, test: int) -> list[Voice]:
        """For setting a threshold: `enroll` recordings of one session, and then other sessions."""
        voices = []
        for name in self._told(names):
            first, *later = self._sessions[name]
            ordered = chain(first[:enroll], in_turn(later), first[enroll:])
            paths = list(islice(filter(self._analyse, ordered), enroll + test))
            if clips := Voice(paths, enroll + test, seconds=0).read(enroll + test):
                voices.append(Voice(paths, len(clips), sum(clip.seconds for clip in clips)))
        if len(voices) < MIN_HELD_OUT:
            raise InvalidInputError("Too few speakers have usable recordings to set a threshold.")
        return voices

    def through_channels(
        self, recordings: Sequence[Fused], count: int, rng: np.random.Generator
    ) -> list[Fused]:
        """So many of these recordings, in turn, each through another room and microphone."""
        path_of = {fused: path for path, fused in self._analysed.items()}
        heard = []
        for recording in islice(cycle(recordings), count):
            samples = read_speech(path_of[recording]).samples
            heard.append(Fused.of(training_channel(rng)(samples, rng)))
            self._progress("Simulating channels", len(heard), count)
        return heard

    def _told(self, names: Sequence[str]) -> Iterable[str]:
        for done, name in enumerate(names, 1):
            yield name
            self._progress("Analysing speech", done, len(names))

    def _usable(self, paths: Iterable[Path], count: int) -> list[Fused]:
        return list(islice(filter(None, map(self._analyse, paths)), count))

    def _analyse(self, path: Path) -> Fused | None:
        if path not in self._analysed and path not in self.unusable:
            try:
                self._analysed[path] = Fused.of(read_speech(path).samples)
            except (UnusableAudioError, InvalidInputError) as error:
                self.unusable[path] = str(error)
            else:
                with path.open("rb") as file:
                    self._digest.update(hashlib.file_digest(file, "sha256").digest())
                self._digest.update(self._analysed[path].loud.tobytes())
        return self._analysed.get(path)


def _trial_set(splits: list[tuple[list[Fused], list[Fused]]], strangers: list[Fused]) -> TrialSet:
    splits = [(enrollment, tests) for enrollment, tests in splits if enrollment and tests]
    if len(splits) < 2:
        raise InvalidInputError(
            "Too few speakers have two usable recordings, each with 1.5 s of speech or more."
        )
    owners = [owner for owner, (_, tests) in enumerate(splits) for _ in tests]
    return TrialSet(
        [enrollment for enrollment, _ in splits],
        [test for _, tests in splits for test in tests] + strangers,
        owners + [-1] * len(strangers),
    )


def _session(speaker: str, path: Path) -> str | None:
    inside = path.parent.name != speaker
    return session_of(Path(speaker, path.parent.name, path.name) if inside else path.name)


def _shuffled(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="replace")).digest()
