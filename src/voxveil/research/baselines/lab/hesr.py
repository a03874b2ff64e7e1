"""The Paillier template baseline, scored by cosine."""

from collections.abc import Iterator, Sequence

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.device.gallery.scoring import CosineScoring
from voxveil.lab.contract import Check, Comparison, Matcher, Scheme, Voices
from voxveil.lab.leaks.acceptance import acceptance_check
from voxveil.lab.leaks.linking import view_linking_check
from voxveil.lab.leaks.recovery import learned_recovery_check
from voxveil.models.contract import SpeakerModel, backend_of
from voxveil.research.baselines import hesr
from voxveil.research.baselines.paillier import CIPHERTEXT_BYTES, key_pair, to_bytes
from voxveil.schemes.search.contract import Terms
from voxveil.schemes.search.cosine import cosine_terms

# Each entry takes milliseconds to encrypt, so the audit keeps to the first few.
_AUDIT_ENTRIES = 12


def _enroll(model: SpeakerModel, probes: Sequence[Floats], threshold: float) -> Matcher:
    public_key, private_key = key_pair()
    scoring = CosineScoring(backend_of(model))
    template = hesr.enroll(public_key, scoring.templates(model.template(probes)))

    def compare(probe: Floats) -> Comparison:
        score = hesr.reveal(private_key, hesr.compare(public_key, template, scoring.probe(probe)))
        # The template comes to the querying side, and the score goes to the key holder.
        return Comparison(score, CIPHERTEXT_BYTES * (len(template.entries) + 2))

    return compare


def _audit(voices: Voices) -> Iterator[Check]:
    public_key, private_key = key_pair()
    starts = [probe[:_AUDIT_ENTRIES] for probe in voices.probes]
    templates = [hesr.enroll(public_key, cosine_terms(start)) for start in starts]
    views = [to_bytes(template.entries) for template in templates]
    seen = f"the first {_AUDIT_ENTRIES} entries of the stored template"
    yield learned_recovery_check("database_recovery", seen, views, starts)
    yield view_linking_check(seen, views, voices)

    forged = Terms(np.zeros((1, len(starts[0]))), np.array([voices.threshold + 1]))
    scores = (hesr.reveal(private_key, hesr.compare(public_key, t, forged)) for t in templates[:20])
    accepted = [score >= voices.threshold for score in scores]
    attack = "A client with only the public key encrypts the score that it wants."
    yield acceptance_check("modified_client", attack, accepted, None)


HESR = Scheme("hesr", "Templates under Paillier encryption.", _enroll, _audit, trials=40)
