"""A scheme: the device turns every vector by one secret rotation, which keeps all cosines."""

import secrets

import numpy as np

from voxveil.lab.contract import Comparison, Scheme
from voxveil.lab.leaks.linking import view_linking_check
from voxveil.lab.leaks.recovery import learned_recovery_check
from voxveil.models.contract import backend_of


def new_key(dimension):
    rng = np.random.default_rng(secrets.randbits(128))
    return np.linalg.qr(rng.standard_normal((dimension, dimension))).Q


def enroll(model, probes, threshold):
    key, backend = new_key(model.card.dimension), backend_of(model)
    stored = key @ backend.templates(model.template(probes))

    def compare(probe):
        sent = key @ backend.probes(probe)
        return Comparison(score=float(stored @ sent), wire_bytes=sent.nbytes)

    return compare


def audit(voices):
    key = new_key(voices.model.card.dimension)
    stored = [key @ probe for probe in voices.probes]
    yield learned_recovery_check("database_recovery", "the stored template", stored, voices.probes)
    yield view_linking_check("the stored templates", stored, voices)


ROTATION = Scheme(
    name="rotation",
    summary="One secret rotation for a whole gallery.",
    enroll=enroll,
    audit=audit,
)
