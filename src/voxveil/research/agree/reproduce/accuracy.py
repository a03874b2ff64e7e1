"""The claim that masking leaves accuracy alone, and what that rests on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.device.gallery.scoring import CosineScoring, PldaScoring, Scoring
from voxveil.lab.inputs.sessions import largest_and_rest
from voxveil.lab.leaks.recovery import recovery
from voxveil.lab.metrics import eer
from voxveil.lab.trials import ENROLLMENT_CLIPS
from voxveil.models.contract import SpeakerModel
from voxveil.models.plda import Plda
from voxveil.research.agree import PUBLISHED, REPAIRED, attacks
from voxveil.research.agree.keys import Key
from voxveil.research.agree.lab import plain_scores
from voxveil.research.agree.user import PublishedUser
from voxveil.research.reproduction.report import Cell, Report
from voxveil.research.reproduction.speakers import Clip, Speakers
from voxveil.schemes.search.contract import Terms

_KEYS, _DIMENSION, _SIZE = 30, 200, 210


@dataclass(frozen=True, eq=False)
class System:
    model: SpeakerModel
    plda: Plda
    tested: Speakers


def report_accuracy(report: Report, systems: list[System]) -> None:
    rows: list[list[Cell]] = [["The poster", "both", "AGREE", "unchanged", "unchanged", None]]
    for system in systems:
        split = [_split(clips) for clips in system.tested.values() if len(clips) > 1]
        embeddings = np.array([system.model.template([c.probe for c in e]) for e, _ in split])
        tests = [clip for _, clips in split for clip in clips]
        genuine = np.array([[e[0].speaker == clip.speaker for e, _ in split] for clip in tests])
        scorings: dict[str, Scoring] = {"PLDA": PldaScoring(system.plda), "cosine": CosineScoring()}
        for technique, scoring in scorings.items():
            probes = [scoring.probe(clip.probe) for clip in tests]
            scored = dict(_scores(scoring.templates(embeddings), probes))
            for form, scores in scored.items():
                right = genuine[np.arange(len(tests)), scores.argmax(axis=1)].mean()
                rates = np.round([100 * right, 100 * eer(scores[genuine], scores[~genuine])], 2)
                difference = np.abs(scores - scored["plain"]).max()
                rows.append([system.model.card.name, technique, form, *rates, difference])
    report.table(
        "Accuracy",
        ["Model", "Scoring", "Form", "Top-1, %", "EER, %", "Largest difference from plain"],
        rows,
        note=f"{len(split)} speakers enrol with up to {ENROLLMENT_CLIPS} recordings, and "
        f"{len(tests):,} others are searched, from other sessions where the names show any. These "
        "are the scores that the server sees. As published, the random r shifts all the scores of "
        "a query alike, which keeps the winner and spoils any threshold.",
    )


def _split(clips: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    largest, others = largest_and_rest(clips, lambda clip: clip.session)
    enrollment = largest[: min(ENROLLMENT_CLIPS, len(clips) - 1)]
    return enrollment, others or largest[len(enrollment) :]


def _scores(templates: Terms, probes: list[Terms]) -> Iterator[tuple[str, Floats]]:
    """One row a probe, under each form."""
    yield "plain", np.array([plain_scores(templates, probe) for probe in probes])
    dimension = templates.vectors.shape[1]
    user = REPAIRED.user.create(dimension)
    records = user.register(templates)
    yield (
        "repaired",
        np.array([REPAIRED.matching.scores(records, user.query(p)[0]) for p in probes]),
    )
    published = PublishedUser.create(dimension)
    records = published.register(templates)
    for spread in (1, 10):
        queries = (published.query(probe, spread)[0] for probe in probes)
        scores = [PUBLISHED.matching.scores(records, query) for query in queries]
        yield f"published, σ(r)={spread}", np.array(scores)


def report_conditioning(report: Report, rng: np.random.Generator) -> None:
    def drawn(draw: Callable[..., Floats]) -> Key:
        return Key(draw(size=(_SIZE, _SIZE)), draw(size=(_SIZE, _SIZE)), rng.normal(size=_SIZE))

    makers: dict[str, Callable[[], Key]] = {
        "Uniform entries": lambda: drawn(rng.uniform),
        "Normal entries": lambda: drawn(rng.normal),
        "Rotation, stretch, rotation (ours)": lambda: Key.generate(_SIZE),
    }
    rows: list[list[Cell]] = []
    for kind, make in makers.items():
        conditions, *errors = np.array([_condition(make(), rng) for _ in range(_KEYS)]).T
        rows.append([kind, np.median(conditions), conditions.max(), *map(max, errors)])
    report.table(
        f"Key matrices: {_KEYS} keys each, d={_SIZE}",
        ["Matrices", "Median condition", "Worst", "Worst error, float64", "Worst error, float32"],
        rows,
        note="The published form, on standard normal vectors, with the query's shift taken off.",
    )


def _condition(key: Key, rng: np.random.Generator) -> list[float]:
    """M₁'s condition number, and the worst error of a score at each precision."""
    user = PublishedUser(key, _DIMENSION)
    templates, probe = (Terms(rng.normal(size=(n, _DIMENSION)), np.zeros(n)) for n in (3, 1))
    records, (query, shift) = user.register(templates), user.query(probe)
    found = (PUBLISHED.matching.scores(records.astype(t), query.astype(t)) for t in ("f8", "f4"))
    expected = plain_scores(templates, probe) + shift
    return [np.linalg.cond(key.left), *(np.abs(scores - expected).max() for scores in found)]


def report_known_samples(report: Report, system: System, rng: np.random.Generator) -> None:
    plda, dimension = system.plda, system.plda.dimension
    etas = plda.project(np.array([c.probe for clips in system.tested.values() for c in clips]))
    known = attacks.like(etas, dimension + 2, rng)
    rows: list[list[Cell]] = []
    for security in (2, 10, 100):
        folded = attacks.Observed(REPAIRED, plda, np.vstack([known, etas]), security).folded
        counts = (dimension // 4 + 1, dimension // 2 + 1, dimension, dimension + 2)
        guesses = [
            attacks.from_pairs(folded, np.arange(n), known[:n])[len(known) :] for n in counts
        ]
        cosines = [recovery(etas, guess) for guess in guesses]
        rows.append([security, *cosines, np.abs(guesses[-1] - etas).max()])
    report.table(
        f"Recovery from known pairs, n={dimension}: mean cosine with the truth",
        ["γ", *(f"{count} pairs" for count in counts), "Worst error at n+2"],
        rows,
        note=f"The repaired form, on `{system.model.card.name}`. The poster claims security at "
        "this level. The known vectors are made up, and the recovered ones are real.",
    )
