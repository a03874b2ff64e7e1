"""95% intervals from resampling speakers, since one speaker's trials rise and fall together."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from voxveil._util.arrays import Floats, Integers
from voxveil.lab.evaluation.cllr import trial_costs
from voxveil.lab.metrics import Scores, Tradeoff
from voxveil.lab.trials import Flags, Trials, spread

Interval = tuple[float, float]

RESAMPLES = 400
_STRATUM = 2000
_Z = 1.96


def metric_intervals(
    trials: Trials, scores: Floats, *, prior: float, threshold: float | None, fars: Sequence[float]
) -> dict[str, Interval]:
    """An impostor trial counts once for each way to pair the draws of its two speakers."""
    rng = np.random.default_rng(0)
    targets, target_weights = _thinned(scores, trials.is_target, -1, rng)
    impostors, impostor_weights = _thinned(scores, ~trials.is_target, 1, rng)
    sides = [trials.enroll[targets], trials.enroll[impostors], trials.test[impostors]]
    present, speakers = np.unique(trials.speaker[np.concatenate(sides)], return_inverse=True)
    owner, claimed, actual = np.split(speakers, np.cumsum([len(targets), len(impostors)]))
    kept = Scores(scores[targets], scores[impostors])
    missed, stopped = kept.corners()
    costs = trial_costs(kept.targets, target=True), trial_costs(kept.impostors, target=False)

    samples = defaultdict(list)
    for draws in _draws(len(present), rng):
        own = target_weights * draws[owner]
        other = impostor_weights * draws[claimed] * draws[actual]
        if not own.any() or not other.any():
            continue
        frr, far = _shares(own), 1 - _shares(other)
        curve = Tradeoff(far[stopped], frr[missed])
        samples["eer"].append(curve.eer())
        samples["min_dcf"].append(curve.min_dcf(prior))
        samples["cllr"].append((own @ costs[0] / own.sum() + other @ costs[1] / other.sum()) / 2)
        for rate in fars:
            samples[f"frr_at_{rate}"].append(curve.frr_at(rate))
        if threshold is not None:
            samples["frr"].append(frr[kept.targets.searchsorted(threshold)])
            samples["far"].append(far[kept.impostors.searchsorted(threshold)])
    return {name: _middle(values) for name, values in samples.items()}


def share_interval(events: Flags, speakers: Integers) -> Interval:
    """For the share of trials with an event, where each trial belongs to one speaker."""
    _, speakers = np.unique(speakers, return_inverse=True)
    counts, totals = np.bincount(speakers, events), np.bincount(speakers)
    draws = _draws(len(totals), np.random.default_rng(0))
    resampled = _middle([float(each @ counts / (each @ totals)) for each in draws])
    return widened(resampled, float(events.mean()), len(events))


def widened(interval: Interval, rate: float, trials: int) -> Interval:
    """Never narrower than Wilson's interval: resampling finds no doubt where it sees no error."""
    centre = rate + _Z**2 / (2 * trials)
    margin = _Z * math.sqrt(rate * (1 - rate) / trials + (_Z / (2 * trials)) ** 2)
    low, high = ((centre + sign * margin) / (1 + _Z**2 / trials) for sign in (-1, 1))
    return max(min(interval[0], low, rate), 0.0), min(max(interval[1], high, rate), 1.0)


def _thinned(
    scores: Floats, chosen: Flags, sign: int, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """A weighted few thousand of the chosen trials, by rising score.

    The hardest trials decide every metric, so all of them are kept, and ever fewer of the easier.
    """
    positions = np.flatnonzero(chosen)
    ease = -sign * scores[positions]
    ranks = [_STRATUM * 4**step for step in range(12) if _STRATUM * 4**step < len(ease)]
    cuts = [-np.inf, *np.sort(ease)[ranks], np.inf]
    kept, weights = [], []
    for low, high in pairwise(cuts):
        stratum = positions[(low <= ease) & (ease < high)]
        kept.append(stratum[spread(len(stratum), _STRATUM, rng)])
        weights.append(np.full(len(kept[-1]), len(stratum) / max(len(kept[-1]), 1)))
    order = np.argsort(scores[np.concatenate(kept)])
    return np.concatenate(kept)[order], np.concatenate(weights)[order]


def _draws(speakers: int, rng: np.random.Generator) -> Iterator[Floats]:
    """How often each speaker is drawn, in each resample."""
    for _ in range(RESAMPLES):
        yield np.bincount(rng.integers(speakers, size=speakers), minlength=speakers).astype(float)


def _shares(weights: Floats) -> Floats:
    totals = np.concatenate([[0], weights.cumsum()])
    shares: Floats = totals / totals[-1]
    return shares


def _middle(values: Sequence[float]) -> Interval:
    low, high = np.quantile(values, [0.025, 0.975])
    return float(low), float(high)
