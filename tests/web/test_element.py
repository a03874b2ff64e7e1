"""`<voxveil-login>` on a plain static site, without threads, when things go wrong."""

import base64
import json
import re
import secrets
from pathlib import Path

import httpx
import pytest
from nacl.signing import SigningKey
from sqlalchemy import update

from support.browser import attempt, configure, embed_in, new_ticket, static_site
from support.servers import ServerProcess, free_port, wait_until
from support.signals import DEMO
from support.voices import echo_client, voice
from voxveil.api.logins import MAX_DEVICES
from voxveil.audio.speech import read_speech
from voxveil.models.loading import load_model
from voxveil.schemes.login.scheme import ZK_COSINE
from voxveil.server.store.tables import credentials

SAMPLE = json.loads((Path(__file__).parent / "samples/credential-1.json").read_bytes())

# The sample leaves out the two binary fields, which depend on the model.
STORE_CREDENTIAL = """async ({ database, version, store, record, points, seed }) => {
    const pkcs8 = Uint8Array.of(48, 46, 2, 1, 0, 48, 5, 6, 3, 43, 101, 112, 4, 34, 4, 32, ...seed);
    const signingKey = await crypto.subtle.importKey("pkcs8", pkcs8, "Ed25519", false, ["sign"]);
    const opening = indexedDB.open(database, version);
    opening.onupgradeneeded = () => opening.result
        .createObjectStore(store, { keyPath: "id" }).createIndex("account", "account");
    await new Promise((resolve) => (opening.onsuccess = resolve));
    const transaction = opening.result.transaction(store, "readwrite");
    transaction.objectStore(store).put({ ...record, signingKey, points: Uint8Array.from(points) });
    await new Promise((resolve) => (transaction.oncomplete = resolve));
}"""
READ_CREDENTIALS = """async () => {
    const done = (request) => new Promise((resolve) => (request.onsuccess = resolve))
        .then(() => request.result);
    const store = (await done(indexedDB.open("voxveil"))).transaction("credentials");
    const records = await done(store.objectStore("credentials").getAll());
    return records.map((record) => ({
        ...record, points: record.points.length, signingKey: record.signingKey.extractable,
    }));
}"""
# Lets a test see whether the microphone is on.
WATCH_MICROPHONE = """
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = async (wanted) => (window.stream = await open(wanted));
"""


@pytest.fixture(scope="module")
def model(model_folder):
    return load_model()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("site")


@pytest.fixture(scope="module")
def site(folder, model):
    with static_site(folder, model) as site:
        yield site


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = ServerProcess(tmp_path_factory.mktemp("server")).start()
    yield server
    server.stop()


class Visitor:
    """The user "sample" of a new application."""

    def __init__(self, context, site, server):
        self._context, self._site = context, site
        self.url, self._key = server.url, server.new_key(origins=[site])
        self.client = server.client(api_key=self._key)

    def ticket(self, purpose):
        return new_ticket(self.url, self._key, "sample", purpose)

    def open(self, mode="verify", page=None):
        if page is None:
            page = self._context.new_page()
            page.goto(self._site)
        configure(page, mode=mode, server=self.url, ticket=self.ticket(mode), seconds="2")
        return page

    def enrol_from_python(self, page, model, **changes):
        """Puts what Python's device half makes into the browser, in the stored sample's form."""
        probes = [model.probe(read_speech(DEMO / f"owner-{number}.ogg")) for number in (1, 2)]
        shares, key, record = (
            ZK_COSINE.enroll(model.for_plain_templates(), probes),
            SigningKey.generate(),
            SAMPLE["record"],
        )
        identifier, ticket = secrets.token_hex(16), self.ticket("enroll")
        binary = {"public_key": bytes(key.verify_key), "secret": shares.server}
        request = {"user": "sample", "device": identifier, "scheme": "zk-cosine"}
        request |= {name: base64.urlsafe_b64encode(data).decode() for name, data in binary.items()}
        httpx.post(
            f"{self.url}/v1/enrolments",
            json=request | {"model": record["model"]},
            headers={"Authorization": f"Bearer {ticket}"},
        ).raise_for_status()
        account = record["account"].replace("APPLICATION", ticket.split("_")[1])
        stored = {"record": record | {"id": identifier, "account": account} | changes}
        page.evaluate(
            STORE_CREDENTIAL,
            SAMPLE | stored | {"points": list(shares.device), "seed": list(bytes(key))},
        )
        return identifier


@pytest.fixture
def visitor(context, site, server):
    visitor = Visitor(context, site[0], server)
    with visitor.client:
        # The server rereads the registered origins once a second.
        headers = {"Origin": site[0], "Authorization": f"Bearer {visitor.ticket('verify')}"}
        url = f"{server.url}/v1/tickets/describe"
        wait_until(lambda: httpx.post(url, json={}, headers=headers).is_success, "the origin")
        yield visitor


def test_the_embedding_matches_pythons(context, site, model, voices):
    page = context.new_page()
    page.goto(site[0])
    for speech in (read_speech(person[0], max_seconds=5) for person in voices[:3]):
        assert embed_in(page, speech.samples) @ model.probe(speech) > 0.999


def test_two_tabs_share_one_download_and_one_counter(visitor, site, model, microphone):
    first, second = visitor.open(), visitor.open()
    visitor.enrol_from_python(first, model)
    microphone.plays(DEMO / "owner-login.ogg")
    site[1].clear()
    for page in (first, second):
        page.get_by_role("button").click()
    for page in (first, second):
        page.get_by_role("button", name="Cancel").wait_for(state="detached")
        assert "accepted" in page.locator("section").inner_text()
    assert sum(path.endswith(".onnx") and "/graph-" in path for path in site[1]) == 1
    assert first.evaluate(READ_CREDENTIALS)[0]["counter"] == SAMPLE["record"]["counter"] + 2


