"""Masked GMM-UBM scoring as a login scheme.

The commitment is empty and the response carries the masked frames and corrections. The
challenge is a nonce, which the signature around the response covers; with the scalar-product
option it also carries the server's half of that sub-protocol.
"""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from voxveil.errors import ModelError, ProtocolError, TooLargeError
from voxveil.models.parameters import read_gmm
from voxveil.research.masked_gmm import spoc
from voxveil.research.masked_gmm.protocol import Attempt, Credential, Form, MaskedScoring
from voxveil.research.masked_gmm.wire import read_array, read_fields, write_fields
from voxveil.schemes.contract import Shares

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil.cards import ModelCard, ModelKind
    from voxveil.modelfile import ModelFile
    from voxveil.models.contract import SpeakerModel
    from voxveil.models.gmm_ubm import GmmUbm
    from voxveil.research.masked_gmm.arithmetic import Masked

MAX_RESPONSE_BYTES = 23 << 20  # under the limit on a login message
FEATURES = 12
FRAMES_A_SECOND = 100
_NONCE_BYTES = 32


@dataclass(frozen=True)
class MaskedGmm:
    name: str
    form: Form
    scalar_product: bool = False
    """Whether the server gets the UBM's corrections by SPOC, rather than from the device."""
    model_kind: ModelKind = "gmm"

    @property
    def caveat(self) -> str:
        learns = "the score" if self.form.score_only else "the speech features and the voice model"
        return (
            f"{self.name} is a research scheme: the server learns {learns}, and whoever holds the "
            "device can read the voice model and log in without the voice."
        )

    def suite(self, card: ModelCard) -> str:
        return f"{self.name}/1/{card.identity}"

    def enroll(self, model: SpeakerModel, probes: Sequence[Floats]) -> Shares:
        gmm = gmm_model(model)
        speaker = gmm.speaker_gmm(gmm.template(probes))
        credential = MaskedScoring(gmm.ubm, self.form).enroll(speaker)
        return Shares(write_fields(*credential), write_fields(credential.masked_model))

    def admit(self, model: ModelFile, server_share: bytes) -> bytes:
        (masked_model,) = read_fields(server_share, 1)
        checked = _read_model(self._scoring(model), masked_model)
        # Any replica must be able to finish a scalar product that another began.
        seed = secrets.token_bytes(_NONCE_BYTES) if self.scalar_product else b""
        return write_fields(checked, seed)

    def prover(self, model: SpeakerModel, device_share: bytes) -> MaskedProver:
        scoring = MaskedScoring(gmm_model(model).ubm, self.form)
        credential = Credential(*(_read_model(scoring, f) for f in read_fields(device_share, 2)))
        return MaskedProver(scoring, credential, self.scalar_product)

    def verifier(self, model: ModelFile, secret: bytes, threshold: float) -> MaskedVerifier:
        scoring = self._scoring(model)
        masked_model, seed = read_fields(secret, 2)
        return MaskedVerifier(scoring, _read_model(scoring, masked_model), seed, threshold)

    def _scoring(self, model: ModelFile) -> MaskedScoring:
        return MaskedScoring(read_gmm(model.arrays, FEATURES), self.form)


class MaskedProver:
    def __init__(self, scoring: MaskedScoring, credential: Credential, by_spoc: bool) -> None:
        self.scoring, self.credential, self._by_spoc = scoring, credential, by_spoc
        self._pending: tuple[Attempt, Masked] | None = None

    def commit(self, probe: Floats) -> bytes:
        components, length = self.scoring.ubm.shape
        ubm_bytes = spoc.NUMBER_BYTES if self._by_spoc else 8
        most = MAX_RESPONSE_BYTES // (8 * length + components * (8 + ubm_bytes))
        if len(probe) > most:
            raise TooLargeError(
                f"With this model, the scheme takes at most {most // FRAMES_A_SECOND} s of "
                "speech. Use a shorter recording."
            )
        self._pending = self.scoring.attempt_and_masks(self.credential, probe)
        return b""

    def respond(self, challenge: bytes) -> bytes:
        if self._pending is None:
            raise ProtocolError("Each response needs a commitment of its own.")
        (attempt, masks), self._pending = self._pending, None
        if not self._by_spoc:
            return write_fields(*attempt)
        products = spoc.answer(challenge[_NONCE_BYTES:], len(self.scoring.ubm), masks)
        return write_fields(attempt.frames, attempt.speaker_corrections, products, attempt.totals)


@dataclass(frozen=True, eq=False, repr=False)
class MaskedVerifier:
    scoring: MaskedScoring
    masked_model: Masked
    spoc_seed: bytes
    threshold: float

    def challenge(self, commitment: bytes) -> bytes:
        if commitment:
            raise ProtocolError("A masked-gmm commitment is empty.")
        nonce = secrets.token_bytes(_NONCE_BYTES)
        if not self.spoc_seed:
            return nonce
        return nonce + spoc.offer(self.spoc_secret(nonce), self.spoc_rows)

    def accepts(self, commitment: bytes, challenge: bytes, response: bytes) -> bool:
        try:
            score = self.scoring.score(self.masked_model, self.attempt(challenge, response))
        except ProtocolError:
            return False
        return self.scoring.accepts(score, self.threshold)

    def attempt(self, challenge: bytes, response: bytes) -> Attempt:
        """What a response holds."""
        frames, speaker, ubm, totals = read_fields(response, 4)
        components, length = self.masked_model.shape
        dtype, count = self.scoring.form.arithmetic.dtype, len(frames) // (8 * length)
        return Attempt(
            read_array(frames, dtype, length, count),
            read_array(speaker, dtype, components, count),
            spoc.products(self.spoc_secret(challenge), ubm, (components, count))
            if self.spoc_seed
            else read_array(ubm, dtype, components, count),
            read_array(totals, dtype, 2),
        )

    @property
    def spoc_rows(self) -> Masked:
        """The server's vectors (u, 1)."""
        return np.pad(self.scoring.ubm, ((0, 0), (0, 1)), constant_values=1)

    def spoc_secret(self, challenge: bytes) -> int:
        material = hashlib.shake_256(self.spoc_seed + challenge[:_NONCE_BYTES]).digest(96)
        return spoc.secret_from(material)


def gmm_model(model: SpeakerModel) -> GmmUbm:
    """The model, which must be a GMM-UBM."""
    # Imported here, as the server has no use for the features.
    from voxveil.models.gmm_ubm import GmmUbm

    if not isinstance(model, GmmUbm):
        raise ModelError(f"This scheme needs a model of the kind gmm, not {model.card.name}.")
    return model


def _read_model(scoring: MaskedScoring, data: bytes) -> Masked:
    return read_array(data, scoring.form.arithmetic.dtype, *scoring.ubm.shape)
