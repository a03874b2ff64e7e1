"""The control channel's secret and limits. tests/home_assistant has its real client."""

import asyncio
import json
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from wyoming.client import AsyncClient
from wyoming.event import Event
from wyoming.info import Describe

from support.environment import run_voxveil
from support.satellites import SECRET, ask, signed
from voxveil import Client
from voxveil.errors import InvalidInputError
from voxveil.wyoming import control
from voxveil.wyoming.announcer import Announcer
from voxveil.wyoming.household import Household
from voxveil.wyoming.requests import (
    MAX_REQUEST_BYTES,
    Request,
    WrongSecretError,
    checked_secret,
    open_request,
)
from voxveil.wyoming.service import serve
from voxveil.wyoming.wire import Address, read_event

pytestmark = pytest.mark.anyio
KEY, NONCE = SECRET.encode(), bytes(16)
REMOVE = b'{"version": 1, "action": "remove", "name": "Ada"}'


@pytest.fixture
async def uri():
    """A control channel to a gallery that holds Ada."""
    with Client() as client:
        client.gallery().add_embeddings(["Ada"], np.ones((1, 192)))
        household, ready = Household(client.gallery()), asyncio.Queue()
        announcer = Announcer(household.judge_at, [], lambda _: None)
        handlers = [(Address.parse("tcp://:0"), control.Control(KEY, household, announcer).handle)]
        loop = asyncio.get_running_loop()
        serving = asyncio.create_task(
            serve(handlers, announcer, lambda at: loop.call_soon_threadsafe(ready.put_nowait, at))
        )
        yield (await ready.get())[0]
        serving.cancel()
        await asyncio.wait([serving])


@asynccontextmanager
async def challenged(uri):
    async with AsyncClient.from_uri(uri) as client:
        yield client, bytes.fromhex((await client.read_event()).data["nonce"])


async def refusal(uri, event_for):
    async with challenged(uri) as (client, nonce):
        await client.write_event(event_for(nonce))
        return (await client.read_event()).data.get("code")


async def test_nothing_is_told_or_changed_without_the_secret(uri):
    for action in ("status", "listen", "remove"):
        reply = await ask(uri, action, secret=SECRET[:-1], name="Ada")
        assert reply == {"code": "wrong_secret", "text": "The secret is not the proxy's."}
    async with challenged(uri) as (_, other):
        assert await refusal(uri, lambda _: signed(REMOVE, other)) == "wrong_secret"
    assert await refusal(uri, lambda _: Describe().event()) == "protocol"
    assert (await ask(uri, "status"))["speakers"] == ["Ada"]
    assert (await ask(uri, "remove", name="Ada"))["speakers"] == []


async def test_a_request_must_be_small_and_prompt(uri, monkeypatch):
    padded = REMOVE.ljust(MAX_REQUEST_BYTES)
    assert await refusal(uri, lambda nonce: signed(padded, nonce)) == "too_large"
    assert "speakers" in await ask(uri, "rename", name="Ada", new_name="𝄞" * 256)
    monkeypatch.setattr(control, "REQUEST_SECONDS", 0.01)
    async with challenged(uri) as (client, _):
        assert (await client.read_event()).data["code"] == "too_slow"


async def test_a_request_passes_up_to_its_last_byte(uri):
    async def reply_to(size):
        reader, writer = await Address.parse(uri).connect()
        nonce = bytes.fromhex((await read_event(reader))[0].data["nonce"])
        payload = b'{"version": 1, "action": "status"}'.ljust(size - 200)
        header = {"type": "request", "data": signed(payload, nonce).data}
        line = json.dumps(header | {"payload_length": len(payload)}).ljust(199)
        writer.write(f"{line}\n".encode() + payload)
        reply, _ = await read_event(reader)
        writer.close()
        return reply.data

    assert (await reply_to(MAX_REQUEST_BYTES))["speakers"] == ["Ada"]
    assert "16 KiB" in (await reply_to(MAX_REQUEST_BYTES + 1))["text"]


async def test_a_command_must_be_audio_and_come_to_an_end(uri, monkeypatch):
    listen = b'{"version": 1, "action": "listen"}'
    async with challenged(uri) as (client, nonce):
        await client.write_event(signed(listen, nonce))
        await client.write_event(Describe().event())
        assert (await client.read_event()).data["code"] == "protocol"
    monkeypatch.setattr(control, "COMMAND_SECONDS", 0.01)
    assert await refusal(uri, lambda nonce: signed(listen, nonce)) == "too_slow"


async def test_bad_requests_name_their_fault(uri):
    assert "version" in (await ask(uri, "status", version=2))["text"]
    assert "satellite" in (await ask(uri, "enroll", name="Bob"))["text"]
    assert "name" in (await ask(uri, "enroll", name="", satellite="hall"))["text"]
    assert (await ask(uri, "listen", bytes(32000)))["reason"] == "silence"


@pytest.mark.parametrize("secret", ["", "short"])
def test_the_channel_does_not_open_without_a_long_secret(secret):
    env = {"VOXVEIL_CONTROL_SECRET": secret}
    result = run_voxveil("wyoming", "--control", "tcp://:0", env=env, status=2)
    assert "VOXVEIL_CONTROL_SECRET" in result.stderr


def test_a_secret_is_one_line_of_the_least_length_without_its_spaces():
    assert checked_secret(f" {SECRET}\r\n") == KEY
    for secret in (f" {SECRET[1:]} ", f"{SECRET}\n{SECRET}", f"{SECRET}\udcff"):
        with pytest.raises(InvalidInputError, match="32 or more"):
            checked_secret(secret)


def test_the_stored_request_is_understood():
    """The integration and the proxy are upgraded apart. The secret protects nothing."""
    sample = json.loads((Path(__file__).parent / "samples/request-1.json").read_bytes())
    event = Event("request", {"proof": sample["proof"]}, sample["payload"].encode())
    request = open_request(event, sample["secret"].encode(), bytes.fromhex(sample["nonce"]))
    assert (request.action, request.name, request.satellite) == ("enroll", "Zoë", "hall")
    assert (request.more, request.allow_duplicate) == (True, True)


_VALUES = st.recursive(st.none() | st.booleans() | st.integers(0, 2) | st.text(), st.lists)
_FIELDS = st.dictionaries(st.sampled_from(sorted(Request.model_fields)), _VALUES, max_size=2)


@given(_FIELDS)
def test_a_signed_request_is_read_as_it_was_sent_or_refused(fields):
    sent = {"version": 1, "action": "status", **fields}
    try:
        request = open_request(signed(json.dumps(sent).encode(), NONCE), KEY, NONCE)
    except InvalidInputError:
        return
    assert request.model_dump(exclude_unset=True) == sent


@given(st.text(st.characters()), st.binary(min_size=1))
def test_a_proof_serves_for_its_own_payload_and_nonce_alone(text, extra):
    proof = signed(REMOVE, NONCE).data["proof"]
    for event, nonce in [
        (Event("request", {"proof": text}, REMOVE), NONCE),
        (Event("request", {"proof": proof}, REMOVE + extra), NONCE),
        (Event("request", {"proof": proof}, REMOVE), (b"\1" + extra + NONCE)[:16]),
    ]:
        with pytest.raises(WrongSecretError):
            open_request(event, KEY, nonce)
