"""The hashing baseline. Its score is the number of equal keys."""

from collections.abc import Iterator, Sequence

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.lab.contract import Check, Comparison, Matcher, Scheme, Voices
from voxveil.lab.leaks.acceptance import acceptance_check
from voxveil.lab.leaks.linking import view_linking_check
from voxveil.lab.leaks.recovery import learned_recovery_check, recovery_check
from voxveil.models.contract import SpeakerModel
from voxveil.research.baselines.lsh import (
    DIGEST_BYTES,
    KEYS,
    SIGNS,
    Hasher,
    equal_keys,
    supervector,
)
from voxveil.research.masked_gmm.attacks import as_supervectors
from voxveil.research.masked_gmm.scheme import gmm_model


def _enroll(model: SpeakerModel, probes: Sequence[Floats], threshold: float) -> Matcher:
    ubm = gmm_model(model).ubm
    hasher = Hasher(ubm.means.size)
    stored = hasher.hashes(supervector(ubm, np.concatenate(probes)))

    def compare(probe: Floats) -> Comparison:
        offered = hasher.hashes(supervector(ubm, probe))
        return Comparison(equal_keys(stored, offered), KEYS * DIGEST_BYTES)

    return compare


def _enumerated(hasher: Hasher, stored: list[bytes]) -> Floats:
    """Whoever has the salt tries every key, and adds up the planes that the signs point along."""
    keys = [
        next(key for key in range(1 << SIGNS) if hasher.digest(index, bytes([key])) == digest)
        for index, digest in enumerate(stored)
    ]
    signs = np.unpackbits(np.array(keys, np.uint8)[:, None], axis=1) - 0.5
    return np.asarray(np.einsum("ks,ksd->d", signs, hasher.planes))


def _audit(voices: Voices) -> Iterator[Check]:
    voices = as_supervectors(voices)
    vectors = voices.probes
    hashers = [Hasher(len(vector)) for vector in vectors]
    stored = [hasher.hashes(vector) for hasher, vector in zip(hashers, vectors, strict=True)]
    views = [b"".join(hashes) for hashes in stored]
    yield learned_recovery_check("database_recovery", "the stored hashes", views, vectors)
    yield view_linking_check("the stored hashes", views, voices)

    guess = np.array(list(map(_enumerated, hashers, stored)))
    attack = "A thief has a device's salt and the stored hashes, and tries every short key."
    yield recovery_check("device_recovery", attack, np.array(vectors), guess, None)

    # Without a threshold of its own, a login passes when it beats every other speaker.
    speakers, accepted = voices.speakers, []
    for own in range(1, len(vectors)):
        if speakers[own] == speakers[own - 1]:
            hasher, enrolled = hashers[own], stored[own]
            others = [v for v, s in zip(vectors, speakers, strict=True) if s != speakers[own]][:10]
            recorded, *impostors = map(hasher.hashes, [vectors[own - 1], *others])
            best = max(equal_keys(enrolled, hashes) for hashes in impostors)
            accepted.append(equal_keys(enrolled, recorded) > best)
    attack = "An eavesdropper sends the hashes of an earlier login again."
    yield acceptance_check("replay", attack, accepted, None)


LSH = Scheme(
    name="lsh",
    summary="Salted locality-sensitive hashes of GMM supervectors.",
    enroll=_enroll,
    audit=_audit,
    model_kind="gmm",
    default_model="gmm",
    trials=2000,
    own_scale=True,
)
