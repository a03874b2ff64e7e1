"""Runs one research scheme at its limits, in a process that a test has capped.

Usage: python -m support.largest SCHEME
"""

import sys

import numpy as np
import pytest

from support.mixtures import frames_of, made_up_gmm
from voxveil.cards import ModelCard
from voxveil.errors import InvalidInputError, ProtocolError, TooLargeError
from voxveil.modelfile import ModelFile
from voxveil.models.channel_penalty import ChannelPenalty
from voxveil.models.gmm import MAX_COMPONENTS
from voxveil.research.fmpm_caes.caes.link import MAX_ENROLLMENT_FRAMES, MAX_LOGIN_FRAMES
from voxveil.research.fmpm_caes.classifiers import (
    COLUMNS,
    FRONT_END,
    MAX_LAYERS,
    MAX_WIDTH,
    DnnClassifier,
)
from voxveil.research.fmpm_caes.dnn import Network, parameter_count
from voxveil.research.fmpm_caes.model import FmpmModel, Selection
from voxveil.schemes.registry import login_scheme, search_scheme
from voxveil.schemes.search.contract import Terms

RNG = np.random.default_rng(0)


def parties(scheme, model, enrollment, threshold):
    shares = scheme.enroll(model, [enrollment])
    verifier = scheme.verifier(model.file, scheme.admit(model.file, shares.server), threshold)
    return scheme.prover(model, shares.device), verifier


def accepted(prover, verifier, probe):
    commitment = prover.commit(probe)
    challenge = verifier.challenge(commitment)
    return verifier.accepts(commitment, challenge, prover.respond(challenge))


def masked_gmm(name):
    """The largest mixture, and as many frames as fit in a response."""
    model = made_up_gmm(MAX_COMPONENTS, full=name != "masked-gmm-spoc")
    most = {"masked-gmm": 2703, "masked-gmm-published": 2526, "masked-gmm-spoc": 532}[name]
    frames = frames_of(model, 1, 0, 9000)
    plain = model.score(model.template([frames]), frames[:most])
    prover, verifier = parties(login_scheme(name), model, frames, plain - 0.2)
    assert accepted(prover, verifier, frames[:most])
    with pytest.raises(TooLargeError, match="shorter recording"):
        prover.commit(frames[: most + 1])


def caes(name):
    """The largest network on every column, with the longest enrolment and login."""
    frames = RNG.standard_normal((MAX_ENROLLMENT_FRAMES, COLUMNS), np.float32)
    sizes = (COLUMNS, *[MAX_WIDTH] * MAX_LAYERS, 2)
    start = Network.from_position(sizes, RNG.random(parameter_count(sizes)))
    arrays = (
        Selection(3, tuple(range(COLUMNS)), np.zeros(COLUMNS), np.ones(COLUMNS)).arrays()
        | DnnClassifier(start, frames[:16_384] - 1, 0.001, "cross-entropy", 50).arrays()
        | ChannelPenalty.fit([frames[:2000]]).arrays()
    )
    card = ModelCard(name="a", kind="fmpm", weights="a", front_end=FRONT_END, dimension=COLUMNS)
    prover, verifier = parties(login_scheme(name), FmpmModel(ModelFile(card, arrays)), frames, 0)
    assert accepted(prover, verifier, frames[:MAX_LOGIN_FRAMES])
    link = prover.link
    unbounded = type(link)(link.key, link.watermark, link.columns, MAX_ENROLLMENT_FRAMES)
    with pytest.raises(ProtocolError, match="shape"):
        verifier.score(b"", unbounded.seal(frames[: MAX_LOGIN_FRAMES + 1], b""))


def agree(name):
    """The longest vectors, in a full block."""
    scheme, dimension = search_scheme(name), {"agree": 765, "agree-published": 255}[name]
    cipher, capacity = scheme.cipher(scheme.new_key(dimension, 256)), scheme.capacity(10**6)
    vectors = RNG.standard_normal((capacity, dimension))
    rows, side_info = cipher.encode(Terms(vectors, np.zeros(capacity)))
    search = cipher.search(Terms(vectors[:1], np.zeros(1)), capacity, b"")
    (reply,) = scheme.scan([scheme.load(cipher.encrypt(rows))], search.query)
    np.testing.assert_allclose(search.scores(reply, side_info), vectors @ vectors[0], atol=1e-8)
    with pytest.raises(InvalidInputError, match="cannot fit"):
        scheme.new_key(dimension + 1, 256)


if __name__ == "__main__":
    {"masked": masked_gmm, "caes": caes, "agree": agree}[sys.argv[1].split("-")[0]](sys.argv[1])
