"""PLDA or cosine scoring of Paillier-encrypted templates, after Nautsch et al. (2018). A baseline.

The querying side knows the probe and the public key. A separate key holder decrypts the score.
"""

from typing import Any, NamedTuple

from voxveil.research.baselines.paillier import SCALE, Ciphertext, PublicKey, fixed, weighted_sum
from voxveil.schemes.search.contract import Terms


class Template(NamedTuple):
    entries: list[Ciphertext]
    own_term: Ciphertext


def enroll(public_key: PublicKey, template: Terms) -> Template:
    """Encrypt the one template in `template`."""
    entries = [public_key.encrypt(value) for value in fixed(template.vectors[0])]
    return Template(entries, public_key.encrypt(fixed(template.offsets[0], 2)))


def compare(public_key: PublicKey, template: Template, probe: Terms) -> Ciphertext:
    """The encrypted score. The fresh encryption of the probe's own term also re-randomises it."""
    cross_term = weighted_sum(template.entries, fixed(probe.vectors[0]))
    return cross_term + template.own_term + public_key.encrypt(fixed(probe.offsets[0], 2))


def reveal(private_key: Any, score: Ciphertext) -> float:
    return float(private_key.decrypt(score) / SCALE**2)
