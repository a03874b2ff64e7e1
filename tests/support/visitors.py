"""A user of a site that has the element."""

import base64
import json
import secrets
from functools import cache

import httpx
from nacl.signing import SigningKey

from support.browser import configure, new_ticket
from support.environment import ROOT
from support.signals import DEMO
from voxveil.audio.speech import read_speech
from voxveil.schemes.login.scheme import ZK_COSINE

ENROLLMENT = tuple(DEMO / f"owner-{number}.ogg" for number in (1, 2, 3))
LOGIN, STRANGER = DEMO / "owner-login.ogg", DEMO / "stranger.ogg"
SAMPLE = json.loads((ROOT / "tests/web/samples/credential-1.json").read_bytes())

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


@cache
def _probe(model, path):
    return model.probe(read_speech(path))


class Visitor:
    """The user "sample" of a new application."""

    def __init__(self, context, site, server, model):
        self._context, self._site, self._model = context, site, model
        self.url, self._key = server.url, server.new_key(origins=[site])
        self.client = server.client(api_key=self._key)

    def ticket(self, purpose, **more):
        return new_ticket(self.url, self._key, "sample", purpose, **more)

    def open(self, mode="verify", page=None, **attributes):
        """A page with a new ticket, whose element takes the least speech and no digits."""
        if page is None:
            page = self._context.new_page()
            page.goto(self._site)
        usual = {"mode": mode, "server": self.url, "ticket": self.ticket(mode), "prompt": "off"}
        configure(page, **usual | {"seconds": 8 if mode == "enroll" else 2} | attributes)
        return page

    def enroll_from_python(self, page, recordings=ENROLLMENT[:2], **changes):
        """Puts a credential of the released model into the browser, in the stored sample's form."""
        probes = [_probe(self._model, path) for path in recordings]
        shares, key, record = (
            ZK_COSINE.enroll(self._model.for_plain_templates(), probes),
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
