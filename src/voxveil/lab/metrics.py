"""Error rates of a verification system. A trial is accepted when its score reaches the threshold.

A target trial compares a speaker with themselves; an impostor trial, with somebody else.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from voxveil._util.arrays import Floats, Integers
from voxveil.errors import InvalidInputError

DEFAULT_PRIOR = 0.01
_Z_95 = NormalDist().inv_cdf(0.95)


@dataclass(frozen=True)
class Rates:
    """The errors at one threshold."""

    threshold: float
    false_accepts: int
    impostors: int
    false_rejects: int
    targets: int

    @property
    def far(self) -> float:
        return self.false_accepts / self.impostors

    @property
    def frr(self) -> float:
        return self.false_rejects / self.targets


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """The corners of the curve of false accepts against false rejects, by rising threshold."""

    far: Floats
    frr: Floats

    def eer(self) -> float:
        """Where the two rates are equal, on straight lines between the corners."""
        gap = self.frr - self.far
        after = int(np.argmax(gap >= 0))
        share = gap[after] / (gap[after] - gap[after - 1])
        return float(self.frr[after] - share * (self.frr[after] - self.frr[after - 1]))

    def min_dcf(self, prior: float = DEFAULT_PRIOR) -> float:
        """min(prior·FRR + (1 - prior)·FAR), over the cost of always giving the likelier answer."""
        check_rate(prior, "The prior")
        return float(np.min(prior * self.frr + (1 - prior) * self.far) / min(prior, 1 - prior))

    def frr_at(self, far: float) -> float:
        """The fewest false rejects at any threshold that keeps false accepts within `far`."""
        return float(self.frr[np.argmax(self.far <= far)])


class Scores:
    """Target and impostor scores, sorted once for every metric."""

    def __init__(self, targets: ArrayLike, impostors: ArrayLike) -> None:
        self.targets = _sorted(targets, "target")
        self.impostors = _sorted(impostors, "impostor")

    def corners(self) -> tuple[Integers, Integers]:
        """How many targets and impostors are rejected at each corner of the curve."""
        # The curve turns only at target scores: each is tried as a threshold, then just passed.
        first = np.flatnonzero(np.r_[True, self.targets[1:] != self.targets[:-1]])
        impostors = np.zeros(2 * len(first) + 2, np.int64)
        impostors[1:-1:2] = self.impostors.searchsorted(self.targets[first], "left")
        impostors[2:-1:2] = self.impostors.searchsorted(self.targets[first], "right")
        impostors[-1] = len(self.impostors)
        return np.r_[first, len(self.targets)].repeat(2), impostors

    def tradeoff(self) -> Tradeoff:
        targets, impostors = self.corners()
        count = len(self.impostors)
        return Tradeoff((count - impostors) / count, targets / len(self.targets))

    def rates(self, threshold: float) -> Rates:
        impostors = len(self.impostors)
        false_accepts = impostors - int(self.impostors.searchsorted(threshold))
        false_rejects = int(self.targets.searchsorted(threshold))
        return Rates(threshold, false_accepts, impostors, false_rejects, len(self.targets))

    def rates_at_far(self, far: float) -> Rates:
        """The errors at the lowest threshold that keeps these trials' false accepts in `far`."""
        return self.rates(_just_above(self.impostors, far))


def eer(targets: ArrayLike, impostors: ArrayLike) -> float:
    """The equal error rate."""
    return Scores(targets, impostors).tradeoff().eer()


def min_dcf(targets: ArrayLike, impostors: ArrayLike, prior: float = DEFAULT_PRIOR) -> float:
    """The lowest normalised detection cost, with both errors costing 1."""
    return Scores(targets, impostors).tradeoff().min_dcf(prior)


def rates(targets: ArrayLike, impostors: ArrayLike, threshold: float) -> Rates:
    return Scores(targets, impostors).rates(threshold)


def threshold_for_far(impostors: ArrayLike, far: float) -> float:
    """The lowest threshold that accepts at most the share `far` of these very scores."""
    return _just_above(_sorted(impostors, "impostor"), far)


def safe_threshold(impostors: ArrayLike, far: float, *, speakers: int) -> float:
    """A threshold that should keep false accepts within `far` for new speakers too.

    Trials between the same two people are far from independent, so the evidence is counted in
    pairs of `speakers`. The measured rate is held below `far` by a 95% margin for that count.
    With too few pairs to see such a rate at all, a tolerance bound extends the tail. It is
    logistic, since real impostors reach further than a normal distribution allows.
    """
    check_rate(far, "A false-accept rate")
    scores = _sorted(impostors, "impostor")
    pairs = min(len(scores), math.comb(speakers, 2))
    if pairs < 2:
        raise InvalidInputError("A threshold needs recordings of at least three speakers.")
    if pairs > pairs_to_measure(far):
        return _just_above(scores, far - _Z_95 * math.sqrt(far * (1 - far) / pairs))
    z = math.log((1 - far) / far) * math.sqrt(3) / math.pi
    deviations = z + _Z_95 * math.sqrt(1 / pairs + z * z / (2 * (pairs - 1)))
    return max(_just_above(scores, 0), float(scores.mean() + deviations * scores.std(ddof=1)))


def pairs_to_measure(far: float) -> float:
    """With fewer pairs of speakers, not even a run without a false accept shows this rate."""
    return _Z_95**2 * (1 - far) / far


def check_rate(rate: float, what: str) -> None:
    if not 0 < rate < 1:
        raise InvalidInputError(f"{what} is a fraction between 0 and 1, such as 0.001 for 0.1%.")


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not math.isfinite(threshold):
        raise InvalidInputError("A threshold must be a finite number.")


def _just_above(impostors: Floats, far: float) -> float:
    allowed = min(int(far * len(impostors) + 1e-9), len(impostors) - 1)
    return math.nextafter(float(impostors[-1 - allowed]), math.inf)


def _sorted(scores: ArrayLike, kind: str) -> Floats:
    ordered = np.sort(np.asarray(scores), axis=None).astype(np.float64, copy=False)
    if not len(ordered):
        raise InvalidInputError(f"There are no {kind} trials to measure.")
    if not np.isfinite(ordered[[0, -1]]).all():
        raise InvalidInputError(f"Some {kind} scores are not finite numbers.")
    return ordered
