"""`caes` in the lab: its real sender and receiver, and the attacks on both of its forms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import cast

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.lab.contract import Check, Comparison, Matcher, Scheme, Voices
from voxveil.lab.leaks.acceptance import GUESSING_LIMIT, acceptance_check
from voxveil.lab.leaks.linking import linking_check, view_linking_check
from voxveil.lab.leaks.recovery import learned_recovery_check, recovery_check
from voxveil.lab.schemes.logins import Account
from voxveil.models.contract import SpeakerModel
from voxveil.research.fmpm_caes import caes
from voxveil.research.fmpm_caes.attacks import mean_frame_from_template, opened_edits, wild_frames
from voxveil.research.fmpm_caes.caes.link import BareLink
from voxveil.research.fmpm_caes.caes.scheme import Caes, Receiver
from voxveil.research.fmpm_caes.classifiers import MIN_FRAMES

# Every enrolment trains a classifier, so most checks use few.
_SPEAKERS, _PROBES_EACH = 10, 3
_EDITS, _GUESSES = 3000, 10


class _Parties(Account):
    def __init__(
        self, scheme: Caes, model: SpeakerModel, probes: Sequence[Floats], threshold: float
    ) -> None:
        super().__init__(scheme, model, probes, threshold)
        self.receiver = cast(Receiver, self.verifier)
        self.sender = scheme.prover(model, self.device)

    def compare(self, probe: Floats) -> Comparison:
        login = self.login(probe)
        score = self.receiver.score(login.challenge, login.response)
        return Comparison(score, len(login.messages), login.accepted, login.seconds)


def _enroll(
    scheme: Caes, model: SpeakerModel, probes: Sequence[Floats], threshold: float
) -> Matcher:
    return _Parties(scheme, model, probes, threshold).compare


def _audit(scheme: Caes, voices: Voices) -> Iterator[Check]:
    yield from _learned_recovery(scheme, voices.model, voices.probes)
    chosen = islice(voices.by_speaker.items(), _SPEAKERS)
    voices = replace(voices, by_speaker={name: probes[:_PROBES_EACH] for name, probes in chosen})
    accounts = [_Parties(scheme, voices.model, [each], voices.threshold) for each in voices.probes]
    yield from _recovery(accounts, voices.probes)
    yield from _linking(accounts, voices)
    yield from _acceptance(accounts, voices)


def _learned_recovery(
    scheme: Caes, model: SpeakerModel, probes: Sequence[Floats]
) -> Iterator[Check]:
    credentials = [scheme.enroll(model, [probe]).device for probe in probes]
    yield learned_recovery_check("device_recovery", "the device's credential", credentials, probes)
    pairs = zip(credentials, probes, strict=True)
    messages = [scheme.prover(model, each).link.seal(probe, b"") for each, probe in pairs]
    seen = "the message, but not the key,"
    yield learned_recovery_check("server_recovery", seen, messages, probes, "eavesdropper")


def _recovery(accounts: Sequence[_Parties], probes: Sequence[Floats]) -> Iterator[Check]:
    logins = [account.login(probe) for account, probe in zip(accounts, probes, strict=True)]
    truth = np.concatenate(probes)

    def opened(links: Sequence[BareLink]) -> Floats:
        pairs = zip(links, logins, strict=True)
        return np.concatenate([link.open(each.response, each.challenge) for link, each in pairs])

    attack = "The server deciphers the frames of a login, as it must in order to score them."
    guess = opened([account.receiver.link for account in accounts])
    yield recovery_check("server_recovery", attack, truth, guess, truth)

    attack = "A thief works out each speaker's average frame from the stored classifier."
    means = np.array([probe.mean(axis=0) for probe in probes])
    stored = [(account.receiver.classifier, account.receiver.template) for account in accounts]
    guess = np.array([mean_frame_from_template(*each) for each in stored])
    yield recovery_check("database_recovery", attack, means, guess, means)

    attack = "A thief takes the device's key, and deciphers logins that were recorded earlier."
    guess = opened([account.sender.link for account in accounts])
    yield recovery_check("device_recovery", attack, truth, guess, truth, "recorded_logins")


def _linking(accounts: Sequence[_Parties], voices: Voices) -> Iterator[Check]:
    templates = [account.receiver.template for account in accounts]
    yield view_linking_check("the stored classifiers", templates, voices)

    def equal_pairs(link: BareLink) -> tuple[Floats, Floats]:
        first, second = ([link.seal(probe, b"") for probe in voices.probes] for _ in range(2))
        equal = np.array([[one == other for other in second] for one in first], float)
        return equal.diagonal(), equal[~np.eye(len(equal), dtype=bool)]

    link = accounts[0].sender.link
    attack = "An eavesdropper looks for equal messages, to tell when one recording is sent twice."
    control = None if type(link) is BareLink else equal_pairs(_bare(link))
    yield linking_check(attack, *equal_pairs(link), control, "repeats")


def _acceptance(accounts: Sequence[_Parties], voices: Voices) -> Iterator[Check]:
    genuine = [account.login(probe) for account, probe in zip(accounts, voices.probes, strict=True)]
    attack = "A client with the key but not the voice sends one made-up frame over and over."
    columns = voices.model.card.dimension
    guesses = [
        account.login(wild_frames(columns, voices.rng)).accepted
        for account in accounts
        for _ in range(_GUESSES)
    ]
    control = [login.accepted for login in genuine]
    yield acceptance_check("modified_client", attack, guesses, control, limit=GUESSING_LIMIT)

    attack = "Somebody without the key alters a message, and the server reads it without noticing."
    link, frames = accounts[0].sender.link, voices.probes[0][:MIN_FRAMES]
    opened = partial(opened_edits, frames=frames, edits=_EDITS, rng=voices.rng)
    bare = None if type(link) is BareLink else opened(_bare(link))
    yield acceptance_check("modified_client", attack, opened(link), bare, "altered_message")

    attack = "An eavesdropper answers a new challenge with the message of an earlier login."
    pairs = list(zip(accounts, genuine, strict=True))
    replays = [account.accepts_replay(login) for account, login in pairs]
    control = [account.accepts_replay(login, fresh_challenge=False) for account, login in pairs]
    yield acceptance_check("replay", attack, replays, control)


def _bare(link: BareLink) -> BareLink:
    return BareLink(link.key, link.watermark, link.columns)


def _in_the_lab(scheme: Caes, summary: str) -> Scheme:
    enroll, audit = partial(_enroll, scheme), partial(_audit, scheme)
    return Scheme(scheme.name, summary, enroll, audit, model_kind="fmpm", default_model=None)


REPAIRED = _in_the_lab(
    caes.REPAIRED, "Features under chaotic AES and AES-GCM. The server reads them."
)
PUBLISHED = _in_the_lab(caes.PUBLISHED, "Features under chaotic AES alone. The server reads them.")
