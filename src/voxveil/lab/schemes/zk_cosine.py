"""`zk-cosine` in the lab. Its verifier gives no score, so the lab decodes its own logins."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, repeat

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.errors import ProtocolError
from voxveil.lab.contract import Check, Comparison, Matcher, Scheme, Voices
from voxveil.lab.leaks.acceptance import acceptance_check
from voxveil.lab.leaks.linking import view_linking_check
from voxveil.lab.leaks.recovery import learned_recovery_check, recovery_check
from voxveil.lab.schemes.logins import Account, Transcript
from voxveil.models.contract import SpeakerModel
from voxveil.schemes.login import group, scheme
from voxveil.schemes.login.keys import Keys
from voxveil.schemes.login.parameters import MASK_BYTES, SEED_BYTES, Parameters
from voxveil.schemes.login.prover import CosineProver, Masks
from voxveil.schemes.login.template import EncryptedTemplate

_TABLE = 2048
_ATTACKED_ACCOUNTS = 12


def _enroll(model: SpeakerModel, probes: Sequence[Floats], threshold: float) -> Matcher:
    account = Account(scheme.ZK_COSINE, model, probes, threshold)
    parameters = scheme.parameters_for(model.card)

    def compare(probe: Floats) -> Comparison:
        login = account.login(probe)
        score = _score(account, login, parameters)
        if score is None:
            raise ProtocolError("The score of an honest login did not decode.")
        return Comparison(score, len(login.messages), login.accepted, login.seconds)

    return compare


def _audit(voices: Voices) -> Iterator[Check]:
    probes, parameters = voices.probes, scheme.parameters_for(voices.model.card)
    accounts = [Account(scheme.ZK_COSINE, voices.model, [p], voices.threshold) for p in probes]
    logins = [account.login(probe) for account, probe in zip(accounts, probes, strict=True)]
    seeds, devices = [a.secret for a in accounts], [a.device for a in accounts]
    seen = [seed + login.messages for seed, login in zip(seeds, logins, strict=True)]
    few = np.unique(np.linspace(0, len(probes) - 1, _ATTACKED_ACCOUNTS).astype(int))
    truth = np.array([probes[i] for i in few])

    yield learned_recovery_check("server_recovery", "the seed and a login's messages", seen, probes)
    unmasked = [accounts[i].login(probes[i], _unmasked(accounts[i], parameters)) for i in few]
    yield recovery_check(
        "server_recovery",
        "The server divides the device's response by its own challenge. The control is a device "
        "that does not mask its response.",
        truth,
        np.array([_from_response(logins[i], parameters) for i in few]),
        np.array([_from_response(login, parameters) for login in unmasked]),
        "from_response",
    )
    yield learned_recovery_check("database_recovery", "the stored seed", seeds, probes)
    yield learned_recovery_check("device_recovery", "the device's files", devices, probes)
    yield recovery_check(
        "device_recovery",
        "A thief decrypts the device's voiceprint with a guessed seed. The control is a thief who "
        "has the server's database as well, and so the true seed.",
        truth,
        np.array([_decrypt(devices[i], secrets.token_bytes(SEED_BYTES), parameters) for i in few]),
        np.array([_decrypt(devices[i], seeds[i], parameters) for i in few]),
        "guessed_seed",
    )
    yield view_linking_check("the seeds and login messages", seen, voices)
    yield view_linking_check("the devices' files", devices, voices, "devices")
    yield _scaled_probes([accounts[i] for i in few], voices, parameters)
    yield acceptance_check(
        "replay",
        "An eavesdropper sends the messages of an accepted login again. The control is a server "
        "that repeats its challenge.",
        [accounts[i].accepts_replay(logins[i]) for i in few],
        [accounts[i].accepts_replay(logins[i], fresh_challenge=False) for i in few],
    )


def _scaled_probes(accounts: list[Account], voices: Voices, parameters: Parameters) -> Check:
    accepted, without_proof = [], []
    for account in accounts:
        template = EncryptedTemplate.from_bytes(account.device, parameters)
        guess = voices.rng.standard_normal(parameters.dimension)
        logins = [
            account.login(sign * guess, CosineProver(template, scaled, Masks.draw(parameters)))
            for scaled in (_scaled(parameters, factor) for factor in (4, 8, 16, 32))
            for sign in (1, -1)
        ]
        scores = (_score(account, login, parameters) for login in logins)
        accepted.append(any(login.accepted for login in logins))
        without_proof.append(any(s is not None and s >= voices.threshold for s in scores))
    attack = (
        "A thief with the device sends a random vector, made up to 32 times too long so that its "
        "score grows. The control is a server that skips the proof of length."
    )
    return acceptance_check("modified_client", attack, accepted, without_proof)


def _scaled(parameters: Parameters, factor: int) -> Parameters:
    """What a modified device would use in order to quantise its probe to a greater length."""

    class Scaled(Parameters):
        scale = factor * parameters.scale

    return Scaled(parameters.dimension, parameters.model)


def _unmasked(account: Account, parameters: Parameters) -> CosineProver:
    masks = replace(Masks.draw(parameters), r=[1 << 8 * MASK_BYTES - 1] * parameters.padded)
    return CosineProver(EncryptedTemplate.from_bytes(account.device, parameters), parameters, masks)


def _from_response(login: Transcript, parameters: Parameters) -> list[float]:
    challenge = int.from_bytes(login.challenge, "little") or 1
    starts = range(0, parameters.dimension * MASK_BYTES, MASK_BYTES)
    values = (int.from_bytes(login.response[i : i + MASK_BYTES], "little") for i in starts)
    return [(value - (1 << 8 * MASK_BYTES - 1)) / challenge for value in values]


def _decrypt(device: bytes, seed: bytes, parameters: Parameters) -> list[float]:
    template, keys = (
        EncryptedTemplate.from_bytes(device, parameters),
        Keys.from_seed(seed, parameters),
    )
    points = map(keys.score_point, template.g[: parameters.dimension], template.t)
    return [float(_logarithm(point, parameters.scale) or 0) for point in points]


def _score(account: Account, login: Transcript, parameters: Parameters) -> float | None:
    c_point, t_point, *_ = group.split_points(login.commitment)
    point = Keys.from_seed(account.secret, parameters).score_point(c_point, t_point)
    score = _logarithm(point, parameters.norm)
    return None if score is None else score / parameters.norm


def _logarithm(point: group.Point, bound: int) -> int | None:
    """The s from -bound to bound for which the point is s·G."""
    table, stride = _multiples(), group.times_generator(_TABLE)
    point = group.add(point, group.times_generator(bound))
    for base in range(-bound, bound + 1, _TABLE):
        if point in table:
            return score if (score := base + table[point]) <= bound else None
        point = group.subtract(point, stride)
    return None


@cache
def _multiples() -> dict[group.Point, int]:
    steps = repeat(group.times_generator(1), _TABLE - 1)
    return {p: j for j, p in enumerate(accumulate(steps, group.add, initial=group.IDENTITY))}


ZK_COSINE = Scheme(
    name="zk-cosine",
    summary=(
        "The default login. The device keeps the encrypted voiceprint and the server its key, so "
        "a thief needs both."
    ),
    enroll=_enroll,
    audit=_audit,
)
