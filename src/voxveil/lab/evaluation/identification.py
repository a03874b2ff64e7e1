"""Open-set identification: half the speakers are in a gallery, and the other half are strangers.

The halves then change places, so each recording is tested once as each.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil.device.gallery.decision import Rule
from voxveil.lab.evaluation.intervals import Interval, share_interval
from voxveil.lab.evaluation.pairing import same_session
from voxveil.lab.metrics import threshold_for_far
from voxveil.lab.scoring import Scorer
from voxveil.lab.trials import Flags, Trials, spread

MAX_GALLERY = 1000


@dataclass(frozen=True)
class Share:
    rate: float
    count: int
    total: int
    interval: Interval | None


@dataclass(frozen=True)
class Identification:
    gallery: int
    top_1: Share
    """Enrolled speakers whose own template scores highest."""
    identified_at_1_percent: Share
    """Those who are also above the threshold at which 1% of strangers are given a name."""
    identified: Share | None = None
    """This and the next two are by the rule that a gallery uses."""
    misidentified: Share | None = None
    strangers_named: Share | None = None


def measure_identification(
    trials: Trials,
    scorer: Scorer,
    *,
    rule: Callable[[int], Rule] | None,
    cross_session: bool,
    limit: int,
    resample: bool,
) -> Identification | None:
    """From at most `limit` scores. None unless the speakers are known and two can be enrolled.

    `rule` gives the rule for a gallery of some size.
    """
    gallery = _one_enrollment_each(trials)
    if trials.speaker_names is None or len(gallery) < 2:
        return None
    tests = _tests(trials, gallery, cross_session)
    tests = tests[spread(len(tests), max(limit // len(gallery), 2), np.random.default_rng(0))]
    speakers = trials.speaker[tests]
    rounds = [_round(trials, scorer, gallery[half::2], tests, rule) for half in (0, 1)]
    best, named, right, enrolled = map(np.concatenate, zip(*rounds, strict=True))
    if not enrolled.any():
        return None

    def share(events: Flags, among: Flags) -> Share:
        interval = share_interval(events[among], np.tile(speakers, 2)[among]) if resample else None
        count, total = int(events[among].sum()), int(among.sum())
        return Share(count / total, count, total, interval)

    strict = threshold_for_far(best[~enrolled], 0.01)
    at_threshold = []
    if rule:
        at_threshold = [share(named & right, enrolled), share(named & ~right, enrolled)]
        at_threshold.append(share(named, ~enrolled))
    top_1, at_1_percent = share(right, enrolled), share(right & (best >= strict), enrolled)
    return Identification(len(gallery[::2]), top_1, at_1_percent, *at_threshold)


def _one_enrollment_each(trials: Trials) -> Integers:
    enrolls = np.zeros(len(trials.sides), bool)
    enrolls[trials.enroll[trials.is_target]] = True
    candidates = np.flatnonzero(enrolls)
    _, first = np.unique(trials.speaker[candidates], return_index=True)
    return candidates[first[: 2 * MAX_GALLERY]]


def _tests(trials: Trials, gallery: Integers, cross_session: bool) -> Integers:
    """The single recordings that are no part of their speaker's template."""
    used = {recording.name for i in gallery for recording in trials.sides[i].recordings}
    free = [len(s.recordings) == 1 and s.recordings[0].name not in used for s in trials.sides]
    tests = np.flatnonzero(free)
    if not cross_session:
        return tests
    template = np.full(trials.speaker.max() + 1, -1)
    template[trials.speaker[gallery]] = gallery
    own = template[trials.speaker[tests]]
    pairs = Trials(trials.sides, own, tests, own >= 0, trials.speaker, None)
    return tests[~same_session(pairs, required=True)]


def _round(
    trials: Trials,
    scorer: Scorer,
    gallery: Integers,
    tests: Integers,
    rule: Callable[[int], Rule] | None,
) -> tuple[Floats, Flags, Flags, Flags]:
    """For each test: its best score, and if that gives a name, is its speaker's, and could be."""
    table = scorer.table(gallery, tests)
    members, speakers = trials.speaker[gallery], trials.speaker[tests]
    winners = table.argmax(axis=0)
    best = table[winners, np.arange(len(tests))].astype(np.float64)
    named = rule(len(gallery)).names(table) if rule else np.zeros(len(best), bool)
    return best, named, members[winners] == speakers, np.isin(speakers, members)
