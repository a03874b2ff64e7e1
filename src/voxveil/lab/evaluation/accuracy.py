"""Every verification figure for one set of scored trials."""

from dataclasses import dataclass

from voxveil._util.arrays import Floats
from voxveil.lab.evaluation.cllr import cllr, min_cllr
from voxveil.lab.evaluation.intervals import Interval, metric_intervals, widened
from voxveil.lab.metrics import Scores
from voxveil.lab.trials import Trials

REPORTED_FARS = (0.01, 0.001)
# Doddington's rule of 30: with that many errors, a rate is within 30% at 90% confidence.
ENOUGH_ERRORS = 30
ENOUGH_SPEAKERS = 10


@dataclass(frozen=True)
class OperatingPoint:
    """The lowest threshold that keeps these trials' false accepts within `far_limit`."""

    far_limit: float
    threshold: float
    far: float
    frr: float
    false_accepts: int
    false_rejects: int
    supported: bool
    """Whether there are enough impostor trials to place so rare an error."""


@dataclass(frozen=True)
class Accuracy:
    eer: float
    min_dcf: float
    prior: float
    cllr: float
    min_cllr: float
    threshold: float | None
    far: float | None
    frr: float | None
    false_accepts: int | None
    false_rejects: int | None
    targets: int
    impostors: int
    speakers: int
    operating_points: list[OperatingPoint]
    intervals: dict[str, Interval]

    def cautions(self) -> list[str]:
        """Which of the figures rest on too little."""
        said = []
        if self.speakers < ENOUGH_SPEAKERS:
            said.append(
                f"Only {self.speakers} speakers: too few for the rates, or even their intervals, "
                "to say much about other people."
            )
        errors = {
            "the EER": self.eer * min(self.targets, self.impostors),
            "false accepts at the threshold": self.false_accepts,
            "false rejects at the threshold": self.false_rejects,
        }
        if few := [name for name, n in errors.items() if n is not None and n < ENOUGH_ERRORS]:
            said.append(
                f"Too few trials to pin down {', or '.join(few)}: under {ENOUGH_ERRORS} errors "
                "were seen. Go by the interval."
            )
        said += [
            f"Too few trials to support {point.far_limit * 100:g}% false accepts: it needs "
            f"{ENOUGH_ERRORS / point.far_limit:,.0f} impostor trials, not {self.impostors:,}."
            for point in self.operating_points
            if not point.supported
        ]
        return said


def measure_accuracy(
    trials: Trials, values: Floats, *, threshold: float | None, prior: float, resample: bool
) -> Accuracy:
    # Before the scores are sorted, so that the two never need memory at the same time.
    intervals = {}
    if resample:
        intervals = metric_intervals(
            trials, values, prior=prior, threshold=threshold, fars=REPORTED_FARS
        )
    scores = Scores(values[trials.is_target], values[~trials.is_target])
    targets, impostors = len(scores.targets), len(scores.impostors)
    curve = scores.tradeoff()
    points = [_operating_point(scores, far) for far in REPORTED_FARS]
    rates = None if threshold is None else scores.rates(threshold)

    counted = {f"frr_at_{point.far_limit}": (point.frr, targets) for point in points}
    eer, min_dcf = curve.eer(), curve.min_dcf(prior)
    counted["eer"] = eer, min(targets, impostors)
    # The cost includes the whole rate of errors on the kind of trial that the prior makes rarer.
    counted["min_dcf"] = min_dcf, targets if prior <= 0.5 else impostors
    if rates:
        counted |= {"far": (rates.far, impostors), "frr": (rates.frr, targets)}
    cost = cllr(scores)
    if resample:
        # Resampling sees few of the easy trials, which weigh on this figure alone.
        intervals["cllr"] = min(intervals["cllr"][0], cost), max(intervals["cllr"][1], cost)
    return Accuracy(
        eer=eer,
        min_dcf=min_dcf,
        prior=prior,
        cllr=cost,
        min_cllr=min_cllr(curve),
        threshold=threshold,
        far=rates.far if rates else None,
        frr=rates.frr if rates else None,
        false_accepts=rates.false_accepts if rates else None,
        false_rejects=rates.false_rejects if rates else None,
        targets=targets,
        impostors=impostors,
        speakers=trials.count_speakers(),
        operating_points=points,
        intervals={
            name: widened(interval, *counted[name]) if name in counted else interval
            for name, interval in intervals.items()
        },
    )


def _operating_point(scores: Scores, far: float) -> OperatingPoint:
    at = scores.rates_at_far(far)
    supported = at.impostors * far >= ENOUGH_ERRORS
    return OperatingPoint(
        far, at.threshold, at.far, at.frr, at.false_accepts, at.false_rejects, supported
    )
