import asyncio
import gc
import json
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from wyoming.asr import Transcript
from wyoming.audio import AudioChunk, AudioStop
from wyoming.client import AsyncClient
from wyoming.info import Describe, Info

from support.satellites import (
    INFO,
    as_pcm,
    command,
    listening,
    speak,
    transcript_of,
    upstream,
)
from support.servers import free_port
from voxveil.device.gallery.stream import COMMAND_SECONDS
from voxveil.errors import InvalidInputError, UnavailableError
from voxveil.wyoming import announcer, relay, service
from voxveil.wyoming.command import Command
from voxveil.wyoming.wire import Address, read_event

pytestmark = pytest.mark.anyio


async def test_describe_gives_the_upstreams_info_under_its_own_name(proxy, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    async with upstream() as stt, proxy(stt, uri=f"unix://{path}") as (uri, announced):
        async with AsyncClient.from_uri(uri) as client:
            await client.write_event(Describe().event())
            own = replace(INFO, asr=[replace(INFO.asr[0], name="Voxveil with digest")])
            assert Info.from_event(await client.read_event()) == own
        assert not announced


async def test_events_pass_byte_for_byte_even_after_a_half_close(proxy):
    async def echo(reader, writer):
        writer.write(await reader.read())
        writer.close()

    sent = b'{ "type":"future", "x":1, "data":{"a":"\\ud800"}, "payload_length":3}\n\0\n\xff'
    async with listening(echo) as address, proxy(f"tcp://{address}") as (uri, _):
        reader, writer = await Address.parse(uri).connect()
        writer.write(b'{"type": "select-program", "data": {"name": "Voxveil with digest"}}\n')
        writer.write(sent)
        writer.write_eof()
        assert await reader.read() == sent
        writer.close()


async def test_the_announcement_has_the_stored_format(proxy, pcm):
    stored = json.loads((Path(__file__).parent / "samples/announcement-1.json").read_bytes())
    async with upstream() as stt, proxy(stt) as (uri, announced):
        await command(uri, pcm)
    assert announced == [stored | {"time": announced[0]["time"]}]


async def test_streamed_transcripts_keep_their_order_over_several_commands(proxy, pcm):
    async with (
        upstream(streaming=True) as stt,
        proxy(stt) as (uri, announced),
        AsyncClient.from_uri(uri) as client,
    ):
        for count in range(2):
            await speak(client, pcm)
            assert (await client.read_event()).type == "transcript-start"
            assert (await client.read_event()).type == "transcript-chunk"
            assert len(announced) == count
            await client.write_event(AudioStop().event())
            assert (await client.read_event()).data["text"] == transcript_of(pcm)
            assert len(announced) == count + 1
            assert (await client.read_event()).type == "transcript-stop"
    assert not any(each["overlapping"] for each in announced)


async def test_an_upstream_that_ends_the_command_itself_still_gets_a_speaker(proxy, pcm):
    async def impatient(reader, writer):
        heard = 0
        while heard < len(pcm):
            heard += len((await read_event(reader))[0].payload or b"")
        writer.write(b'{"type": "transcript", "data": {"text": "early"}}\n')
        writer.close()

    async with (
        listening(impatient) as address,
        proxy(f"tcp://{address}") as (uri, announced),
        AsyncClient.from_uri(uri) as client,
    ):
        await speak(client, pcm)
        assert Transcript.from_event(await client.read_event()).text == "early"
        assert [each["speaker"] for each in announced] == ["Zoë"]


async def test_commands_that_overlap_are_marked_and_an_abandoned_one_is_forgotten(proxy, pcm):
    async with upstream(streaming=True) as stt, proxy(stt) as (uri, announced):

        async def whole_command():
            async with AsyncClient.from_uri(uri) as client:
                await speak(client, pcm)
                await client.write_event(AudioStop().event())
                while (await client.read_event()).type != "transcript":
                    pass

        async with AsyncClient.from_uri(uri) as abandoned:
            await speak(abandoned, pcm)
            await abandoned.read_event(), await abandoned.read_event()
            await whole_command()
        await asyncio.sleep(0.3)
        await whole_command()
    assert [each["overlapping"] for each in announced] == [True, False]


@pytest.mark.parametrize(("speaks_again", "judgements"), [(False, 1), (True, 2)])
async def test_a_pause_is_used_for_judging_but_later_words_count(
    proxy, witness, pcm, speaks_again, judgements
):
    async with upstream() as stt, proxy(stt) as (uri, _), AsyncClient.from_uri(uri) as client:
        await speak(client, pcm)
        while not witness.heard:
            await client.write_event(AudioChunk(16000, 2, 1, bytes(6400)).event())
            await asyncio.sleep(0.1)
        await client.write_event(AudioChunk(16000, 2, 1, pcm * speaks_again).event())
        await client.write_event(AudioStop().event())
        await client.read_event()
    assert len(witness.heard) == judgements
    assert witness.heard[-1].seconds == pytest.approx(2.3 * judgements, rel=0.2)


@pytest.mark.parametrize("shape", [(16000, 1, 1), (16000, 3, 2), (48000, 4, 1), (32000, 2, 2)])
async def test_other_formats_give_the_same_speech(proxy, witness, samples, pcm, shape):
    rate, width, channels = shape
    loud = samples / np.abs(samples).max() * 0.9
    raised = np.fft.irfft(np.fft.rfft(loud), len(loud) * rate // 16000) * rate / 16000
    whole = (np.repeat(raised, channels) * 2**31).astype("<i4")
    octets = whole.view(np.uint8).reshape(-1, 4)[:, 4 - width :] ^ (128 * (width == 1))
    async with upstream() as stt, proxy(stt) as (uri, _):
        await command(uri, as_pcm(loud))
        await command(uri, octets.tobytes(), shape=shape, chunk=4999)
    usual, other = witness.heard[0], witness.heard[-1]
    # In 8 bits, a short pause may count as a gap between words.
    assert other.seconds == pytest.approx(usual.seconds, abs=0.25 if width == 1 else 0.15)
    assert np.corrcoef(usual.samples[:8000], other.samples[:8000])[0, 1] > 0.99


async def test_a_long_command_passes_whole_but_only_its_start_is_kept(proxy, witness, pcm):
    async with upstream() as stt, proxy(stt) as (uri, _):
        await command(uri, pcm * 40, chunk=len(pcm))
    assert witness.heard[-1].seconds == COMMAND_SECONDS


async def test_unusable_audio_is_announced_with_its_reason(proxy, pcm):
    async with upstream() as stt, proxy(stt) as (uri, announced):
        await command(uri, bytes(64000))
        await command(uri, b"")
        await command(uri, pcm, shape=(0, 2, 1))
    assert {(each["outcome"], each["speaker"]) for each in announced} == {("unusable_audio", None)}
    assert announced[-1]["reason"] == "format"


@pytest.mark.parametrize(
    ("error", "reason"),
    [(UnavailableError("No server."), "unavailable"), (KeyError("key"), "error")],
)
async def test_the_transcript_survives_a_failed_identification(proxy, witness, pcm, error, reason):
    def fail(speech):
        raise error

    witness.judge = fail
    async with upstream() as stt, proxy(stt) as (uri, announced):
        await command(uri, pcm)
    assert [(each["outcome"], each["reason"]) for each in announced] == [("error", reason)]
    assert "key" not in announced[0]["message"]


async def test_the_transcript_survives_a_stuck_identification(proxy, witness, pcm, monkeypatch):
    monkeypatch.setattr(announcer, "IDENTIFY_SECONDS", 0.1)
    released = threading.Event()
    witness.judge = lambda speech: released.wait()
    try:
        async with upstream() as stt, proxy(stt) as (uri, announced):
            await command(uri, pcm)
    finally:
        released.set()
    assert [each["reason"] for each in announced] == ["timeout"]


async def test_a_missing_upstream_is_named(proxy):
    stt = f"tcp://127.0.0.1:{free_port()}"
    async with proxy(stt) as (uri, _), AsyncClient.from_uri(uri) as client:
        assert stt in (await client.read_event()).data["text"]


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        (b"GET / HTTP/1.1\r\n", "protocol"),
        (b"[" * 50000 + b"\n", "protocol"),
        (b'{"type": "audio-chunk", "payload_length": 99999999999}\n', "too_large"),
    ],
    ids=["http", "nested", "huge"],
)
async def test_a_bad_client_gets_an_error_and_harms_no_other(proxy, pcm, sent, code):
    async with upstream() as stt, proxy(stt) as (uri, _):
        reader, writer = await Address.parse(uri).connect()
        writer.write(sent)
        assert (await read_event(reader))[0].data["code"] == code
        writer.close()
        await command(uri, pcm)


