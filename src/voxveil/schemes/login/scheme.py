"""`zk-cosine` as a login scheme."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING

from voxveil.errors import ProtocolError
from voxveil.models.contract import backend_of
from voxveil.schemes.contract import Shares
from voxveil.schemes.login.keys import Keys
from voxveil.schemes.login.parameters import SEED_BYTES, Parameters
from voxveil.schemes.login.prover import CosineProver, Masks
from voxveil.schemes.login.quantise import quantise_template
from voxveil.schemes.login.template import EncryptedTemplate
from voxveil.schemes.login.verifier import CosineVerifier

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil.cards import ModelCard, ModelKind
    from voxveil.modelfile import ModelFile
    from voxveil.models.contract import SpeakerModel


def parameters_for(card: ModelCard) -> Parameters:
    return Parameters(card.dimension, card.identity)


class ZkCosine:
    name = "zk-cosine"
    model_kind: ModelKind = "embedding"
    caveat = None

    def suite(self, card: ModelCard) -> str:
        return parameters_for(card).suite

    def enroll(self, model: SpeakerModel, probes: Sequence[Floats]) -> Shares:
        parameters = parameters_for(model.card)
        x = quantise_template(backend_of(model).templates(model.template(probes)), parameters)
        seed = secrets.token_bytes(SEED_BYTES)
        template = EncryptedTemplate.encrypt(x, Keys.from_seed(seed, parameters))
        return Shares(device=template.to_bytes(), server=seed)

    def admit(self, model: ModelFile, server_share: bytes) -> bytes:
        if len(server_share) != SEED_BYTES:
            raise ProtocolError(f"A seed is {SEED_BYTES} bytes long.")
        return server_share

    def prover(self, model: SpeakerModel, device_share: bytes) -> CosineProver:
        parameters = parameters_for(model.card)
        template = EncryptedTemplate.from_bytes(device_share, parameters)
        return CosineProver(template, parameters, Masks.draw(parameters), backend_of(model))

    def verifier(self, model: ModelFile, secret: bytes, threshold: float) -> CosineVerifier:
        return CosineVerifier(secret, parameters_for(model.card), threshold)


ZK_COSINE = ZkCosine()
