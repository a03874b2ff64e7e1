import asyncio
from contextlib import asynccontextmanager

import pytest

from support.satellites import as_pcm
from voxveil.audio.speech import read_speech
from voxveil.modelfile import BUILT_IN_FOLDER
from voxveil.wyoming.announcement import Finding
from voxveil.wyoming.announcer import Announcer
from voxveil.wyoming.service import serve
from voxveil.wyoming.wire import Address


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def samples():
    """Two and a half seconds of synthetic speech."""
    return read_speech(BUILT_IN_FOLDER / "demo/owner-1.ogg").samples[:40000]


@pytest.fixture(scope="session")
def pcm(samples):
    return as_pcm(samples)


class Witness:
    """A judge that keeps what it was given, and says that it was Zoë."""

    enrolling = False

    def __init__(self):
        self.heard = []

    def judge(self, speech):
        self.heard.append(speech)
        return Finding("identified", "The speaker is Zoë.", "Zoë")


@pytest.fixture
def witness():
    return Witness()


@pytest.fixture
def proxy(witness):
    """Starts a proxy in this process, and gives its URI and its announcements."""

    @asynccontextmanager
    async def start(upstream, *publishers, uri="tcp://127.0.0.1:0"):
        announced, ready = [], asyncio.Queue()
        announcer = Announcer(witness, publishers, lambda each: announced.append(each.fields()))
        addresses = Address.parse(uri), Address.parse(upstream)
        serving = asyncio.create_task(serve(*addresses, announcer, ready.put_nowait))
        try:
            yield await ready.get(), announced
        finally:
            serving.cancel()
            await asyncio.wait([serving])

    return start
