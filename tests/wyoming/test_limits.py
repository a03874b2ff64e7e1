"""The limits in docs/home-assistant.md, at their real values."""

import asyncio
import json
import threading
from collections import Counter
from contextlib import AsyncExitStack

import pytest
from wyoming.audio import AudioStop
from wyoming.client import AsyncClient

from support.caps import capped
from support.satellites import command, listening, proxy_process, speak, upstream
from voxveil.wyoming import announcer
from voxveil.wyoming.command import MAX_BACKLOG_BYTES
from voxveil.wyoming.relay import MAX_UNANSWERED
from voxveil.wyoming.service import MAX_CONNECTIONS
from voxveil.wyoming.wire import MAX_EVENT_BYTES, Address, read_event

pytestmark = pytest.mark.anyio


async def echo(reader, writer):
    while data := await reader.read(1 << 16):
        writer.write(data)
    writer.close()


async def first_reply(uri, sent):
    reader, writer = await Address.parse(uri).connect()
    writer.write(sent)
    event, raw = await read_event(reader)
    writer.transport.abort()
    return event.data["text"] if event.type == "error" else raw


def event_of(size):
    line = b'{"type": "x", "payload_length": %9d}\n'
    return line % (length := size - len(line % 0)) + bytes(length)


async def test_an_event_and_its_first_line_pass_up_to_their_limits(proxy):
    longest_line = b'{"type": "x"}'.ljust(64 << 10) + b"\n"
    async with listening(echo) as address, proxy(f"tcp://{address}") as (uri, _):
        for sent in (event_of(MAX_EVENT_BYTES), longest_line):
            assert await first_reply(uri, sent) == sent
        assert "4 MiB" in await first_reply(uri, event_of(MAX_EVENT_BYTES + 1)[:100])
        assert "64 KiB" in await first_reply(uri, b" " + longest_line)


async def test_audio_that_piles_up_is_passed_on_but_not_kept(proxy, witness, pcm, monkeypatch):
    monkeypatch.setattr(announcer, "IDENTIFY_SECONDS", 200)
    judging, released, judge = threading.Event(), threading.Event(), witness.judge
    witness.judge = lambda speech: (judging.set(), released.wait(), judge(speech))[-1]
    flood = bytes(MAX_BACKLOG_BYTES + (2 << 20))
    async with upstream() as stt, proxy(stt) as (uri, announced):
        first = asyncio.create_task(command(uri, pcm))
        await asyncio.to_thread(judging.wait)
        async with AsyncClient.from_uri(uri) as client:
            try:
                await speak(client, flood * 2, shape=(384_000, 4, 8), chunk=1 << 20)
            finally:
                released.set()
            await client.write_event(AudioStop().event())
            assert (await client.read_event()).type == "transcript"
        await first
        await command(uri, pcm)
    assert Counter(each["reason"] for each in announced) == {None: 2, "unavailable": 1}


async def test_every_connection_can_hold_its_commands_in_little_memory(
    pcm, model_folder, monkeypatch
):
    async def never_answer(reader, writer):
        while await reader.read(1 << 20):
            pass
        writer.close()

    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each core would add to the memory
    cap = capped(megabytes=600, cpu_seconds=60)
    async with (
        listening(never_answer) as address,
        proxy_process(f"tcp://{address}", "--json", preexec_fn=cap) as (uri, process),
        AsyncExitStack() as stack,
    ):
        *clients, one_too_many = [
            await stack.enter_async_context(AsyncClient.from_uri(uri))
            for _ in range(MAX_CONNECTIONS + 1)
        ]
        assert "64 connections" in (await one_too_many.read_event()).data["text"]
        reasons = set()
        for _ in range(MAX_UNANSWERED):
            for client in clients:
                await speak(client, pcm * 12, chunk=1 << 20)
                await client.write_event(AudioStop().event())
            reasons |= {json.loads(await process.stdout.readline())["reason"] for _ in clients}
        assert reasons <= {"no_gallery", "timeout", "unavailable"}
        await speak(clients[0], b"")
        assert "8 unanswered" in (await clients[0].read_event()).data["text"]