async def test_connections_are_limited_and_idle_ones_closed(proxy, pcm, monkeypatch):
    monkeypatch.setattr(service, "MAX_CONNECTIONS", 1)
    monkeypatch.setattr(relay, "IDLE_SECONDS", 1)
    async with upstream() as stt, proxy(stt) as (uri, _):
        async with AsyncClient.from_uri(uri) as idle, AsyncClient.from_uri(uri) as second:
            assert (await second.read_event()).data["code"] == "unavailable"
            assert await idle.read_event() is None
        await command(uri, pcm)


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | st.floats() | st.text(max_size=3), st.lists
)
_KEYS = st.sampled_from(["type", "data", "data_length", "payload_length"])
_HEADERS = st.dictionaries(_KEYS, _VALUES) | _VALUES


@given(_HEADERS.map(lambda header: json.dumps(header).encode() + b"\n") | st.binary(), st.binary())
def test_any_bytes_are_an_event_or_a_clear_error(header, rest):
    async def read():
        reader = asyncio.StreamReader()
        reader.feed_data(header + rest)
        reader.feed_eof()
        return await read_event(reader)

    try:
        received = asyncio.run(read())
    except InvalidInputError:
        return
    assert (header + rest).startswith(received[1]) if received else not header + rest


def test_an_address_without_a_host_is_loopback():
    assert str(Address.parse("tcp://:10301")) == "tcp://127.0.0.1:10301"
    assert str(Address.parse("tcp://[::1]:1")) == "tcp://[::1]:1"


@pytest.mark.parametrize("uri", ["localhost:1", "tcp://host", "tcp://h:99999", "tcp://a..b:1", ""])
def test_a_bad_address_is_refused(uri):
    with pytest.raises(InvalidInputError, match="tcp://HOST:PORT"):
        Address.parse(uri)


async def test_no_audio_outlives_its_connection(proxy, pcm):
    def commands():
        return {each for each in gc.get_objects() if type(each) is Command}

    earlier = commands()  # captured logs can hold those of other tests
    gc.disable()  # so that audio held by a reference cycle would show
    try:
        async with upstream() as stt, proxy(stt) as (uri, _):
            for audio in (pcm, bytes(64000)) * 3:
                await command(uri, audio)
            await asyncio.sleep(0.3)
            assert commands() == earlier
    finally:
        gc.enable()
