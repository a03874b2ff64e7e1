"""Masked GMM-UBM in the lab. The published form is played bare, without Voxveil's signatures."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
from nacl.signing import SigningKey

from voxveil._util.arrays import Floats
from voxveil.errors import ProtocolError
from voxveil.lab.contract import Check, Comparison, Matcher, Scheme, Voices
from voxveil.lab.leaks.acceptance import acceptance_check
from voxveil.lab.leaks.linking import view_linking_check
from voxveil.lab.leaks.recovery import learned_recovery_check, recovery_check
from voxveil.lab.schemes.logins import Account
from voxveil.models.contract import SpeakerModel
from voxveil.research import masked_gmm
from voxveil.research.masked_gmm import attacks
from voxveil.research.masked_gmm.protocol import Attempt
from voxveil.research.masked_gmm.scheme import MaskedGmm, MaskedVerifier, gmm_model
from voxveil.research.masked_gmm.wire import read_fields, write_fields
from voxveil.schemes.contract import Prover
from voxveil.schemes.envelope import ID_BYTES, Binding, DeviceLogin, ServerLogin, Start

_AUDIT_FRAMES = 300
_BINDING = Binding("audit", "audit", b"")


class MaskedAccount(Account):
    """An account whose two halves can be looked into."""

    def __init__(
        self, scheme: MaskedGmm, model: SpeakerModel, probes: Sequence[Floats], threshold: float
    ) -> None:
        self.gmm = gmm_model(model)
        super().__init__(scheme, model, probes, threshold)
        self.server = cast(MaskedVerifier, self.verifier)
        self.prover = scheme.prover(model, self.device)

    def compare(self, probe: Floats) -> Comparison:
        seen = self.login(probe)
        attempt = self.server.attempt(seen.challenge, seen.response)
        score = self.server.scoring.score(self.server.masked_model, attempt)
        return Comparison(score, len(seen.messages), seen.accepted, seen.seconds)

    def attempt(self, probe: Floats) -> Attempt:
        """What the server sees of an honest login."""
        seen = self.login(probe)
        return self.server.attempt(seen.challenge, seen.response)

    def recovered_frames(self, probe: Floats) -> Floats:
        server = self.server
        return attacks.recover_frames(server.scoring, server.masked_model, self.attempt(probe))

    def recovered_means(self, probe: Floats) -> Floats:
        server, attempt = self.server, self.attempt(probe)
        return attacks.recover_means(server.scoring, self.gmm.ubm, server.masked_model, attempt)

    def accepts_forgery(self, probe: Floats, *, zeros: bool) -> bool:
        return self.login(probe, Forger(self, zeros)).accepted


@dataclass(frozen=True)
class Forger:
    """A client that lowers A to raise its score. With `zeros`, it sends nothing else."""

    account: MaskedAccount
    zeros: bool

    def commit(self, probe: Floats) -> bytes:
        return self.account.prover.commit(probe)

    def respond(self, challenge: bytes) -> bytes:
        server = self.account.server
        numbers = server.scoring.form.arithmetic
        fields = read_fields(self.account.prover.respond(challenge), 4)
        if self.zeros:
            fields = [bytes(len(field)) for field in fields]
        frames = len(fields[1]) // (8 * len(server.masked_model))
        gain = numbers.encode(np.array([frames * (server.threshold + 5), 0.0]), 2)
        return write_fields(*fields[:-1], np.frombuffer(fields[-1], numbers.dtype) - gain)


def _enroll(
    scheme: MaskedGmm, model: SpeakerModel, probes: Sequence[Floats], threshold: float
) -> Matcher:
    return MaskedAccount(scheme, model, probes, threshold).compare


def _audit(scheme: MaskedGmm, voices: Voices) -> Iterator[Check]:
    def accounts(of: MaskedGmm) -> list[MaskedAccount]:
        return [MaskedAccount(of, voices.model, e, voices.threshold) for e, _ in voices.accounts]

    audited, controls = accounts(scheme), accounts(masked_gmm.PUBLISHED)
    probes = [probe[:_AUDIT_FRAMES] for _, probe in voices.accounts]
    for check in _recovery(voices, audited, controls, probes):
        yield check.without_control() if scheme is masked_gmm.PUBLISHED else check
    if scheme is not masked_gmm.REPAIRED:
        yield _scalar_product(accounts(masked_gmm.SPOC), probes)

    stored = [
        MaskedAccount(scheme, voices.model, [probe], voices.threshold).server.masked_model
        for probe in voices.probes
    ]
    views = [scheme.form.arithmetic.decode(model) for model in stored]
    plain = attacks.as_supervectors(voices)
    yield learned_recovery_check("database_recovery", "the stored model", views, plain.probes)
    yield view_linking_check("the stored models", views, plain)

    yield from _forgery(audited, controls, probes)
    yield from _outsiders(audited, probes, signed=scheme is not masked_gmm.PUBLISHED)


def _recovery(
    voices: Voices,
    audited: list[MaskedAccount],
    controls: list[MaskedAccount],
    probes: list[Floats],
) -> Iterator[Check]:
    guess, control = (
        np.concatenate([a.recovered_frames(p) for a, p in zip(group, probes, strict=True)])
        for group in (audited, controls)
    )
    attack = "The server solves the terms that it sees in one login for the speech features."
    truth = np.concatenate(probes)
    yield recovery_check("server_recovery", attack, truth, guess, control, "features")

    gmm = gmm_model(voices.model)
    speakers = [gmm.speaker_gmm(gmm.template(enrollment)) for enrollment, _ in voices.accounts]
    truth = np.array([(speaker.means - gmm.ubm.means).ravel() for speaker in speakers])
    guess, control = (
        np.array([a.recovered_means(p).ravel() for a, p in zip(group, probes, strict=True)])
        for group in (audited, controls)
    )
    attack = "The server goes on from those features to the enrolled voice model."
    yield recovery_check("server_recovery", attack, truth, guess, control, "model")

    guess = np.array([attacks.means_on_device(a.prover, gmm.ubm).ravel() for a in audited])
    attack = "A thief subtracts the masks on a device from the masked model beside them."
    yield recovery_check("device_recovery", attack, truth, guess, guess)


def _scalar_product(accounts: list[MaskedAccount], probes: list[Floats]) -> Check:
    pairs = zip(accounts, probes, strict=True)
    guess = np.concatenate(
        [attacks.frames_by_chosen_blinds(a.prover, a.server, p) for a, p in pairs]
    )
    attack = "A server picks its numbers in the scalar-product step so as to read the masks."
    truth = np.concatenate(probes)
    return recovery_check("server_recovery", attack, truth, guess, guess, "scalar_product")


def _forgery(
    audited: list[MaskedAccount], controls: list[MaskedAccount], probes: list[Floats]
) -> Iterator[Check]:
    others = probes[1:] + probes[:1]
    for variant, zeros, attack in (
        ("chosen_score", False, "Somebody else speaks into the device, which raises its score."),
        ("no_voice", True, "The device sends zeros and the score that it wants, with no voice."),
    ):
        accepted = [a.accepts_forgery(p, zeros=zeros) for a, p in zip(audited, others, strict=True)]
        yield acceptance_check("modified_client", attack, accepted, accepted, variant)

    accepted, control = (
        [a.login(probes[n - 1], group[n - 1].prover).accepted for n, a in enumerate(group)]
        for group in (audited, controls)
    )
    attack = "A client logs in with another user's masks and voice."
    yield acceptance_check("modified_client", attack, accepted, control, "wrong_masks")


def _outsiders(
    accounts: list[MaskedAccount], probes: list[Floats], signed: bool
) -> Iterator[Check]:
    pairs = list(zip(accounts, probes, strict=True))
    bare = [account.accepts_forgery(probe, zeros=True) for account, probe in pairs]
    accepted = [_signed_forgery(*pair) for pair in pairs] if signed else bare
    attack = "Somebody who has neither the device nor the voice sends zeros and a chosen score."
    yield acceptance_check("modified_client", attack, accepted, bare, "outsider")

    bare = [a.accepts_replay(a.login(probe), fresh_challenge=not signed) for a, probe in pairs]
    accepted = [_signed_replay(*pair) for pair in pairs] if signed else bare
    yield acceptance_check("replay", "An eavesdropper sends a login again.", accepted, bare)


def _server(account: MaskedAccount, seed: bytes) -> ServerLogin:
    key = bytes(SigningKey(seed).verify_key)
    return ServerLogin(account.verifier, public_key=key, suite=_BINDING.suite, context=b"")


def _challenge(server: ServerLogin, start: bytes) -> bytes:
    # The counter is left unspent, so that the challenge alone must stop a replay.
    names = (_BINDING.server_name,)
    return server.start(Start(start), server_names=names, last_counter=0).challenge


def _device(prover: Prover, seed: bytes) -> DeviceLogin:
    return DeviceLogin(prover, credential_id=bytes(ID_BYTES), signing_seed=seed, binding=_BINDING)


def _signed_forgery(account: MaskedAccount, probe: Floats) -> bool:
    server = _server(account, secrets.token_bytes(32))
    outsider = _device(Forger(account, zeros=True), secrets.token_bytes(32))
    try:
        return server.finish(outsider.finish(_challenge(server, outsider.start(probe, 1))))
    except ProtocolError:
        return False


def _signed_replay(account: MaskedAccount, probe: Floats) -> bool:
    seed = secrets.token_bytes(32)
    server, device = _server(account, seed), _device(account.prover, seed)
    start = device.start(probe, 1)
    finish = device.finish(_challenge(server, start))
    _challenge(server, start)
    return server.finish(finish)


def _lab_scheme(scheme: MaskedGmm, summary: str, trials: int) -> Scheme:
    enroll, audit = partial(_enroll, scheme), partial(_audit, scheme)
    return Scheme(scheme.name, summary, enroll, audit, "gmm", "gmm", trials)


REPAIRED = _lab_scheme(masked_gmm.REPAIRED, "GMM-UBM login under additive masks, repaired.", 1000)
PUBLISHED = _lab_scheme(masked_gmm.PUBLISHED, "Masked GMM-UBM login, as published.", 1000)
SPOC = _lab_scheme(masked_gmm.SPOC, "Masked GMM-UBM login with the paper's scalar product.", 50)
