"""The results as rows of words, which the terminal and the report both show."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from voxveil.lab.contract import TOPICS, Check
from voxveil.lab.evaluation import Evaluation
from voxveil.lab.evaluation.accuracy import ENOUGH_SPEAKERS, Accuracy
from voxveil.lab.evaluation.groups import Group
from voxveil.lab.evaluation.identification import Identification
from voxveil.lab.evaluation.intervals import Interval
from voxveil.lab.leaks.audit import Audit, verdict
from voxveil.lab.study import SchemeResult, Study

if TYPE_CHECKING:
    from voxveil.lab.conditions import Errors

Table = tuple[list[str], list[list[str]]]


def percent(rate: float) -> str:
    return f"{rate * 100:.3g}%" if rate >= 1e-6 or not rate else "<0.0001%"


def accuracy_table(evaluation: Evaluation) -> Table:
    a = evaluation.accuracy

    def rate(name: str, value: float, key: str, count: str = "") -> list[str]:
        return [name, percent(value), _between(a.intervals.get(key)), count]

    def cost(name: str, value: float, key: str) -> list[str]:
        interval = " to ".join(f"{end:.3f}" for end in a.intervals.get(key, ()))
        return [name, f"{value:.3f}", interval, ""]

    rows = [rate("Equal error rate (EER)", a.eer, "eer")]
    if a.far is not None and a.frr is not None:
        at = f"at threshold {a.threshold:g}"
        rows.append(rate(f"False accepts {at}", a.far, "far", _of(a.false_accepts, a.impostors)))
        rows.append(rate(f"False rejects {at}", a.frr, "frr", _of(a.false_rejects, a.targets)))
    for point in a.operating_points:
        name = f"False rejects at {percent(point.far_limit)} false accepts"
        count = _of(point.false_rejects, a.targets) + (
            "" if point.supported else ", too few trials"
        )
        rows.append(rate(name, point.frr, f"frr_at_{point.far_limit}", count))
    rows.append(cost(f"minDCF at prior {a.prior:g}", a.min_dcf, "min_dcf"))
    rows.append(cost("Cllr, of the raw scores", a.cllr, "cllr"))
    rows.append(cost("Cllr, at best calibration", a.min_cllr, "min_cllr"))
    failed, total = len(evaluation.failures), evaluation.recordings
    rows.append(rate("Failures to acquire", failed / total, "", _of(failed, total)))
    return ["Measure", "Value", "95% interval", "Count"], rows


def condition_table(study: Study) -> Table:
    def rates(errors: "Errors | None") -> list[str]:
        if errors is None:
            return []
        counts = (errors.false_accepts, errors.impostors), (errors.false_rejects, errors.targets)
        return [f"{percent(n / of)} ({_of(n, of)})" if of else "no trials" for n, of in counts]

    rows = [
        [m.condition, *rates(m.errors), *rates(m.plain), str(m.unusable)] for m in study.conditions
    ]
    plain = ["Plain, false accepts", "Plain, false rejects"] if study.conditions[0].plain else []
    return ["Condition", "False accepts", "False rejects", *plain, "Unusable"], rows


def identification_table(found: Identification) -> Table:
    shares = {
        "Right speaker ranked first": found.top_1,
        "Identified, if 1% of strangers get a name": found.identified_at_1_percent,
        "Identified at the threshold": found.identified,
        "Given a wrong name at the threshold": found.misidentified,
        "Strangers given a name at the threshold": found.strangers_named,
    }
    rows = [
        [name, percent(share.rate), _between(share.interval), _of(share.count, share.total)]
        for name, share in shares.items()
        if share
    ]
    return [f"Identification among {found.gallery:,}", "Value", "95% interval", "Count"], rows


def group_table(groups: dict[str, Group]) -> Table:
    def rate(accuracy: Accuracy, key: str) -> str:
        value, interval = getattr(accuracy, key), accuracy.intervals.get(key)
        return "" if value is None else percent(value) + f" ({_between(interval)})" * bool(interval)

    def figures(a: Accuracy | None) -> list[str]:
        if a is None:
            return ["", "", "", *["not measured"] * 3]
        counts = [f"{n:,}" for n in (a.speakers, a.targets, a.impostors)]
        return counts + [rate(a, key) for key in ("eer", "far", "frr")]

    rows = [
        [name, _of(group.unusable, group.recordings), *figures(group.accuracy)]
        for name, group in groups.items()
    ]
    header = ["Group", "Unusable recordings", "Speakers", "Targets", "Impostors"]
    return [*header, "EER", "False accepts", "False rejects"], rows


def scheme_table(results: Sequence[SchemeResult]) -> Table:
    rows = []
    for result in results:
        p = result.protected
        about = "about " * p.extrapolated
        both = " / ".join(percent(rate) for rate in (p.eer, p.plain_eer) if rate is not None)
        error = "own scale" if p.max_score_error is None else f"{p.max_score_error:.2g}"
        rows.append([
            p.scheme, p.model, percent(result.evaluation.accuracy.eer), both,
            _of(p.decisions_changed, p.trials), error,
            about + _duration(p.trial_ms), about + _size(p.wire_bytes),
        ])  # fmt: skip
    header = ["Scheme", "Model", "Model's EER", "Sample's EER / plain", "Decisions changed"]
    return [*header, "Largest score error", "Time a trial", "Bytes a trial"], rows


def audit_table(audit: Audit, *, in_words: bool = False) -> Table:
    def number(value: float, limit: float) -> str:
        """Where any success is a leak, a rare one must not be shown as none."""
        return f"{value:.1g}" if limit == 0 < value < 0.01 else f"{value:z.2f}"

    def row(c: Check) -> list[str]:
        measure, limit, control = (number(x, c.limit) for x in (c.measure, c.limit, c.control))
        control = "by construction" if c.by_construction else control
        return [c.attack if in_words else c.name, verdict(c), measure, limit, control, c.unit]

    return ["Check", "Result", "Measure", "Limit", "Control", "Unit"], list(map(row, audit.checks))


def leak_table(audits: Sequence[Audit]) -> Table:
    rows = [[audit.scheme.name, *map(audit.verdict, TOPICS)] for audit in audits]
    return ["Scheme", *TOPICS], rows


def headline(evaluation: Evaluation) -> str:
    """What follows the model's name. No rate stands without what it rests on."""
    a, few = evaluation.accuracy, evaluation.accuracy.speakers < ENOUGH_SPEAKERS

    def rate(value: float, key: str) -> str:
        high = f", and perhaps up to {percent(a.intervals[key][1])}" if key in a.intervals else ""
        return "" if few else f" ({percent(value)}{high})"

    if a.far is not None and a.frr is not None:
        said = (
            f"let a stranger in on {_of(a.false_accepts, a.impostors)} tries{rate(a.far, 'far')}, "
            f"and turned the owner away on {_of(a.false_rejects, a.targets)}{rate(a.frr, 'frr')}."
        )
    else:
        said = "has no threshold." + f" Its equal error rate is {percent(a.eer)}." * (not few)
    if few:
        said = f"was tried on only {a.speakers} speakers, too few to trust a rate. It {said}"
    if failed := len(evaluation.failures):
        said += f" That leaves out {_of(failed, evaluation.recordings)} recordings as unusable."
    return said


def trials_sentence(evaluation: Evaluation) -> str:
    a, skipped = evaluation.accuracy, evaluation.skipped_trials
    return (
        f"{a.targets:,} target and {a.impostors:,} impostor trials of {a.speakers:,} speakers"
        + (f"; {skipped:,} more had an unusable recording." if skipped else ".")
    )


def _between(interval: Interval | None) -> str:
    return " to ".join(map(percent, interval or ()))


def _of(count: int | None, total: int) -> str:
    return f"{count:,} of {total:,}"


def _duration(ms: float) -> str:
    if ms < 0.01:
        return "<0.01 ms"
    if ms < 999:
        return f"{ms:.3g} ms" if ms >= 10 else f"{ms:.2g} ms"
    return f"{ms / 1000:.3g} s" if ms < 120_000 else f"{ms / 60_000:.0f} min"


def _size(count: int) -> str:
    if count < 1000:
        return f"{count} B"
    return f"{count / 1000:.3g} kB" if count < 999_000 else f"{count / 1e6:.3g} MB"
