import asyncio
from contextlib import asynccontextmanager
from functools import partial

import pytest

from support.satellites import as_pcm
from voxveil.audio.speech import read_speech
from voxveil.device.gallery.decision import Identification
from voxveil.device.gallery.stream import Stream
from voxveil.modelfile import BUILT_IN_FOLDER
from voxveil.wyoming.announcer import Announcer
from voxveil.wyoming.judge import Judge
from voxveil.wyoming.relay import Proxy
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
    """A gallery that keeps what it was asked about, and says that it was Zoë."""

    def __init__(self):
        self.heard = []

    def stream(self, rate, turns):
        return Stream(self, None, rate, 1, turns=turns, threshold=None)

    def identify(self, speech, threshold):
        return self.judge(speech)

    def judge(self, speech):
        self.heard.append(speech)
        return Identification("identified", "Zoë")


@pytest.fixture
def witness():
    return Witness()


@pytest.fixture
def proxy(witness):
    """Starts a proxy in this process, and gives its URI and its announcements."""

    @asynccontextmanager
    async def start(upstream, *publishers, uri="tcp://127.0.0.1:0"):
        announced, ready = [], asyncio.Queue()
        announcer = Announcer(
            lambda _: Judge(witness), publishers, lambda each: announced.append(each.fields())
        )
        handlers = [(Address.parse(uri), Proxy(Address.parse(upstream), announcer).handle)]
        tell = partial(asyncio.get_running_loop().call_soon_threadsafe, ready.put_nowait)
        serving = asyncio.create_task(serve(handlers, announcer, tell))
        try:
            yield (await ready.get())[0], announced
        finally:
            serving.cancel()
            await asyncio.wait([serving])

    return start
