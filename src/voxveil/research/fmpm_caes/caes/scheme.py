"""`caes` as a login: the device enciphers its features; the server reads and classifies them."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from voxveil._util.framing import pack, unpack
from voxveil.errors import ProtocolError
from voxveil.models.channel_penalty import ChannelPenalty
from voxveil.research.fmpm_caes.caes.blocks import watermark_of
from voxveil.research.fmpm_caes.caes.cipher import KEY_BYTES
from voxveil.research.fmpm_caes.caes.link import (
    MAX_ENROLLMENT_FRAMES,
    MAX_LOGIN_FRAMES,
    BareLink,
    WrappedLink,
)
from voxveil.research.fmpm_caes.classifiers import MIN_FRAMES, Classifier, read_classifier
from voxveil.research.fmpm_caes.cohort import NetworkCohort
from voxveil.schemes.contract import Shares

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil.cards import ModelCard, ModelKind
    from voxveil.modelfile import ModelFile
    from voxveil.models.contract import SpeakerModel

VERSION = b"\x01"
CHALLENGE_BYTES = 32
# Shorter than any real challenge, so an enrolment can never pass for a login.
_ENROLLMENT = b"enrolment"


class Sender:
    """Commits to nothing: its one real message has to wait for the challenge."""

    _probe: Floats

    def __init__(self, link: BareLink) -> None:
        self.link = link

    def commit(self, probe: Floats) -> bytes:
        self._probe = probe
        return VERSION

    def respond(self, challenge: bytes) -> bytes:
        if len(challenge) != CHALLENGE_BYTES:
            raise ProtocolError(f"A challenge has {CHALLENGE_BYTES} bytes.")
        return self.link.seal(self._probe, challenge)


@dataclass(frozen=True, eq=False, repr=False)
class Receiver:
    link: BareLink
    classifier: Classifier
    template: Floats
    deduction: float
    threshold: float

    def challenge(self, commitment: bytes) -> bytes:
        if commitment != VERSION:
            raise ProtocolError("This is not the start of a CAES login of a known version.")
        return secrets.token_bytes(CHALLENGE_BYTES)

    def accepts(self, commitment: bytes, challenge: bytes, response: bytes) -> bool:
        try:
            return self.score(challenge, response) >= self.threshold
        except ProtocolError:
            return False

    def score(self, challenge: bytes, response: bytes) -> float:
        frames = _enough(self.link.open(response, challenge))
        return float(self.classifier.scores(self.template, [frames]).item()) - self.deduction


@dataclass(frozen=True)
class Caes:
    name: str
    caveat: str
    link_type: type[BareLink]
    model_kind: ModelKind = "fmpm"

    def suite(self, card: ModelCard) -> str:
        return f"{self.name}/1/{card.identity}"

    def enroll(self, model: SpeakerModel, probes: Sequence[Floats]) -> Shares:
        key, frames = secrets.token_bytes(KEY_BYTES), np.concatenate(probes)
        thinned = frames[:: -(-len(frames) // MAX_ENROLLMENT_FRAMES)]
        message = self._link(model.file, key, MAX_ENROLLMENT_FRAMES).seal(thinned, _ENROLLMENT)
        return Shares(device=pack(VERSION, key, b""), server=pack(VERSION, key, message))

    def admit(self, model: ModelFile, server_share: bytes) -> bytes:
        key, message = _key_and_rest(server_share)
        frames = _enough(self._link(model, key, MAX_ENROLLMENT_FRAMES).open(message, _ENROLLMENT))
        classifier = read_classifier(model)
        template, deductions = classifier.enroll([frames]), []
        if penalty := ChannelPenalty.read(model.arrays, model.card.dimension):
            deductions.append(penalty.of(frames))
        if cohort := NetworkCohort.read(model.arrays, model.card.dimension):
            deductions.append(cohort.deduction(classifier, template))
        return pack(VERSION, key, np.append(template, deductions).astype("<f4").tobytes())

    def prover(self, model: SpeakerModel, device_share: bytes) -> Sender:
        key, _ = _key_and_rest(device_share)
        return Sender(self._link(model.file, key))

    def verifier(self, model: ModelFile, secret: bytes, threshold: float) -> Receiver:
        key, stored = _key_and_rest(secret)
        classifier = read_classifier(model)
        size = classifier.template_size
        deductions = ChannelPenalty.is_in(model.arrays) + NetworkCohort.is_in(model.arrays)
        if len(stored) != 4 * (size + deductions):
            raise ProtocolError("The stored classifier does not fit the model.")
        template, deduction = np.split(np.frombuffer(stored, "<f4"), [size])
        return Receiver(
            self._link(model, key), classifier, template, float(deduction.sum()), threshold
        )

    def _link(self, model: ModelFile, key: bytes, frames: int = MAX_LOGIN_FRAMES) -> BareLink:
        return self.link_type(key, watermark_of(model), model.card.dimension, frames)


def _key_and_rest(share: bytes) -> tuple[bytes, bytes]:
    version, key, rest = unpack(share, 3)
    if version != VERSION or len(key) != KEY_BYTES:
        raise ProtocolError("This is not a CAES credential of a known version.")
    return key, rest


def _enough(frames: Floats) -> Floats:
    if len(frames) < MIN_FRAMES:
        raise ProtocolError(f"A message needs at least {MIN_FRAMES} frames.")
    return frames


_LIMITS = (
    "The server reads your voice's features and keeps a model of it, and another person at your "
    "microphone may pass for you."
)
REPAIRED = Caes("caes", f"caes protects only the link. {_LIMITS}", WrappedLink)
PUBLISHED = Caes(
    "caes-published",
    f"caes-published uses an unanalysed cipher with no integrity check. {_LIMITS}",
    BareLink,
)
