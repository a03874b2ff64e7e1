"""A tour of a private login, on synthetic voices. Everything that it stores is in memory."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select

from voxveil._util.arrays import Floats
from voxveil._util.progress import Progress, no_progress
from voxveil._util.vault import Vault
from voxveil.api import logins as api
from voxveil.audio.decode import SAMPLE_RATE, blocks
from voxveil.audio.frames import FrameConverter
from voxveil.audio.speech import read_speech
from voxveil.device.context import Device
from voxveil.device.credentials import Credential
from voxveil.device.embedded_link import EmbeddedLink
from voxveil.device.enroll import enroll
from voxveil.device.login import Login, is_misreading
from voxveil.device.model_cache import ModelCache
from voxveil.device.storage import MemoryStorage
from voxveil.device.tickets import new_ticket
from voxveil.device.verify import verify
from voxveil.errors import ModelUnavailableError
from voxveil.modelfile import BUILT_IN_FOLDER
from voxveil.models.contract import SpeakerModel, backend_of
from voxveil.schemes.envelope import Binding
from voxveil.schemes.login.prover import CosineProver, Masks
from voxveil.schemes.login.quantise import quantise_probe
from voxveil.schemes.login.scheme import ZK_COSINE, parameters_for
from voxveil.schemes.login.template import EncryptedTemplate
from voxveil.server.core import Server
from voxveil.server.store.tables import credentials, key_slots

FALLBACK_MODEL = "ivector"

_CLIPS = BUILT_IN_FOLDER / "demo"
_ENROLLMENT = [_CLIPS / f"owner-{number}.ogg" for number in (1, 2, 3)]
_OWNER, _STRANGER = _CLIPS / "owner-login.ogg", _CLIPS / "stranger.ogg"
_NAME = "owner"


@dataclass(frozen=True)
class Step:
    name: str
    description: str
    outcome: str
    expected: str


@dataclass(frozen=True)
class Demo:
    model: str
    fallback_reason: str | None
    steps: list[Step]
    no_replay_reason: str | None
    device_bytes: dict[str, int]
    server_bytes: dict[str, int]

    @property
    def as_expected(self) -> bool:
        return all(step.outcome == step.expected for step in self.steps)


def run_demo(
    model: str | None = None, *, folder: Path | None = None, progress: Progress = no_progress
) -> Demo:
    """With no model named, the built-in one stands in if the default cannot be had."""
    with closing(Server(None, Vault())) as server:
        link = EmbeddedLink(server)
        # Exact, because the faster build of a model would be cached on disk.
        models = ModelCache(
            link, Path(), server.catalogue.allow_model, folder=folder, exact=True, progress=progress
        )
        source, fallback_reason = models.source_of(model), None
        try:
            models.load(source)
        except ModelUnavailableError as error:
            if model:
                raise
            source, fallback_reason = FALLBACK_MODEL, str(error)
        device = Device(link, MemoryStorage(), models)
        steps = list(_steps(device, source))
        try:
            steps.append(_replay(device))
            no_replay_reason = None
        except ModelUnavailableError as error:
            no_replay_reason = str(error)
        held = _credential(device)
        device_bytes = {
            "the voiceprint, encrypted": len(held.share),
            "a signing key": len(held.signing_seed),
        }
        name = models.load(source).card.name
        return Demo(
            name, fallback_reason, steps, no_replay_reason, device_bytes, _server_bytes(server)
        )


def _steps(device: Device, source: str) -> Iterator[Step]:
    enrollment = enroll(device, _NAME, _ENROLLMENT, scheme_name=ZK_COSINE.name, wanted_model=source)
    seconds = enrollment.speech_seconds
    yield Step("enrol", f"The owner enrols with {seconds:.0f} s of speech", "enrolled", "enrolled")
    yield Step("owner", "The owner logs in", verify(device, _NAME, _OWNER).outcome, "accepted")
    outcome = verify(device, _NAME, _STRANGER).outcome
    yield Step("stranger", "A stranger speaks into the owner's device", outcome, "rejected")
    yield _steal(device, device.models.load(source))


def _steal(device: Device, model: SpeakerModel) -> Step:
    """The thief is handed the factor that lifts the score past the threshold."""
    backend = backend_of(model)
    probe = backend.probes(model.probe(read_speech(_STRANGER)))
    template = model.template([model.probe(read_speech(clip)) for clip in _ENROLLMENT])
    cosine = float(backend.templates(template) @ probe) or 1.0
    factor = int(math.copysign(((model.card.threshold or 0) + 1) / 2 // abs(cosine), cosine))
    held, parameters = _credential(device), parameters_for(model.card)

    class ScalingProver(CosineProver):
        def commit(self, probe: Floats) -> bytes:
            return self.commit_to([factor * y_i for y_i in quantise_probe(probe, parameters)])

    encrypted = EncryptedTemplate.from_bytes(held.share, parameters)
    ticket = new_ticket(device.link, _NAME, "verify")
    login = held.login(
        ScalingProver(encrypted, parameters, Masks.draw(parameters)),
        Binding(parameters.suite, device.link.server_name, ticket.digest),
    )
    challenge = device.link.call(api.START_LOGIN, login.start(probe, held.counter + 1), ticket)
    decision = device.link.call(api.FINISH_LOGIN, login.finish(challenge), ticket)
    description = f"A thief alters the stolen device to scale a probe by {factor}"
    return Step(
        "scaled_probe", description, "accepted" if decision.accepted else "rejected", "rejected"
    )


def _replay(device: Device) -> Step:
    """The very clip that logged in without a prompt."""
    with Login(device, _NAME, FrameConverter(SAMPLE_RATE), prompt=True) as login:
        for block in blocks(_OWNER):
            if login.feed(block):
                break
        verdict = login.finish()
    description = f"Asked to read {login.prompt}, a thief replays the owner's login"
    outcome = "refused" if is_misreading(verdict.reason) else verdict.outcome
    return Step("replay", description, outcome, "refused")


def _credential(device: Device) -> Credential:
    return device.wallet(_NAME).read()[0]


def _server_bytes(server: Server) -> dict[str, int]:
    (row,) = server.database.rows(select(credentials, key_slots.c.wrapped).join(key_slots))
    return {
        "a random seed, encrypted": len(row.sealed_secret) + len(row.wrapped),
        "the device's public key": len(row.public_key),
    }
