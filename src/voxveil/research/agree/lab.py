"""AGREE in the lab. Scores are those that its server sees, shifted in the published form."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.device.gallery.scoring import CosineScoring, PldaScoring, Scoring
from voxveil.errors import ModelError
from voxveil.lab.contract import Check, Comparison, Matcher, Scheme, Topic, Voices
from voxveil.lab.leaks.acceptance import acceptance_check
from voxveil.lab.leaks.linking import linking_check, pair_scores
from voxveil.lab.leaks.recovery import recovery_check
from voxveil.models.contract import SpeakerModel, backend_of
from voxveil.models.lda import unit
from voxveil.models.plda import Plda, load_plda
from voxveil.research import agree
from voxveil.research.agree import attacks
from voxveil.research.agree.attacks import Observed
from voxveil.research.agree.scheme import Agree, write_rows
from voxveil.schemes.search.contract import Terms

# The level I attack needs a gallery and a time that grow steeply with the dimension.
AUDIT_DIMENSIONS = 50


def plain_scores(templates: Terms, probe: Terms) -> Floats:
    return np.asarray(templates.vectors @ probe.vectors[0] + templates.offsets + probe.offsets)


def _leading(plda: Plda) -> Plda:
    """The PLDA on its most telling axes, up to the first two that scores cannot tell apart."""
    ties = np.flatnonzero(np.diff(plda.cross) > -1e-5)
    kept = slice(max(1, min([AUDIT_DIMENSIONS, *ties])))
    return replace(
        plda, axes=plda.axes[:, kept], quadratic=plda.quadratic[kept], cross=plda.cross[kept]
    )


def _enroll(
    scheme: Agree, by_plda: bool, model: SpeakerModel, probes: Sequence[Floats], threshold: float
) -> Matcher:
    scoring: Scoring = CosineScoring(backend_of(model))
    if by_plda:
        plda = load_plda(model)
        scoring, threshold = PldaScoring(plda), plda.threshold
    template = scoring.templates(model.template(probes))
    user = scheme.user.create(template.vectors.shape[1])
    records = user.register(template)

    def compare(probe: Floats) -> Comparison:
        terms = scoring.probe(probe)
        query, _ = user.query(terms)
        reply = scheme.matching.scores(records, query)
        score, size = float(reply[0]), len(write_rows(query)) + reply.nbytes
        # The model's own cosine is in float32, whose rounding would hide the scheme's.
        plain = float(plain_scores(template, terms)[0])
        return Comparison(score, size, plain=plain, threshold=threshold)

    return compare


def _audit(scheme: Agree, voices: Voices) -> Iterator[Check]:
    embeddings = np.array(voices.probes)
    try:
        plda = load_plda(voices.model)
    except ModelError:
        plda = Plda.fit(embeddings, voices.speakers)
    plda = _leading(plda)
    etas = plda.project(embeddings)
    yield from _recovery(scheme, plda, etas, voices.rng)
    yield from _linking(scheme, plda, etas, voices.speakers)
    yield from _forgery(scheme, plda, etas, voices.speakers)


def _recovery(scheme: Agree, plda: Plda, etas: Floats, rng: np.random.Generator) -> Iterator[Check]:
    count = attacks.samples_to_factorise(plda.dimension)
    made_up = attacks.like(etas, count, rng)
    everyone = np.vstack([made_up, etas])
    audited = Observed(scheme, plda, everyone)
    published = None if scheme is agree.PUBLISHED else Observed(agree.PUBLISHED, plda, everyone)
    rows = np.arange(plda.dimension + 2)
    known = made_up[rows]
    among = f"among {count:,} made-up ones, on {plda.dimension} PLDA dimensions"

    def check(topic: Topic, variant: str, attack: str, run: Callable[[Observed], Floats]) -> Check:
        guess, control = run(audited)[count:], run(published)[count:] if published else None
        sentence = f"{attack} The real voiceprints lie {among}."
        return recovery_check(topic, sentence, etas, guess, control, variant)

    def watch(gallery: Observed) -> Floats:
        queries = [gallery.query(eta) for eta in attacks.like(etas, count, rng)]
        return attacks.from_traffic(gallery, queries, made_up[0])

    attack = f"Level I: the server watches {count:,} searches. One known voiceprint settles signs."
    yield check("server_recovery", "level_1", attack, watch)
    attack = (
        f"Level II: the server knows {len(known)} enrolled voiceprints but not their records, "
        "and looks those up by a number that is stored in the clear."
    )
    yield check("server_recovery", "level_2", attack, partial(attacks.from_unpaired, known=known))
    attack = f"Level III: the server knows {len(known)} voiceprints with their records."
    by_pairs = partial(attacks.from_pairs, rows=rows, known=known)
    yield check("server_recovery", "level_3_pairs", attack, lambda each: by_pairs(each.folded))
    attack = f"Level III: the server chooses {plda.dimension + 1} searches."
    yield check("server_recovery", "level_3_queries", attack, attacks.from_chosen_queries)
    attack = f"A thief of the database knows {len(known)} voiceprints with their records."
    yield check(
        "database_recovery", "", attack, partial(attacks.from_database, rows=rows, known=known)
    )
    attack = "A thief of a device's key fetches the gallery and opens it."
    yield check("device_recovery", "", attack, lambda each: each.user.open(each.records).vectors)


def _centred_cosines(rows: Floats) -> Floats:
    units = unit(rows - rows.mean(0))
    return units @ units.T


def _linking(scheme: Agree, plda: Plda, etas: Floats, speakers: list[str]) -> Iterator[Check]:
    mated, others = pair_scores(_centred_cosines(Observed(scheme, plda, etas).folded), speakers)
    control = pair_scores(_centred_cosines(etas), speakers)
    attack = "Level I: the server compares the records of one gallery, to tell whose are alike."
    yield linking_check(attack, mated, others, control, "level_1")

    def across_keys(of: Agree) -> tuple[Floats, Floats]:
        first, second = (Observed(of, plda, etas).last_numbers for _ in range(2))
        closeness = attacks.same_numbers(first, second).astype(float)
        return closeness.diagonal(), closeness[~np.eye(len(etas), dtype=bool)]

    attack = "Level I: one recording is sought under two keys, by a number stored in the clear."
    published = None if scheme is agree.PUBLISHED else across_keys(agree.PUBLISHED)
    yield linking_check(attack, *across_keys(scheme), published, "across_keys")


def _forgery(scheme: Agree, plda: Plda, etas: Floats, speakers: list[str]) -> Iterator[Check]:
    gallery = Observed(scheme, plda, etas)
    queries = [gallery.query(eta) for eta in etas]
    inflated = gallery.user.register(Terms(np.zeros((1, plda.dimension)), np.array([1e6])))
    wins = [
        bool(scheme.matching.scores(inflated, query)[0] > gallery.scores(query).max())
        for query in queries
    ]
    attack = "A client enrols no voice but a huge own term, so as to win everybody's searches."
    yield acceptance_check("modified_client", attack, wins, None)

    named = [
        speakers[gallery.scores(query).argmax()] == speaker
        for query, speaker in zip(queries, speakers, strict=True)
    ]
    attack = "An eavesdropper sends a recorded search again, and the server finds that speaker."
    yield acceptance_check("replay", attack, named, None)


def _lab_scheme(name: str, summary: str, scheme: Agree, *, by_plda: bool) -> Scheme:
    enroll = partial(_enroll, scheme, by_plda)
    return Scheme(name, summary, enroll, partial(_audit, scheme), trials=2000)


_WHAT = "Search among matrix-masked vectors"
REPAIRED = _lab_scheme("agree", f"{_WHAT}, repaired.", agree.REPAIRED, by_plda=False)
REPAIRED_PLDA = _lab_scheme("agree-plda", f"{_WHAT}, by PLDA.", agree.REPAIRED, by_plda=True)
PUBLISHED = _lab_scheme(
    "agree-published", f"{_WHAT}, as published.", agree.PUBLISHED, by_plda=False
)
