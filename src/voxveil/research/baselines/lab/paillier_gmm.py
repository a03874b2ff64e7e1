"""The Paillier GMM baseline. A whole login takes minutes, so a trial runs a few of its frames."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.lab.contract import Check, Comparison, Matcher, Scheme, Voices
from voxveil.lab.leaks.acceptance import acceptance_check
from voxveil.lab.leaks.linking import view_linking_check
from voxveil.lab.leaks.recovery import learned_recovery_check, recovery_check
from voxveil.models.contract import SpeakerModel
from voxveil.research.baselines.paillier import CIPHERTEXT_BYTES, Ciphertext, fixed, to_bytes
from voxveil.research.baselines.paillier_gmm import PaillierClient, PaillierServer, paillier_score
from voxveil.research.masked_gmm.attacks import as_supervectors
from voxveil.research.masked_gmm.scheme import gmm_model

FRAMES_RUN = 3
_FORGED_ACCOUNTS = 3


def _server(model: SpeakerModel, template: Floats) -> PaillierServer:
    gmm = gmm_model(model)
    return PaillierServer(gmm.speaker_gmm(template), gmm.ubm)


def _enroll(model: SpeakerModel, probes: Sequence[Floats], threshold: float) -> Matcher:
    template = model.template(probes)
    client, server = PaillierClient(), _server(model, template)

    def compare(probe: Floats) -> Comparison:
        some = probe[np.linspace(0, len(probe) - 1, FRAMES_RUN).astype(int)]
        started = time.process_time()
        score = paillier_score(client, server, some)
        seconds = (time.process_time() - started) * len(probe) / len(some)
        size = CIPHERTEXT_BYTES * (server.ciphertexts_a_frame() * len(probe) + 1)
        plain = model.score(template, some)
        return Comparison(score, size, seconds=seconds, extrapolated=True, plain=plain)

    return compare


class _Forger(PaillierClient):
    """Adds to the first of each frame's two likelihoods, which is the speaker's."""

    _calls = 0

    def log_sum_exp(self, terms: Sequence[Ciphertext]) -> Ciphertext:
        self._calls += 1
        return super().log_sum_exp(terms) + fixed(100.0 * (self._calls % 2), 2)


def _audit(voices: Voices) -> Iterator[Check]:
    model, client = voices.model, _Forger()
    # Each number takes milliseconds to encrypt, so the audit keeps to one frame a probe.
    frames = [probe[len(probe) // 2] for probe in voices.probes]
    sent = [to_bytes(map(client.public_key.encrypt, fixed(frame))) for frame in frames]
    yield learned_recovery_check("server_recovery", "one encrypted frame", sent, frames)

    plain = as_supervectors(voices)
    attack, truth = (
        "A thief reads the stored models, which are not encrypted.",
        np.array(plain.probes),
    )
    yield recovery_check("database_recovery", attack, truth, truth, truth)
    yield view_linking_check("the stored models", plain.probes, plain).without_control()

    servers = (_server(model, model.template([p])) for p in voices.probes[:_FORGED_ACCOUNTS])
    silence = np.zeros_like(voices.probes[0][:1])
    accepted = [paillier_score(client, server, silence) >= voices.threshold for server in servers]
    attack = "A client with the key but no voice returns a larger likelihood than it decrypted."
    yield acceptance_check("modified_client", attack, accepted, accepted)


PAILLIER_GMM = Scheme(
    name="paillier-gmm",
    summary=f"GMM-UBM under Paillier encryption. Costs are scaled up from {FRAMES_RUN} frames.",
    enroll=_enroll,
    audit=_audit,
    model_kind="gmm",
    default_model="gmm",
    trials=10,
)
