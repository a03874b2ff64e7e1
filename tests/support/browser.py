"""A browser with a recording for a microphone, and sites for it to visit."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import soundfile

from support.environment import ROOT, require
from support.servers import free_port, wait_until
from support.signals import decoded
from voxveil.models.web_export import export_web
from voxveil.prompt import prompt_graph

WEB = ROOT / "web"
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


def require_node():
    require(shutil.which("npm") and (WEB / "node_modules").is_dir(), "Node.js, and `npm ci` in web")


class FakeMicrophone:
    """Chromium plays this file from its start whenever a page opens the microphone."""

    def __init__(self, folder):
        self.path = folder / "microphone.wav"
        self.plays()

    def plays(self, *recordings):
        """Takes files, or samples at 16 kHz."""
        samples = [each if isinstance(each, np.ndarray) else decoded(each) for each in recordings]
        soundfile.write(
            self.path, np.concatenate([np.zeros(4000), *samples, np.zeros(16000)]), 16000, "PCM_16"
        )


@contextmanager
def chromium(microphone, *flags):
    from playwright.sync_api import sync_playwright

    require(program := shutil.which("chromium"), "Chromium on PATH")
    audio = f"--use-file-for-fake-audio-capture={microphone.path}%noloop"
    with sync_playwright() as playwright:
        arguments = [*_QUIET, "--use-fake-device-for-media-stream", audio, *flags]
        yield playwright.chromium.launch(executable_path=program, args=arguments)


@contextmanager
def static_site(folder, model, headers=None):
    """Serves the built client, the model and a page with the element. Gives its URL and its log."""
    require_node()
    subprocess.run(["node", WEB / "build.js", folder], check=True)
    export_web(model, folder, prompt_graph())
    page = '<script type="module" src="voxveil.js"></script><voxveil-login></voxveil-login>'
    (folder / "index.html").write_text(f"<!doctype html>{page}")
    with serving(folder, headers) as site:
        yield site


@contextmanager
def serving(folder, headers=None):
    """Serves a folder's files. Gives its URL and the list of the paths asked for."""
    served = []

    class Files(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def end_headers(self):
            for header in (headers or {}).items():
                self.send_header(*header)
            super().end_headers()

        def log_message(self, *_):
            served.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://localhost:{server.server_port}", served
        finally:
            server.shutdown()


@contextmanager
def example(folder):
    """Runs examples/web-login as its users do, and gives the URLs of its site and its server."""
    require_node()
    ports = free_port(), free_port()
    site, server = f"http://localhost:{ports[0]}", f"http://127.0.0.1:{ports[1]}"
    options = f"--port={ports[0]}", f"--voxveil-port={ports[1]}"
    process = subprocess.Popen(
        [sys.executable, ROOT / "examples/web-login/run.py", *options],
        env=os.environ | {"TMPDIR": str(folder)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )

    def answers():
        assert process.poll() is None, "the example stopped"
        with suppress(httpx.TransportError):
            return all(httpx.get(url).is_success for url in (site, f"{server}/health"))

    try:
        wait_until(answers, "the example")
        yield site, server
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait()


@contextmanager
def worker_after(script, folder):
    """Meanwhile, the site's worker runs this script before its own."""
    worker = folder / "worker.js"
    whole = worker.read_bytes()
    worker.write_bytes(f"{script}\n".encode() + whole)
    try:
        yield
    finally:
        worker.write_bytes(whole)


def new_ticket(server, key, user, purpose, **more):
    request, headers = {"user": user, "purpose": purpose}, {"Authorization": f"Bearer {key}"}
    return httpx.post(f"{server}/v1/tickets", json=request | more, headers=headers).json()["ticket"]


def wait_for_origin(server, ticket, site):
    """The server rereads the registered origins once a second."""
    headers = {"Origin": site, "Authorization": f"Bearer {ticket}"}
    url = f"{server}/v1/tickets/describe"
    wait_until(lambda: httpx.post(url, json={}, headers=headers).is_success, "the origin")


def configure(page, **attributes):
    page.locator("voxveil-login").evaluate(
        "(element, given) => given.forEach((pair) => element.setAttribute(...pair))",
        [list(pair) for pair in attributes.items()],
    )


def embed_in(page, samples):
    """The exported graph's output, on the runtime that the client ships."""
    return np.array(
        page.evaluate(
            """async (samples) => {
                const { env, InferenceSession, Tensor } = await import("/onnxruntime.js");
                env.wasm.numThreads = 1;
                env.wasm.wasmBinary ??= await (await fetch("/onnxruntime.wasm")).arrayBuffer();
                const { graph } = await (await fetch("/model.json")).json();
                window.session ??= await InferenceSession.create(`/${graph.file}`);
                const input = new Tensor(Float32Array.from(JSON.parse(samples)));
                return [...(await session.run({ samples: input })).embedding.data];
            }""",
            str(samples.tolist()),
        )
    )


def attempt(page):
    """Press the visible element's button, and give what it says once it waits for the visitor."""
    return page.locator("voxveil-login:visible").evaluate(
        """(element) => new Promise((resolve) => {
            const part = (id) => element.shadowRoot.getElementById(id);
            for (const name of ["enrolled", "accepted", "failed"]) {
                element.addEventListener(`voxveil-${name}`, (event) => {
                    window.lastEvent = { ...event.detail, cause: event.detail.cause?.message };
                });
            }
            const observer = new MutationObserver(() => {
                if (part("button").classList.contains("busy")) return;
                observer.disconnect();
                resolve(part("status").textContent + part("alert").textContent);
            });
            observer.observe(part("button"), { attributes: true });
            part("agreed").checked = true;
            part("button").click();
        })"""
    )


def last_event(page):
    """The detail of the event that ended an `attempt`."""
    return page.evaluate("lastEvent")


def digits_on(page):
    page.get_by_role("button", name="Record").wait_for()
    return "".join(page.locator("voxveil-login:visible #digits").inner_text().split())


def ask_for(page, digits, database):
    """Has the element show these digits, so that a test hears the same speech on every run."""
    assert "read these digits" in attempt(page)
    page.keyboard.press("Escape")
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE prompts SET digits = ?", [digits])
    attempt(page)
    assert digits_on(page) == digits


def virtual_authenticator(page, prf=True):
    """Gives the page an authenticator that agrees to everything. Only Chromium has one."""
    session = page.context.new_cdp_session(page)
    session.send("WebAuthn.enable")
    options = {"protocol": "ctap2", "ctap2Version": "ctap2_1", "transport": "internal"}
    options |= dict.fromkeys(["hasResidentKey", "hasUserVerification", "isUserVerified"], True)
    added = session.send("WebAuthn.addVirtualAuthenticator", {"options": options | {"hasPrf": prf}})
    return session, added
