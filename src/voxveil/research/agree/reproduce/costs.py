"""Figure 7 and the panels (a) to (c). Time does not depend on the voice, so vectors are random."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.device.gallery.scoring import CosineScoring, PldaScoring, Scoring
from voxveil.models.plda import Plda
from voxveil.research.agree import PUBLISHED, REPAIRED
from voxveil.research.agree.lab import plain_scores
from voxveil.research.agree.matching import PublishedMatching
from voxveil.research.agree.scheme import Agree
from voxveil.research.agree.user import DEFAULT_SECURITY
from voxveil.research.baselines import hesr
from voxveil.research.baselines.paillier import key_pair
from voxveil.research.reproduction.measuring import cpu_ms
from voxveil.research.reproduction.report import Report

DIMENSION, TEMPLATES = 200, 200
_GALLERIES = (10, 30, 100, 300, 1000)
_SECURITIES = (2, 10, 25, 50, 75, 100)
_DIMENSIONS = (50, 100, 200, 300, 400)
_FORMS = {"repaired": REPAIRED, "published": PUBLISHED}

Times = dict[str, float]


class _Gallery:
    """Random embeddings, and each step of a search over them as a job to time."""

    def __init__(self, rng: np.random.Generator, count: int, size: int, by_plda: bool = True):
        plda = Plda(np.zeros(size), rng.normal(size=(size, size)), -np.ones(size), np.ones(size))
        self.scoring: Scoring = PldaScoring(plda) if by_plda else CosineScoring()
        self.embedding = rng.normal(size=size)
        self.templates = self.scoring.templates(rng.normal(size=(count, size)))
        self.template = self.scoring.templates(self.embedding)
        self.probe = self.scoring.probe(self.embedding)

    def plain_query(self) -> Floats:
        return plain_scores(self.templates, self.scoring.probe(self.embedding))

    def jobs(
        self, scheme: Agree, security: int = DEFAULT_SECURITY
    ) -> dict[str, Callable[[], object]]:
        user = scheme.user.create(len(self.embedding), security)
        records = user.register(self.template).repeat(len(self.templates.vectors), axis=0)
        query, scores = user.query(self.probe)[0], partial(scheme.matching.scores, records)
        return {
            "register": partial(user.register, self.template),
            "encrypt": partial(user.query, self.probe),
            "match": partial(scores, query),
            "match as written": lambda: PublishedMatching().scores(records[:], query),
            "query": lambda: scores(user.query(self.scoring.probe(self.embedding))[0]),
        }


def report_query_times(report: Report, rng: np.random.Generator) -> None:
    public_key, private_key = key_pair()
    one = _Gallery(rng, 1, DIMENSION)
    template = hesr.enroll(public_key, one.template)
    by_hesr = cpu_ms(
        lambda: hesr.reveal(private_key, hesr.compare(public_key, template, one.probe))
    )

    def times(count: int) -> Times:
        gallery = _Gallery(rng, count, DIMENSION)
        published = gallery.jobs(PUBLISHED)
        return {
            "No protection": cpu_ms(gallery.plain_query),
            "AGREE, repaired": cpu_ms(gallery.jobs(REPAIRED)["query"]),
            "AGREE, published": cpu_ms(published["query"]),
            "Published, no cache": cpu_ms(published["encrypt"])
            + cpu_ms(published["match as written"]),
            "HESR, extrapolated": by_hesr * count,
        }

    title = f"Figure 7: query time under PLDA, n={DIMENSION}"
    note = (
        "The poster compares these without values. Times run from embedding to scores, on both "
        "sides. HESR is one measured comparison times N. The cache holds each C_i·C_H."
    )
    _sweep(report, "figure-7", title, "Templates N", _GALLERIES, times, note, xscale="log")


def report_sweeps(report: Report, rng: np.random.Generator) -> None:
    def by_security(security: int) -> Times:
        times = {}
        for technique in ("PLDA", "cosine"):
            gallery = _Gallery(rng, TEMPLATES, DIMENSION, technique == "PLDA")
            plain = cpu_ms(gallery.plain_query)
            for form, scheme in _FORMS.items():
                query = gallery.jobs(scheme, security)["query"]
                times[f"{technique}, {form}"] = cpu_ms(query) - plain
        return times

    title = f"(a) A query's extra cost against γ, n={DIMENSION}, N={TEMPLATES}"
    _sweep(report, "figure-a", title, "Security parameter γ", _SECURITIES, by_security, log=False)

    def for_user(size: int) -> Times:
        jobs = {form: _Gallery(rng, 1, size).jobs(scheme) for form, scheme in _FORMS.items()}
        steps = {"Register": "register", "Mask a query": "encrypt"}
        return {f"{s}, {f}": cpu_ms(jobs[f][step]) for s, step in steps.items() for f in jobs}

    title = "(b) The user's extra cost against n"
    _sweep(report, "figure-b", title, "Dimension n", _DIMENSIONS, for_user)

    def for_device(size: int) -> Times:
        gallery = _Gallery(rng, TEMPLATES, size)
        published = gallery.jobs(PUBLISHED)
        return {
            "No protection": cpu_ms(partial(plain_scores, gallery.templates, gallery.probe)),
            "AGREE, repaired": cpu_ms(gallery.jobs(REPAIRED)["match"]),
            "AGREE, published": cpu_ms(published["match"]),
            "Published, no cache": cpu_ms(published["match as written"]),
        }

    title = f"(c) The matching device's cost against n, N={TEMPLATES}"
    _sweep(report, "figure-c", title, "Dimension n", _DIMENSIONS, for_device)


def _sweep(
    report: Report,
    name: str,
    title: str,
    label: str,
    values: Sequence[int],
    measure: Callable[[int], Times],
    note: str = "",
    *,
    xscale: str = "linear",
    log: bool = True,
) -> None:
    """One plot, and its numbers as a table."""
    times = [measure(value) for value in values]
    with report.figure(name, title, note=note) as (panel,):
        for series in times[0]:
            style = "o--" if "extrapolated" in series else "o-"
            panel.plot(values, [each[series] for each in times], style, label=series)
        panel.set(xlabel=label, xscale=xscale, ylabel="CPU ms", yscale="log" if log else "linear")
    rows = ([value, *each.values()] for value, each in zip(values, times, strict=True))
    report.table(f"{title}, in ms", [label, *times[0]], rows)