def test_an_enrolment_survives_a_lost_reply(visitor, context, model, microphone):
    def lose_reply(route):
        route.fetch()
        route.abort()

    page = visitor.open("enroll")
    visitor.enrol_from_python(page, model)
    configure(page, seconds="8")
    context.route("**/v1/enrolments", lose_reply)
    microphone.plays(*(DEMO / f"owner-{number}.ogg" for number in (1, 2, 3)))
    assert "cannot be reached" in attempt(page)
    (device,) = visitor.client.export("sample").devices
    stored = {record.pop("id"): record for record in page.evaluate(READ_CREDENTIALS)}
    assert len(stored) == 2
    fields = {**stored[device.id], "account": "", "model": ""}
    assert fields == {
        "account": "",
        "model": "",
        "counter": 0,
        "heldAt": [f"{visitor.url}/"],
        "points": 12608,
        "signingKey": False,
    }
    assert "accepted" in attempt(visitor.open("verify", page))


def test_a_replacement_drops_only_what_is_this_servers_alone(visitor, model, microphone):
    page, here = visitor.open("enroll"), f"{visitor.url}/"
    visitor.enrol_from_python(page, model, heldAt=[here])
    copied = visitor.enrol_from_python(page, model, heldAt=["https://original.example/", here])
    released = visitor.enrol_from_python(page, model)
    unknown = visitor.enrol_from_python(page, model, heldAt=[here])
    visitor.client.delete("sample", device=unknown)
    configure(page, seconds="8")
    microphone.plays(*(DEMO / f"owner-{number}.ogg" for number in (1, 2, 3)))
    assert "is set up" in attempt(page)
    (new,) = visitor.client.export("sample").devices
    kept = {record["id"] for record in page.evaluate(READ_CREDENTIALS)}
    assert kept == {new.id, copied, released, unknown}


def test_a_counter_that_has_fallen_behind_catches_up(visitor, server, model, microphone):
    page = visitor.open()
    identifier = visitor.enrol_from_python(page, model)
    with server.operator() as operator, operator.database.write() as connection:
        own = credentials.c.id == bytes.fromhex(identifier)
        connection.execute(update(credentials).where(own).values(counter=2**51))
    microphone.plays(DEMO / "owner-login.ogg")
    assert "accepted" in attempt(page)


def test_what_needs_no_voice_is_explained_before_any_download(visitor, site, server, model):
    page = visitor.open()
    site[1].clear()
    assert "not set up in this browser" in attempt(page)

    configure(page, server=f"http://127.0.0.1:{free_port()}")
    assert "cannot be reached" in attempt(page)
    configure(page, assets=server.url)
    assert "this page's origin" in attempt(page)
    configure(page, assets="/elsewhere")
    assert "Cannot load" in attempt(page)
    configure(page, assets=".", server="http://voice.example")
    assert "https://" in attempt(page)
    configure(page, server="https://[")
    assert "https://" in attempt(page)
    configure(page, server=server.url, ticket=new_ticket(server.url, server.api_key, "a", "verify"))
    assert "origin" in attempt(page)
    configure(page, ticket=visitor.ticket("verify")[:-8] + "0" * 8)
    assert "expired" in attempt(page)

    visitor.enrol_from_python(page, model)
    visitor.client.enroll("sample", [DEMO / f"owner-{number}.ogg" for number in (1, 2, 3)])
    while visitor.client.verify("sample", DEMO / "stranger.ogg").outcome != "locked":
        pass
    assert re.search(r"failed attempts. Try again in \d+ seconds", attempt(visitor.open(page=page)))
    assert not any(path.endswith((".onnx", ".wasm")) for path in site[1])


def test_a_full_account_is_explained_before_any_download(visitor, site, tmp_path):
    for number in range(MAX_DEVICES):
        with echo_client(visitor.url, home=tmp_path / str(number)) as device:
            device.enroll("sample", voice(1), ticket=visitor.ticket("enroll"))
    page = visitor.open("enroll")
    configure(page, seconds="8")
    site[1].clear()
    assert "20 devices" in attempt(page)
    assert not any(path.endswith((".onnx", ".wasm")) for path in site[1])


def test_downloads_and_microphones_that_fail(visitor, context, folder, model, microphone):
    context.add_init_script(WATCH_MICROPHONE)
    page = visitor.open()
    visitor.enrol_from_python(page, model)
    graph = next(folder.glob("*.onnx"))
    whole = graph.read_bytes()
    try:
        graph.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
        assert "is damaged" in attempt(page)
    finally:
        graph.write_bytes(whole)

    microphone.plays()
    page.get_by_role("button").press("Enter")
    page.get_by_role("meter").wait_for()
    page.keyboard.press("Escape")
    page.get_by_text("Cancelled").wait_for()
    assert page.evaluate("stream.active") is False

    page.get_by_role("button").click()
    page.get_by_role("meter").wait_for()
    page.evaluate("stream.getTracks()[0].dispatchEvent(new Event('ended'))")
    page.get_by_role("alert").get_by_text("not working").wait_for()

    context.clear_permissions()
    context.grant_permissions([])
    assert "may not use the microphone" in attempt(page)
    page.evaluate("""() => {
        navigator.mediaDevices.getUserMedia = () =>
            Promise.reject(new DOMException("", "NotFoundError"));
    }""")
    assert "No microphone was found" in attempt(page)
    assert visitor.client.export("sample").failures == 0

    page.set_viewport_size({"width": 320, "height": 568})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
