"""The proxy's neighbours, on the wyoming library: satellites, a speech-to-text service, a hook."""

import asyncio
import hashlib
import hmac
import json
import time
import zlib
from contextlib import asynccontextmanager

import numpy as np
from wyoming.asr import Transcribe, Transcript, TranscriptChunk, TranscriptStart, TranscriptStop
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.event import Event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info
from wyoming.server import AsyncEventHandler

from support.environment import VOXVEIL
from support.signals import RATE, noise, reverberant, with_noise
from voxveil.audio.speech import read_speech

SECRET = "0123456789abcdef" * 2
_CREDIT = Attribution("Tests", "")
_MODEL = AsrModel("digest", _CREDIT, True, None, None, ["en"])
INFO = Info(asr=[AsrProgram("digest", _CREDIT, True, "Hashes what it hears", None, [_MODEL])])


def as_pcm(samples):
    return (np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes()


def in_a_room(path, seconds):
    """A command between two pauses, with 0.3 s of echo and noise at 15 dB. None is nobody's."""
    background = noise(10, 1, zlib.crc32(str(path and path.name).encode()))
    if path is None:
        return as_pcm(0.01 * background[: seconds * RATE])
    samples = np.pad(read_speech(path).samples[: seconds * RATE], (RATE // 2, RATE * 3 // 4))
    return as_pcm(with_noise(reverberant(samples, 0.3), background, 15))


def transcript_of(pcm):
    """The upstream transcribes audio as its hash, so one changed byte would show."""
    return f"héllo {hashlib.sha256(pcm).hexdigest()}"


class _Digest(AsyncEventHandler):
    def __init__(self, reader, writer, seconds, streaming):
        super().__init__(reader, writer)
        self._seconds, self._streaming = seconds, streaming
        self._audio = bytearray()

    async def handle_event(self, event):
        if Describe.is_type(event.type):
            await self.write_event(INFO.event())
        elif AudioStart.is_type(event.type):
            self._audio.clear()
            if self._streaming:
                await self.write_event(TranscriptStart().event())
                await self.write_event(TranscriptChunk("hél").event())
        elif AudioChunk.is_type(event.type):
            self._audio += event.payload or b""
        elif AudioStop.is_type(event.type):
            await asyncio.sleep(self._seconds)
            await self.write_event(Transcript(transcript_of(self._audio)).event())
            if self._streaming:
                await self.write_event(TranscriptStop().event())
            # The usual services hang up after each transcript.
            return self._streaming
        return True


@asynccontextmanager
async def listening(handler):
    """Serve on a free loopback port, and give `127.0.0.1:PORT`."""
    server = await asyncio.start_server(handler, "127.0.0.1", 0)
    try:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()


@asynccontextmanager
async def upstream(seconds=0.0, streaming=False):
    async def handle(reader, writer):
        try:
            await _Digest(reader, writer, seconds, streaming).run()
        except (OSError, EOFError):
            return
        finally:
            writer.close()  # older versions of the library leave that to the garbage collector

    async with listening(handle) as address:
        yield f"tcp://{address}"


@asynccontextmanager
async def webhook(status=200, seconds=0.0):
    """Gives its URL, and the list of the messages that it has taken in."""
    received = []

    async def handle(reader, writer):
        try:
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                assert b"content-type: application/json" in head
                body = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
                await asyncio.sleep(seconds)
                received.append(json.loads(body))
                writer.write(b"HTTP/1.1 %d X\r\nContent-Length: 0\r\n\r\n" % status)
        except (OSError, EOFError, asyncio.CancelledError):
            writer.close()

    async with listening(handle) as address:
        yield f"http://{address}/api/webhook/hook-secret", received


async def speak(client, pcm, shape=(16000, 2, 1), chunk=2048, live=False):
    """Send a command as Home Assistant does; if `live`, no faster than it was spoken."""
    await client.write_event(Transcribe(language="en").event())
    await client.write_event(AudioStart(*shape).event())
    started = time.monotonic()
    for at in range(0, len(pcm), chunk):
        if live:
            await asyncio.sleep(started + at / np.prod(shape) - time.monotonic())
        await client.write_event(AudioChunk(*shape, pcm[at : at + chunk]).event())


async def command(uri, pcm, **options):
    """Say one command, check its transcript, and give the seconds waited for it."""
    async with AsyncClient.from_uri(uri) as client:
        await speak(client, pcm, **options)
        stopped = time.perf_counter()
        await client.write_event(AudioStop().event())
        event = await client.read_event()
        waited = time.perf_counter() - stopped
    assert Transcript.from_event(event).text == transcript_of(pcm)
    return waited


def signed(payload, nonce, secret=SECRET):
    proof = hmac.new(secret.encode(), nonce + payload, "sha256").hexdigest()
    return Event("request", {"proof": proof}, payload)


async def ask(uri, action, pcm=None, secret=SECRET, **fields):
    """Make one request on the control channel, and give its reply."""
    async with AsyncClient.from_uri(uri) as client:
        nonce = bytes.fromhex((await client.read_event()).data["nonce"])
        payload = json.dumps({"version": 1, "action": action, **fields}).encode()
        await client.write_event(signed(payload, nonce, secret))
        if pcm is not None:
            await client.write_event(AudioChunk(16000, 2, 1, pcm).event())
            await client.write_event(AudioStop().event())
        return (await client.read_event()).data


@asynccontextmanager
async def proxy_process(stt, *options, **settings):
    """Runs `voxveil wyoming`, and gives its URI and its process."""
    arguments = "wyoming", "--uri", "tcp://:0", "--upstream", stt, *map(str, options)
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(*VOXVEIL, *arguments, **pipes | settings)
    try:
        said = b""
        while b"Listening on" not in said:
            line = await process.stderr.readline()
            assert line, said.decode()
            said += line
        yield said.split()[-1].decode(), process
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()
