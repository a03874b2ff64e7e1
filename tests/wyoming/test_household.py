"""`voxveil wyoming` with the real model and an encrypted gallery."""

import asyncio
import json

import numpy as np
import pytest

from support.environment import run_voxveil
from support.satellites import as_pcm, command, proxy_process, upstream, webhook
from support.servers import free_port
from support.signals import RATE, noise, reverberant, with_noise
from voxveil import Client
from voxveil.audio.speech import read_speech

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("model_folder")]


def across_a_room(path, seconds):
    samples = with_noise(reverberant(read_speech(path).samples, 0.3), noise(10, 1), 15)
    return as_pcm(samples[: seconds * RATE])


async def test_people_enrol_by_satellite_and_are_told_apart(voices, home):
    ada, bob, stranger = voices[:3]
    async with (
        upstream() as stt,
        webhook() as (url, received),
        proxy_process(stt, "--webhook", url, "--enroll", "Ada", "--json") as (uri, process),
    ):
        assert uri.startswith("tcp://127.0.0.1:")
        for clip in ada[:8]:
            await command(uri, across_a_room(clip, 3))
        outcomes = [each["outcome"] for each in received]
        assert outcomes[:4] == ["enrolling"] * 4
        assert outcomes.count("enrolled") == 1
        assert received[-1]["speaker"] == "Ada"

        # The running proxy sees what another process adds.
        heard = [(np.frombuffer(across_a_room(clip, 5), "<i2"), RATE) for clip in bob[:5]]
        with Client() as client:
            client.gallery().add("Bob", heard)
        await command(uri, across_a_room(bob[-1], 3))
        assert received[-1]["speaker"] == "Bob"
        for seconds in (1, 2, 3):
            await command(uri, across_a_room(stranger[seconds], seconds))
            assert received[-1]["outcome"] == "unknown"

        clips = [across_a_room(person[at], 3) for person in (ada, bob, stranger) for at in (8, 9)]
        await asyncio.gather(*(command(uri, clip, live=True) for clip in clips))
        speakers = sorted(str(each["speaker"]) for each in received[-6:])
        assert speakers == ["Ada", "Ada", "Bob", "Bob", "None", "None"]
        assert all(each["overlapping"] for each in received[-6:])

        process.terminate()
        printed, remarks = await process.communicate()
    assert process.returncode == 0
    assert sorted(map(json.loads, printed.splitlines()), key=str) == sorted(received, key=str)
    assert b"secret" not in remarks
    assert b"Traceback" not in remarks
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert across_a_room(ada[0], 3)[32000:32032] not in stored


async def test_transcription_works_while_the_gallerys_server_is_down(pcm):
    server = f"http://127.0.0.1:{free_port()}"
    options = "--server", server, "--api-key", f"vvk_{'1' * 16}_{'1' * 48}", "--json"
    async with upstream() as stt, proxy_process(stt, *options) as (uri, process):
        await command(uri, pcm)
        assert json.loads(await process.stdout.readline())["outcome"] == "error"


async def test_a_restart_with_an_enrolled_name_goes_on_identifying(voices):
    with Client() as client:
        client.gallery().add("Ada", voices[0][:3])
    async with (
        upstream() as stt,
        proxy_process(stt, "--enroll", " Ada ", "--json") as (uri, process),
    ):
        await command(uri, across_a_room(voices[0][5], 3))
        assert json.loads(await process.stdout.readline())["speaker"] == "Ada"


def test_a_proxy_in_front_of_itself_is_refused():
    result = run_voxveil("wyoming", "--upstream", "tcp://127.0.0.1:10301", status=2)
    assert "other than its upstream" in result.stderr
