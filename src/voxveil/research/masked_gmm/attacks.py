"""What a server can work out from masked GMM-UBM logins."""

from dataclasses import replace

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.lab.contract import Voices
from voxveil.models.gmm import Gmm
from voxveil.research.baselines.lsh import supervector
from voxveil.research.masked_gmm import spoc
from voxveil.research.masked_gmm.arithmetic import Masked
from voxveil.research.masked_gmm.protocol import Attempt, MaskedScoring
from voxveil.research.masked_gmm.scheme import MaskedProver, MaskedVerifier, gmm_model
from voxveil.research.masked_gmm.wire import read_fields


def as_supervectors(voices: Voices) -> Voices:
    """Each probe as the model that it would enrol: what a stored model must not give away."""
    ubm = gmm_model(voices.model).ubm
    vectors = {s: [supervector(ubm, p) for p in probes] for s, probes in voices.by_speaker.items()}
    return replace(voices, by_speaker=vectors)


def recover_frames(scoring: MaskedScoring, masked_model: Masked, attempt: Attempt) -> Floats:
    """T×D. Differences of a frame's UBM terms lose its offset, and are linear in x and x²."""
    weights = scoring.form.arithmetic.decode(scoring.ubm - scoring.ubm[0])
    _, known = _differences(scoring, masked_model, attempt)
    lifted = np.linalg.lstsq(weights[:, :-1], known - weights[:, -1:])[0]
    return lifted[-scoring.lift.dimension :].T


def recover_means(
    scoring: MaskedScoring, ubm: Gmm, masked_model: Masked, attempt: Attempt
) -> Floats:
    """M×D: how far MAP moved each mean, from one login.

    With δ = Σ⁻¹(move), a speaker's term exceeds the UBM's by x·δ − μ·δ − ½δᵀΣδ. Regression on
    the frames gives these for each component less the first. The intercepts are then linear in
    the first's δ and its products, which fixes it.
    """
    frames = recover_frames(scoring, masked_model, attempt)
    speaker, background = _differences(scoring, masked_model, attempt)
    fit = np.linalg.lstsq(np.column_stack([frames, np.ones(len(frames))]), (speaker - background).T)
    slopes, intercepts = fit[0][:-1].T, fit[0][-1]
    covariances = _covariance_matrices(ubm)
    moves = np.einsum("mij,mj->mi", covariances, slopes)
    unexplained = intercepts + np.sum((ubm.means + moves / 2) * slopes, axis=1)
    by_first = ubm.means - ubm.means[0] + moves
    by_its_products = (covariances - covariances[0]).reshape(len(moves), -1) / 2
    first = np.linalg.lstsq(np.hstack([by_first, by_its_products]), -unexplained)[0]
    return np.asarray(moves + covariances @ first[: frames.shape[1]])


def means_on_device(prover: MaskedProver, ubm: Gmm) -> Floats:
    """M×D: the same moves, from the two halves of a device's credential."""
    masks, masked_model = prover.credential
    weights = prover.scoring.form.arithmetic.decode(masked_model - masks - prover.scoring.ubm)
    slopes = weights[:, -1 - ubm.means.shape[1] : -1]
    return np.asarray(np.einsum("mij,mj->mi", _covariance_matrices(ubm), slopes))


def frames_by_chosen_blinds(prover: MaskedProver, server: MaskedVerifier, probe: Floats) -> Floats:
    """T×D. With blinds of 1 and 2⁶⁴, each scalar product's remainder spells out two masks."""
    components, length = server.scoring.ubm.shape
    dimension = server.scoring.lift.dimension
    indices = np.arange(dimension)[: 2 * components]
    blinds = np.zeros((components, length + 1), object)
    for index in indices.tolist():
        blinds[index // 2, length - 1 - dimension + index] = 1 << (64 * (index % 2))
    nonce = bytes(32)
    secret = server.spoc_secret(nonce)
    challenge = nonce + spoc.offer(secret, server.spoc_rows, blinds)

    prover.commit(probe)
    response = prover.respond(challenge)
    products = spoc.unblind(secret, read_fields(response, 4)[2], (components, len(probe)))
    pairs = products % spoc.GAP**2 // spoc.GAP
    masks = np.zeros((dimension, len(probe)), np.uint64)
    for index in indices.tolist():
        masks[index] = (pairs[index // 2] >> (64 * (index % 2))) % 2**64
    masked = server.attempt(challenge, response).frames[-1 - dimension : -1]
    return server.scoring.form.arithmetic.decode(masked - masks).T


def _differences(
    scoring: MaskedScoring, masked_model: Masked, attempt: Attempt
) -> tuple[Floats, Floats]:
    """S and U, each less its first row."""
    speaker, ubm = scoring.terms(masked_model, attempt)
    decode = scoring.form.arithmetic.decode
    return decode(speaker - speaker[0], 2), decode(ubm - ubm[0], 2)


def _covariance_matrices(ubm: Gmm) -> Floats:
    return ubm.covariances if ubm.full else ubm.covariances[:, None] * np.eye(ubm.means.shape[1])
