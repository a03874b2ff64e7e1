"""`bgv` in the lab. A trial is a search of a gallery with one voice in it."""

from collections.abc import Iterator, Sequence

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.device.gallery.scoring import CosineScoring
from voxveil.errors import TamperingError
from voxveil.lab.contract import Check, Comparison, Matcher, Scheme, Voices
from voxveil.lab.leaks.acceptance import GUESSING_LIMIT, acceptance_check
from voxveil.lab.leaks.linking import view_linking_check
from voxveil.lab.leaks.recovery import learned_recovery_check, recovery_check
from voxveil.models.contract import SpeakerModel, backend_of
from voxveil.schemes.search import bgv
from voxveil.schemes.search.contract import Search
from voxveil.schemes.search.cosine import cosine_terms
from voxveil.schemes.search.local import LocalSearch


def _enroll(model: SpeakerModel, probes: Sequence[Floats], threshold: float) -> Matcher:
    scoring = CosineScoring(backend_of(model))
    gallery = LocalSearch(bgv.BGV, scoring.templates(model.template(probes)))

    def compare(probe: Floats) -> Comparison:
        search = gallery.start(scoring.probe(probe))
        reply = gallery.reply(search.query)
        return Comparison(float(gallery.finish(search, reply)[0]), len(search.query) + len(reply))

    return compare


def _audit(voices: Voices) -> Iterator[Check]:
    probes = voices.probes
    templates = np.array([voices.model.template(enrollment) for enrollment, _ in voices.accounts])
    terms = CosineScoring(backend_of(voices.model)).templates(templates)
    gallery, templates = LocalSearch(bgv.BGV, terms), terms.vectors

    # Everything is under one key, which helps an attacker more than a key for each would.
    queries = (gallery.start(cosine_terms(probe)).query for probe in probes)
    seen = [query + gallery.reply(query) for query in queries]
    yield learned_recovery_check("server_recovery", "the query and its reply", seen, probes)
    rows, _ = gallery.cipher.encode(cosine_terms(np.array(probes)))
    free = [(0, bgv.BGV.capacity(1) - 1), (0, 0)]
    blocks = [gallery.cipher.encrypt(np.pad(row[None], free)) for row in rows]
    yield learned_recovery_check("database_recovery", "the stored block", blocks, probes)
    yield view_linking_check("the stored blocks", blocks, voices)
    yield view_linking_check("the queries", seen, voices, "queries")

    opened = np.concatenate([gallery.cipher.decrypt(block) for block in gallery.blocks])
    stolen = opened[: len(templates), : templates.shape[1]].astype(float)
    attack = "A thief with an unlocked device, and so the key, downloads and decrypts the gallery."
    yield recovery_check("device_recovery", attack, templates, stolen, None)

    def identified(candidates: Floats) -> list[bool]:
        scores = (gallery.scores(cosine_terms(row))[i] for i, row in enumerate(candidates))
        return [score >= voices.threshold for score in scores]

    attack = "Altered software on a device with the key searches with a decrypted voiceprint."
    yield acceptance_check(
        "modified_client", attack, identified(stolen), identified(templates), limit=GUESSING_LIMIT
    )
    yield _replayed_replies(gallery, templates)


def _replayed_replies(gallery: LocalSearch, probes: Floats) -> Check:
    def believed(search: Search, reply: bytes) -> bool:
        try:
            gallery.finish(search, reply)
        except TamperingError:
            return False
        return True

    accepted, control = [], []
    for probe in probes:
        earlier, later = (gallery.start(cosine_terms(probe)) for _ in range(2))
        reply = gallery.reply(earlier.query)
        accepted.append(believed(later, reply))
        control.append(believed(earlier, reply))
    attack = (
        "The server answers a new search with the reply to an earlier one. The control is a "
        "device that repeats its query."
    )
    return acceptance_check("replay", attack, accepted, control)


BGV = Scheme(
    name="bgv",
    summary="The default search. The server scans an encrypted gallery and holds no key.",
    enroll=_enroll,
    audit=_audit,
)
