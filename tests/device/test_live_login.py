"""Logins from frames and from the microphone, with a real person's digits."""

import asyncio
import json
import threading

import numpy as np
import pytest
from typer.testing import CliRunner

from support.microphones import playing
from support.prompts import spoken
from voxveil import Client
from voxveil.api.logins import FINISH_LOGIN
from voxveil.cli.app import app
from voxveil.errors import InvalidInputError, ModelUnavailableError

RATE, DIGITS, SLIP = 16000, "407219583", "407291538"

pytestmark = pytest.mark.usefixtures("model_folder", "prompt_models")


@pytest.fixture
def say(speech_folder):
    return lambda digits, speaker="jackson": np.pad(
        spoken(speech_folder, digits, speaker), (RATE // 2, 4 * RATE)
    )


@pytest.fixture
def client(say, monkeypatch):
    """Alice is enrolled. The draw is fixed, so that the tests do not depend on luck."""
    monkeypatch.setattr("voxveil.server.prompts._draw", lambda: DIGITS)
    with Client() as client:
        client.enroll("alice", [(say(d), RATE) for d in ("1234567890", "9876543210", "5061728394")])
        yield client


def frames_of(samples, size=641):
    """PCM bytes, cut in mid-sample."""
    pcm = np.int16(samples * 32767).tobytes()
    return [pcm[at : at + size] for at in range(0, len(pcm), size)]


def run(client, samples, **options):
    """The verdict, and the seconds that were fed."""
    with client.login("alice", rate=RATE, **options) as login:
        fed = next((n for n, frame in enumerate(frames_of(samples)) if login.feed(frame)), None)
        return login.finish(), fed and fed * 641 / 2 / RATE


def failures(client):
    return client.export("alice").recent_failures


def test_without_a_prompt_it_ends_by_itself_at_any_rate(client, say):
    verdict, seconds = run(client, say("2580147369"))
    assert verdict
    assert 2 < seconds < 8
    with client.login("alice", rate=8000, channels=2) as login:
        assert (login.prompt, login.seconds_needed) == (None, 4)
        assert login.feed(np.tile(say("2580147369")[::2, None], 2))
        assert login.feed(b"ignored")
        assert login.finish() is login.finish()
        assert login.verdict
    assert run(client, say("2580147369", "george"))[0].outcome == "rejected"


def test_a_reading_ends_after_its_last_digit(client, say):
    reading = say(DIGITS)
    verdict, seconds = run(client, reading, prompt=True)
    assert verdict
    assert -0.2 < seconds - (len(reading) / RATE - 4) < 0.6


def test_a_recording_of_the_owner_is_not_enough(client, say):
    client.require_prompt()
    recording = say("2580147369")
    assert run(client, recording)[0].reason == "misread"
    assert run(client, recording, prompt=False)[0].reason == "prompt_required"
    assert client.verify("alice", (recording, RATE)).reason == "prompt_required"
    with playing(recording) as card:
        assert client.verify("alice").reason == "prompt_required"
    assert (card.last_delivery, failures(client)) == (None, 0)
    both = np.concatenate([recording[: -4 * RATE], say(DIGITS, "george")])
    assert run(client, both)[0].outcome == "rejected"
    waiver = client.ticket("alice", "verify", prompt="waived")
    assert run(client, recording, prompt=True, ticket=waiver)[0]


def test_cancels_and_silence_are_free_and_slips_are_limited(client, say):
    for _ in range(12):
        with client.login("alice", rate=RATE, prompt=True) as login:
            assert login.prompt == DIGITS
        with pytest.raises(InvalidInputError, match="ended"):
            login.finish()
        assert run(client, np.zeros(RATE), prompt=True)[0].reason == "silence"
    slip = say("4072")[: -3 * RATE]
    reasons = [run(client, slip, prompt=True)[0].reason for _ in range(10)]
    assert reasons == ["misread"] * 9 + ["too_many_misreadings"]
    with client.login("alice", rate=RATE, prompt=True) as login:
        assert (login.prompt, login.verdict.outcome, login.feed(b"")) == (None, "locked", True)
    assert failures(client) == 0


def test_the_microphone_offers_three_readings(client, say):
    def verify(*readings):
        shown, waiting = [], iter(readings)

        def show(digits, advice):
            shown.append((digits, "again" in advice))
            card._samples = say(next(waiting))

        with playing([]) as card:
            return client.verify("alice", show_prompt=show), shown

    verdict, shown = verify(SLIP, DIGITS)
    assert (verdict.outcome, shown) == ("accepted", [(DIGITS, False), (DIGITS, True)])
    verdict, shown = verify(SLIP, SLIP, SLIP)
    assert (verdict.reason, len(shown), failures(client)) == ("misread", 3, 0)


def test_the_command_prompts_by_default(client, say):
    def command(samples, *arguments):
        with playing(samples):
            result = CliRunner().invoke(app, [*arguments, "--json"])
        return json.loads(result.stdout), result.stderr

    result, remarks = command(say(DIGITS), "verify", "alice")
    assert result["outcome"] == "accepted"
    assert "4 0 7   2 1 9   5 8 3" in remarks
    assert command(say(SLIP), "verify", "alice", "--no-prompt")[0]["outcome"] == "accepted"
    assert command([], "configure", "--require-prompt")[0]["require_prompt"]
    assert command(say(SLIP), "verify", "alice", "--no-prompt")[0]["reason"] == "prompt_required"


def test_it_listens_before_the_models_have_loaded(client, say, monkeypatch):
    models, load = client._device.models, client._device.models.load

    def slow(*arguments):
        assert heard.wait(60)
        return load(*arguments)

    heard, reading = threading.Event(), say(DIGITS)
    monkeypatch.setattr(models, "load", slow)
    with client.login("alice", rate=RATE, prompt=True) as login:
        assert not login.feed(reading[: RATE - 1])
        heard.set()
        assert login.feed(reading[RATE - 1 :])
        assert login.finish()


def test_a_missing_encoder_is_an_error_and_never_a_login_without_the_prompt(
    client, say, monkeypatch, tmp_path
):
    for name in ("XDG_CACHE_HOME", "HF_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.raises(ModelUnavailableError, match="--no-prompt"):
        run(client, say(DIGITS), prompt=True)


def test_a_slow_server_does_not_stall_an_event_loop(client, say, monkeypatch):
    """Each request waits for the loop, and so would never end if it were made on it."""
    call, operations = client._link.call, []

    async def log_in():
        def slow(operation, *arguments):
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result(20)
            operations.append(operation)
            return call(operation, *arguments)

        loop = asyncio.get_running_loop()
        monkeypatch.setattr(client._link, "call", slow)
        async with client.login("alice", rate=RATE, prompt=True) as login:
            assert login.prompt == DIGITS
            for frame in frames_of(say(DIGITS), 3200):
                if await login.afeed(frame):
                    break
            return await login.afinish()

    assert asyncio.run(log_in())
    assert operations[-1] is FINISH_LOGIN


def test_a_cancel_during_the_embedding_sends_nothing(client, say, monkeypatch):
    model = client._device.models.load("campplus")
    probe = model.probe
    with client.login("alice", rate=RATE, prompt=True) as login:
        monkeypatch.setattr(model, "probe", lambda speech: (login.close(), probe(speech))[1])
        assert login.feed(say(DIGITS))
        with pytest.raises(InvalidInputError, match="ended"):
            login.finish()
    assert [event.event for event in client.events()] == ["enrolled"]
