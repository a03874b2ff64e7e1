"""Made-up voices, for testing protocols and servers without audio or a network of weights."""

import time

import numpy as np

from voxveil import Client
from voxveil.api.bearers import Bearer
from voxveil.api.logins import FINISH_LOGIN, START_LOGIN
from voxveil.audio.speech import Speech
from voxveil.cards import CAMPPLUS
from voxveil.device.attempt import draw_digits
from voxveil.modelfile import ModelFile
from voxveil.schemes.envelope import Binding
from voxveil.schemes.login.scheme import ZK_COSINE


class EchoModel:
    """Stands in for the default model. A recording's samples are its embedding."""

    def __init__(self, card=CAMPPLUS):
        self.card, self.file = card, ModelFile(card)

    def probe(self, speech):
        return speech.samples / np.linalg.norm(speech.samples)

    def template(self, probes):
        return np.mean(probes, axis=0)

    def score(self, template, probe):
        return float(template @ probe / np.linalg.norm(template))


def voice(number):
    """Ten seconds of one made-up speaker. Two numbers are strangers to each other."""
    return Speech(np.random.default_rng(number).standard_normal(CAMPPLUS.dimension), 10.0)


def echo_client(*arguments, **options):
    """A real Client whose default model is an EchoModel."""
    client = Client(*arguments, **options)
    client._device.models._loaded[CAMPPLUS.name] = EchoModel()
    return client


class ManualLogin:
    """A login with a client's credential whose two requests the test sends when it likes."""

    def __init__(self, client, name, speech, counter=None, *, ticket=None, digits=""):
        self.link, model = client._device.link, EchoModel()
        self.credential = held = wallet_of(client, name).read()[0]
        self.ticket = Bearer.parse(ticket or client.ticket(name, "verify"))
        self.device = held.login(
            ZK_COSINE.prover(model, held.share),
            Binding(ZK_COSINE.suite(CAMPPLUS), self.link.server_name, self.ticket.digest, digits),
        )
        if counter is None:
            counter = max(held.counter + 1, time.time_ns() // 10**6)
            wallet_of(client, name).put_first(held.model_copy(update={"counter": counter}))
        self.first = self.device.start(model.probe(speech), counter)

    def start(self, message=None):
        challenge = self.link.call(START_LOGIN, message or self.first, self.ticket)
        self.third = self.device.finish(challenge)
        return self

    def finish(self):
        self.decision = self.link.call(FINISH_LOGIN, self.third, self.ticket)
        return self.decision.accepted


def draw(client, name, ticket=None, *, misread=False):
    """The digits that the server shows to the client's credential."""
    ticket = Bearer.parse(ticket or client.ticket(name, "verify"))
    return draw_digits(client._link, wallet_of(client, name).read()[0], ticket, misread=misread)


def wallet_of(client, name):
    return client._device.wallet(name)
