"""A server and stand-in voices for an application's own tests. No model, microphone or port.

There is no switch that a real server could have turned on. `FakeServer` reads no settings and
makes its own database and keys, so its tickets and tokens are good nowhere else. Its voices are
vectors that go through the real protocol, under a model that no real server allows.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import httpx
import numpy as np
from anyio.from_thread import start_blocking_portal

from voxveil._util.arrays import Floats
from voxveil._util.names import exact_name
from voxveil._util.settings import PathLike
from voxveil._util.vault import Vault
from voxveil.api import logins as api
from voxveil.api.bearers import Bearer
from voxveil.audio.speech import Speech
from voxveil.cards import ModelCard
from voxveil.device.attempt import REFUSALS, Attempt, draw_digits, no_credential, refused
from voxveil.device.client import Client
from voxveil.device.context import Device
from voxveil.device.embedded_link import EmbeddedLink
from voxveil.device.model_cache import ModelCache
from voxveil.device.results import Enrolment, Verdict
from voxveil.device.storage import MemoryStorage
from voxveil.errors import NotFoundError
from voxveil.modelfile import ModelFile
from voxveil.models.contract import SpeakerModel
from voxveil.server.core import Server
from voxveil.server.http.app import create_app
from voxveil.server.policy import Policy

__all__ = ["FakeServer"]

_CARD = ModelCard(
    name="stand-in",
    kind="embedding",
    weights="stand-in",
    front_end="none",
    dimension=192,
    threshold=0.9,
)
_REQUESTS_A_SECOND = 1e6


class FakeServer:
    """The real server in this process, with one application. Use it in `with`.

    Give the back end `url`, `api_key` and an httpx client with `transport`, or else `client`.
    A voice is any text, by default the user's name, and different texts are strangers.
    """

    url = "http://voxveil.test"

    def __init__(self, application: str = "app", *, require_prompt: bool = False) -> None:
        with ExitStack() as resources:
            folder = resources.enter_context(TemporaryDirectory(prefix="voxveil-testing-"))
            self._server = server = Server(
                Path(folder, "fake.db"), Vault(), Policy(issuer=self.url)
            )
            server.catalogue.allow_model(_StandIn.file)
            app = create_app(server, _REQUESTS_A_SECOND)
            self._asgi = httpx.ASGITransport(app)
            # An event loop of its own serves both plain and async clients.
            loop = resources.enter_context(start_blocking_portal())
            resources.enter_context(
                loop.wrap_async_context_manager(app.router.lifespan_context(app))
            )
            _, key = server.applications.create_key(application, require_prompt=require_prompt)
            self._resources = resources.pop_all()
        self.api_key = key.text
        self.transport = httpx.MockTransport(partial(loop.call, self._answer))
        self.client: Client = self._new_device()
        self._devices = defaultdict[str | None, _StandInClient](self._new_device)

    def enroll(
        self,
        user: str | int,
        ticket: str | None = None,
        *,
        voice: str | None = None,
        device: str | None = None,
    ) -> Enrolment:
        """Enrol as a visitor's device would. Each `device` is another one, with that label."""
        speech = _speech(exact_name(user) if voice is None else voice)
        return self._devices[device].enroll(user, speech, ticket=ticket, replace=True, label=device)

    def login(
        self,
        user: str | int,
        ticket: str | None = None,
        *,
        voice: str | None = None,
        device: str | None = None,
        prompt: bool = True,
    ) -> Verdict:
        """Log in as a visitor's device would, reading the prompt unless the ticket waives it."""
        name, own = exact_name(user), self._devices[device]._device
        bearer = Bearer.parse(ticket or self.client.ticket(name, "verify"))
        details = own.link.call(api.DESCRIBE_TICKET, api.DescribeRequest(), bearer)
        wallet, model = own.wallet(name, bearer), _StandIn()
        if not (held := wallet.usable()):
            return no_credential(name)
        try:
            prompted = prompt and details.prompt != "waived"
            digits = draw_digits(own.link, held[0], bearer) if prompted else ""
            attempt = Attempt(own.link, wallet, held[0], model, bearer, digits)
            return attempt.send(model.probe(_speech(name if voice is None else voice)))
        except REFUSALS as error:
            return refused(error)

    def lock(self, user: str | int, *, device: str | None = None) -> None:
        """Let a stranger try until the user is locked. `client.unlock` undoes it."""
        while (verdict := self.login(user, voice="\0", device=device)).outcome == "rejected":
            pass
        if verdict.outcome != "locked":
            raise NotFoundError(verdict.message)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def _answer(self, request: httpx.Request) -> httpx.Response:
        reply = await self._asgi.handle_async_request(request)
        return httpx.Response(reply.status_code, headers=reply.headers, content=await reply.aread())

    def _new_device(self) -> "_StandInClient":
        return _StandInClient(EmbeddedLink(self._server, self.api_key))


class _StandIn:
    """A recording's samples are its embedding."""

    card, file = _CARD, ModelFile(_CARD)

    def probe(self, speech: Speech) -> Floats:
        return speech.samples

    def template(self, probes: Sequence[Floats]) -> Floats:
        return probes[0]

    def score(self, template: Floats, probe: Floats) -> float:
        return float(template @ probe)


class _StandInModels(ModelCache):
    def source_of(self, wanted: PathLike | None, bearer: Bearer | None = None) -> str:
        return _CARD.name

    def load(self, source: str, identity: str | None = None) -> SpeakerModel:
        return _StandIn()


class _StandInClient(Client):
    def __init__(self, link: EmbeddedLink) -> None:
        self._link = link
        self._device = Device(link, MemoryStorage(), _StandInModels(link, Path()))

    def close(self) -> None:
        """The server outlives its clients."""


def _speech(voice: str) -> Speech:
    seed = int.from_bytes(b"\1" + voice.encode())
    vector = np.random.default_rng(seed).standard_normal(_CARD.dimension, np.float32)
    return Speech(vector / np.linalg.norm(vector), seconds=10)
