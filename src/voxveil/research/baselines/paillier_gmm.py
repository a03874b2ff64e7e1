"""GMM-UBM scoring of Paillier-encrypted frames, after Pathak and Raj (2013). A baseline.

The client holds the key and the speech. The server holds both models, unencrypted. Its replies
are not re-randomised term by term, which a deployment would need, so this is the cheaper form.
"""

import secrets
from collections.abc import Sequence

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.models.gmm import Gmm, lift
from voxveil.research.baselines.paillier import (
    KEY_BITS,
    SCALE,
    Ciphertext,
    fixed,
    key_pair,
    weighted_sum,
)
from voxveil.research.masked_gmm.linear import log_sum_exp

# Terms stay below 2⁶³, so an offset this long hides them but for a chance of 2⁻⁶⁴.
_OFFSET_BITS = 128


class PaillierClient:
    def __init__(self, bits: int = KEY_BITS) -> None:
        self.public_key, self._private_key = key_pair(bits)

    def encrypt(self, frame: Floats, full: bool) -> list[Ciphertext]:
        """The lifted frame, without its constant."""
        lifted = lift(frame[None].astype(float), full)[:-1, 0]
        return [self.public_key.encrypt(value) for value in fixed(lifted)]

    def log_sum_exp(self, terms: Sequence[Ciphertext]) -> Ciphertext:
        """The offset that all the terms share passes through unchanged."""
        values = [self._private_key.decrypt(term) for term in terms]
        anchor = max(values)
        gaps = np.array([(value - anchor) / SCALE**2 for value in values])
        return self.public_key.encrypt(anchor + fixed(log_sum_exp(gaps[:, None])[0], 2))

    def score(self, total: Ciphertext, frames: int) -> float:
        return float(self._private_key.decrypt(total) / SCALE**2 / frames)


class PaillierServer:
    def __init__(self, speaker: Gmm, ubm: Gmm) -> None:
        self.full = ubm.full
        self.models = [(fixed(m.linear[:, :-1]), fixed(m.linear[:, -1], 2)) for m in (speaker, ubm)]

    def terms(self, frame: Sequence[Ciphertext], model: int) -> tuple[list[Ciphertext], int]:
        """Each component's encrypted term plus one random offset, and that offset."""
        offset = secrets.randbits(_OFFSET_BITS)
        pairs = zip(*self.models[model], strict=True)
        return [weighted_sum(frame, row) + (constant + offset) for row, constant in pairs], offset

    def ciphertexts_a_frame(self) -> int:
        weights = self.models[0][0]
        return len(weights[0]) + 2 * (len(weights) + 1)


def paillier_score(client: PaillierClient, server: PaillierServer, frames: Floats) -> float:
    """Run the whole exchange. The client ends up with the score."""
    evidence = []
    for frame in frames:
        encrypted = client.encrypt(frame, server.full)
        likelihoods = []
        for model in range(2):
            terms, offset = server.terms(encrypted, model)
            likelihoods.append(client.log_sum_exp(terms) - offset)
        evidence.append(likelihoods[0] - likelihoods[1])
    return client.score(sum(evidence[1:], evidence[0]), len(frames))
