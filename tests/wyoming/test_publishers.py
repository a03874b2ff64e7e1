import asyncio
import getpass
import json
import os
import queue
import shutil
import subprocess
from contextlib import closing, contextmanager, suppress

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from support.environment import require
from support.satellites import command, listening, upstream, webhook
from support.servers import free_port
from voxveil.errors import InvalidInputError, UnavailableError
from voxveil.wyoming import publishers
from voxveil.wyoming.publishers import Mqtt, Webhook

pytestmark = pytest.mark.anyio

PASSWORD, QUOTED_PASSWORD = "p@ss#secret", "p%40ss%23secret"


@pytest.fixture
def broker(tmp_path):
    """A port, and a way to run a Mosquitto there that wants a password."""
    program = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    require(program and shutil.which("mosquitto_passwd"), "Mosquitto")
    port, passwords, settings = free_port(), tmp_path / "passwords", tmp_path / "mosquitto.conf"
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "home", PASSWORD], check=True)
    settings.write_text(
        f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\npassword_file {passwords}\n"
    )

    @contextmanager
    def running():
        with subprocess.Popen([program, "-c", settings], stderr=subprocess.PIPE) as process:
            try:
                assert any(b" running" in line for line in process.stderr)
                yield
            finally:
                process.terminate()

    return port, running


@contextmanager
def subscribed(port):
    messages = queue.Queue()
    client = Client(CallbackAPIVersion.VERSION2)
    client.username_pw_set("home", PASSWORD)
    client.on_connect = lambda *_: client.subscribe("house/#")
    client.on_subscribe = lambda *_: messages.put("subscribed")
    client.on_message = lambda _, __, message: messages.put(message)
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        assert messages.get(timeout=30) == "subscribed"
        yield messages
    finally:
        client.disconnect()
        client.loop_stop()


async def test_the_webhook_has_the_speaker_before_the_transcript_returns(proxy, pcm):
    async with (
        upstream() as stt,
        webhook(seconds=0.1) as (url, received),
        proxy(stt, Webhook(url)) as (uri, announced),
    ):
        await command(uri, pcm)
        assert received == announced
        assert received[0]["speaker"] == "Zoë"


async def test_failing_webhooks_cost_no_transcript_and_leak_no_secret(proxy, pcm, caplog):
    async with (
        upstream() as stt,
        webhook(status=500) as (broken, _),
        webhook(seconds=60) as (stuck, _),
        webhook() as (working, received),
    ):
        closed = f"http://127.0.0.1:{free_port()}/hook-secret"
        async with proxy(stt, *map(Webhook, [broken, stuck, closed, working])) as (uri, _):
            await command(uri, pcm)
    assert len(received) == 1
    for cause in ("status 500", "TimeoutError", "ConnectError"):
        assert cause in caplog.text
    assert "secret" not in caplog.text


async def test_mqtt_delivers_once_the_broker_is_up_and_nothing_stale(proxy, pcm, broker, caplog):
    port, running = broker
    mqtt = Mqtt(f"mqtt://home:{QUOTED_PASSWORD}@127.0.0.1:{port}/house/speaker")
    async with upstream() as stt, proxy(stt, mqtt) as (uri, announced):
        await command(uri, pcm)
        assert "not connected" in caplog.text
        with running(), subscribed(port) as messages:
            while caplog.text:
                caplog.clear()
                await asyncio.sleep(0.5)
                await command(uri, pcm)
            message = messages.get(timeout=30)
            assert (message.topic, json.loads(message.payload)) == ("house/speaker", announced[-1])
            with subscribed(port) as later, pytest.raises(queue.Empty):
                later.get(timeout=0.2)


async def test_a_message_that_the_broker_lost_is_not_sent_again_later(monkeypatch):
    monkeypatch.setattr(publishers, "PUBLISH_SECONDS", 0.2)
    connections, delivered = [], []

    async def forgetful_broker(reader, writer):
        """Speaks just enough MQTT, and hangs up on the first message."""
        connections.append(writer)
        with suppress(EOFError, OSError), closing(writer):
            while True:
                kind, length = await reader.readexactly(2)
                body = await reader.readexactly(length)
                if kind == 0x10:
                    writer.write(b"\x20\x02\0\0")
                elif kind >> 4 != 3 or writer is connections[0]:
                    return
                else:
                    delivered.append(body[5:])
                    writer.write(b"\x40\x02" + body[3:5])

    async def attempt(message):
        await asyncio.sleep(0.1)
        try:
            return await mqtt.publish(message) or "delivered"
        except UnavailableError as error:
            return str(error)

    async with listening(forgetful_broker) as address:
        mqtt = Mqtt(f"mqtt://{address}/t")
        while "not connected" in (said := await attempt("stale")):
            pass
        assert "did not confirm" in said
        while await attempt("fresh") != "delivered":
            pass
        await asyncio.sleep(2)  # in which paho would have reconnected
        await mqtt.close()
    assert set(delivered) == {b"fresh"}


async def test_the_webhook_goes_through_no_proxy_from_the_environment(monkeypatch):
    async with webhook() as (url, received), webhook() as (elsewhere, leaked):
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", elsewhere.partition("/api")[0])
        await (publisher := Webhook(url)).publish("{}")
        await publisher.close()
    assert (received, leaked) == ([{}], [])


async def test_a_wrong_mqtt_password_is_named_but_not_shown(broker):
    port, running = broker
    with running():
        mqtt, message = Mqtt(f"mqtt://home:wrong-secret@127.0.0.1:{port}"), ""
        while "authorized" not in message:
            await asyncio.sleep(0.1)
            with pytest.raises(UnavailableError) as refusal:
                await mqtt.publish("{}")
            message = str(refusal.value)
        await mqtt.close()
    assert "secret" not in message


@pytest.mark.parametrize(
    ("publisher", "url"),
    [
        (Webhook, "homeassistant.local/secret"),
        (Webhook, "http://host:secret/"),
        (Mqtt, "http://user:secret@host"),
        (Mqtt, "mqtt://user:secret#1@host"),
        (Mqtt, "mqtt://user:secret@host/house/+"),
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(publisher, url):
    with pytest.raises(InvalidInputError) as refusal:
        publisher(url)
    assert "secret" not in str(refusal.value)
